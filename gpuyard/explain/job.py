"""One job's story, told from a replay of the run's own record."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpuyard.baselines import baseline_move
from gpuyard.envs.episode import observe
from gpuyard.envs.transitions import LOOK, MAX_CANDIDATES, find_candidates
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.explain import replay
from gpuyard.explain.attribution import contributions, deciding
from gpuyard.explain.recording import Recording, read_recording
from gpuyard.scenarios.durations import moment, spoken
from gpuyard.sim.tables import records

CAUSES = {
    replay.PASSED_OVER: "it could have started in {pool}, and the policy chose not to",
    replay.HELD: "the room in {pool} was held for {job}",
    replay.PROTECTED: "no room; nearest in {pool}, where {job} was protected",
    replay.NO_CLAIM: "no room; nearest in {pool}, where {job} was not its to evict",
    replay.HOSTS_DOWN: "too few of the hosts that it can use were up",
    replay.CAPPED: "its budget's max_gpus, or one of the limits, kept it back",
}
MOST_CAUSES, MOST_LINES = 4, 200


def explain_job(run: str | os.PathLike[str], job: str) -> str:
    """Why a job waited or was evicted. `run` is a folder that `simulate` wrote."""
    recording = read_recording(Path(run))
    found = (recording.run.jobs["id"] == str(job)).arg_true()
    if not len(found):
        raise InputError(f"{Path(run, 'outcomes.csv')}: no job has the id {job!r}")
    story = Story(recording, found[0])
    if not story.replay():
        raise InputError(f"{Path(run, 'moves.csv')}: these moves do not fit this run's jobs")
    return story.text()


@dataclass
class Wait:
    """One stay in the queue: the seconds for each obstacle, and the team's ranks meanwhile."""

    since: int
    obstacles: Counter[tuple[int, int, int]] = field(default_factory=Counter)
    ranks: set[int] = field(default_factory=set)
    holds: int = 0
    declined: str = ""


class Story:
    def __init__(self, recording: Recording, j: int) -> None:
        self.recording, self.run, self.j = recording, recording.run, j
        self.state = recording.run.state
        self.lines: list[tuple[int, str]] = []
        self.wait: Wait | None = None
        self.open: tuple[int, tuple[int, int, int]] | None = None  # since when, and what obstacle

    def replay(self) -> bool:
        lists = records.AS_LISTED in self.recording.moves[:, 5]
        cursor, resume = np.array([0, records.NONE if lists else records.NEVER]), False
        while True:
            pause = replay.replay_until(
                self.state, self.recording.moves, self.recording.named, cursor, self.j, resume
            )
            if pause == replay.NEEDS_LIST:
                move = baseline_move(self.state, self.recording.policy)
                recorded = self.recording.moves[cursor[0] : cursor[0] + 1, 2:6].tolist()
                if move[0] != records.WAIT and [list(move)] != recorded:
                    return False
                cursor[1], resume = self.state.world["changes"], False
                continue
            resume = pause != replay.FULL_LOG
            if self.open is not None and self.wait is not None and resume:
                until = self._job()["ended_at"] if self._job()["ended_at"] >= 0 else self._now()
                self.wait.obstacles[self.open[1]] += until - self.open[0]
                self.open = None
            if pause == replay.FULL_LOG:
                self.state.grow_log()
            elif pause == replay.LEFT_WAITING:
                self._left_waiting()
            elif pause == replay.OWN_MOVE:
                self._own_move(self.recording.moves[cursor[0], 2:6].tolist())
            elif pause == replay.EVICTION:
                self._eviction(self.recording.moves[cursor[0], 2:6].tolist())
            else:
                self._end_wait()
                return pause == replay.ENDED and cursor[0] == len(self.recording.moves)

    def text(self) -> str:
        job, outcome = (t.row(self.j, named=True) for t in (self.run.jobs, self.run.outcomes()))
        protection = self._job()["protection"]
        terms = f"funded, protected for {spoken(protection)} after each start"
        heading = (
            f"Job {job['id']} of team {job['team']}, under {self.recording.policy}: "
            f"{job['gpus']:g} GPU{'s' * (job['gpus'] != 1)}, priority {job['priority']}, "
            f"{terms if protection else 'unallocated: it never evicts, and has no protection'}."
        )
        lines = [(job["submit"], "submitted"), *self.lines]
        if (asked := int(self._job()["submit"])) > job["submit"]:
            lines.insert(1, (asked, "no longer blocked by a dependency or its begin time"))
        for stay in self.run.stays().filter(job=job["id"]).iter_rows(named=True):
            ran = f"{spoken(stay['end'] - stay['start'])} on {stay['hosts']}"
            lines.append((stay["end"], f"{ENDINGS[stay['ended_by']]} after {ran}"))
        # A stay's end comes before the eviction and the wait that follow at that instant.
        lines.sort(
            key=lambda line: (line[0], not line[1].startswith(("submitted", *ENDINGS.values())))
        )
        told = [f"{moment(time)}  {text}".replace("\n", "\n" + " " * 19) for time, text in lines]
        if len(told) > MOST_LINES:
            told[MOST_LINES - 20 : -20] = [f"... {len(told) - MOST_LINES:,} more ..."]
        reason = f": {outcome['reason']}" if outcome["reason"] else ""
        return "\n".join([heading, "", *told, "", f"Its status is {outcome['status']}{reason}."])

    def _now(self) -> int:
        return int(self.state.world["now"])

    def _job(self, j: int | None = None) -> np.void:
        return self.state.jobs[self.j if j is None else j]

    def _name(self, j: int) -> str:
        if j == records.NONE:
            return "other work"
        return f"job {self.run.jobs['id'][j]} (team {self.run.jobs['team'][j]})"

    def _standing(self, j: int) -> str:
        teams = View(self.run).teams
        (team,) = teams[teams["name"] == self.run.jobs["team"][j]]
        due = team.share * self.run.scenario.spec.gpus * replay.read_usage_span(self.state)
        used = f", having used {team.usage / due:.0%} of its share" if due else ""
        return f"{team['name']} ranked {team['rank'] + 1} of {len(teams)}{used}"

    def _waiting(self) -> Wait:
        if self.wait is None:
            self.wait = Wait(int(self._job()["queued_since"]))
        return self.wait

    def _left_waiting(self) -> None:
        wait, obstacle = self._waiting(), replay.obstacle(self.state, self.j)
        wait.ranks.add(int(self.state.branches["rank"][self._job()["team"]]) + 1)
        self.open = self._now(), obstacle
        if obstacle[0] == replay.PASSED_OVER and not wait.declined:
            wait.declined = self._why(None)

    def _end_wait(self) -> None:
        wait, self.wait = self.wait, None
        if wait is None or not (total := wait.obstacles.total()):
            return
        low, high = min(wait.ranks), max(wait.ranks)
        ranks = f"{low}{f' to {high}' * (high > low)} of {self.state.world['teams']}"
        told = [f"waited {spoken(total)}, while its team ranked {ranks}"]
        if wait.holds:
            told[0] += f"; holds placed for it: {wait.holds}"
        longest = (+wait.obstacles).most_common(MOST_CAUSES)
        for (cause, p, other), seconds in longest:
            pool = self.run.scenario.spec.cluster[p].name
            told.append(
                f"{spoken(seconds)}: " + CAUSES[cause].format(pool=pool, job=self._name(other))
            )
        if rest := total - sum(seconds for _, seconds in longest):
            told.append(f"{spoken(rest)}: {len(+wait.obstacles) - MOST_CAUSES} briefer obstacles")
        self.lines.append((wait.since, "\n".join(told) + wait.declined))

    def _own_move(self, move: list[int]) -> None:
        if move[0] == records.HOLD:
            self._waiting().holds += 1
            return
        self._end_wait()
        pool = self.run.scenario.spec.cluster[move[2]].name
        how = ", ending another job's hold" * (move[0] == records.TAKE_OVER)
        text = f"dispatched to {pool}{how}; {self._standing(self.j)}"
        self.lines.append((self._now(), text + self._why(move)))

    def _eviction(self, move: list[int]) -> None:
        by = move[1]
        if not self._job()["protection"]:
            ground = "it is unallocated"
        elif self.run.scenario.spec.rules.evictable == "any":
            ground = "its protection was over"
        elif self.run.scenario.spec.rules.evictable == "priority":
            ground = "its protection was over, and that job has a higher priority"
        elif self._job()["team"] == self._job(by)["team"]:
            ground = "its protection was over, and that job has a higher priority in their team"
        else:
            ground = (
                f"its protection was over, and\n{self._standing(self.j)};\n{self._standing(by)}"
            )
        self.lines.append((self._now(), f"evicted by {self._name(by)}: {ground}" + self._why(move)))

    def _why(self, move: list[int] | None) -> str:
        """For a learned policy: why a move won, or with None why waiting beat the job."""
        if (network := self.recording.network) is None:
            return ""
        find_candidates(self.state, MAX_CANDIDATES)
        observation = observe(self.run, LOOK, MAX_CANDIDATES)[0]
        candidates = self.state.candidates[: self.state.world["candidate_count"]]
        moves = [
            list(candidate) for candidate in candidates[["verb", "job", "pool", "victims"]].tolist()
        ]
        scores = network.scores(observation, view := View(self.run))
        if move is None:
            own = [a for a, m in enumerate(moves, 1) if m[1] == self.j and m[0] != records.HOLD]
            if not own:
                or_guard = ", or a guard ruled it out" * bool(network.guards)
                return f"\nit was no candidate: other jobs of its kind stood for it{or_guard}"
            won, lost, rival = 0, max(own, key=lambda a: scores[a]), "waiting beat its start"
            if scores[lost] > scores[0]:
                return "\nthe policy samples, and drew waiting over its start"
        elif move in moves:
            won = 1 + moves.index(move)
            own_score, scores[won] = scores[won], -np.inf
            if not np.isfinite(scores.max()):
                return "\nit was the only legal move"
            lost = int(scores.argmax())
            verb, j, p, _ = moves[lost - 1]
            pool = self.run.scenario.spec.cluster[p].name
            other = f"a {'hold' if verb == records.HOLD else 'start'} in {pool} for {self._name(j)}"
            rival = f"this beat {other if lost else 'waiting'}"
            if own_score < scores[lost]:
                return f"\nthe policy samples, and drew this over {other if lost else 'waiting'}"
        else:
            return ""
        parts = contributions(network, observation, view, won, lost)
        return f"\n{rival}; the features that decided: {deciding(parts)}"


ENDINGS = {
    "finished": "finished",
    "evicted": "stopped",
    "drained": "stopped by a host's drain",
    "failed": "stopped by a host's failure",
    "out_of_memory": "out of GPU memory",
    "time_limit": "killed at its time limit",
    "retired": "retired at its end",
    "horizon": "still running at the horizon",
}
