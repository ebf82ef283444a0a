"""Starts that are decided and not yet made: victims take time to leave, and jobs to arrive."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from gpuyard.scenarios.durations import MINUTE, WEEK
from gpuyard.serve.cluster import Cluster, ClusterState, Job, RefusedError, TransientError
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.snapshots.decisions import Moves

PATIENCE_S = 5 * MINUTE  # without progress, before a start is given up
# After a refusal, a job is left alone for this long. One that fails again rests twice as long.
FIRST_REST_S, LONGEST_REST_S = 10, 5 * MINUTE


class PendingStart(NamedTuple):
    hosts: list[str]
    # Each victim's start, which tells this stay from a later one, and why it has to go.
    victims: dict[str, tuple[int, str]]
    evicted: list[str]
    progress_at: int
    evict_at: int | None = None  # the end of the grace period, once all victims are warned


class PendingStarts:
    """They are in the ledger before any is acted on, so a daemon that comes back finishes them."""

    def __init__(self, cluster: Cluster, ledger: Ledger, monitor: Monitor, per_minute: int) -> None:
        self.cluster, self.ledger, self.monitor = cluster, ledger, monitor
        self.per_minute = per_minute
        self.open = {job: PendingStart(*row) for job, row in ledger.load("intents", {}).items()}
        self.recent_evictions: list[int] = ledger.load("recent_evictions", [])
        # For each job that we evicted: when it was first submitted, and when it was evicted.
        self.evicted: dict[str, tuple[int, int]] = ledger.load("evicted", {})
        self.resting: dict[str, int] = ledger.load("resting", {})  # until when
        self.refusals: dict[str, tuple[str, int]] = {}  # each job's last, and the rest after it
        self.crowded_out: set[str] = set()

    def hosts(self) -> dict[str, list[str]]:
        return {name: start.hosts for name, start in self.open.items()}

    def victims(self) -> set[tuple[str, int]]:
        return {(v, start) for each in self.open.values() for v, (start, _) in each.victims.items()}

    def failing(self) -> list[str]:
        """The jobs that rest after their start has failed again and again, or timed out."""
        rests = {job: rest for job, (_, rest) in self.refusals.items() if job in self.resting}
        return [job for job, rest in rests.items() if rest >= 4 * FIRST_REST_S]

    def allowance(self) -> int:
        """How many more victims may be chosen now."""
        promised = sum(len(each.victims) - len(each.evicted) for each in self.open.values())
        return max(0, self.per_minute - len(self.recent_evictions) - promised)

    def review(self, state: ClusterState) -> None:
        """Close those that are done or have become impossible, and forget what is old."""
        now = state.now
        self.recent_evictions = [time for time in self.recent_evictions if time >= now - MINUTE]
        self.resting = {job: until for job, until in self.resting.items() if until > now}
        # A job that its scheduler blocks has not failed for a fault of ours.
        self.refusals = {
            job: last
            for job, last in self.refusals.items()
            if job in state.jobs and not state.jobs[job].blocked
        }
        self.evicted = {
            job: times
            for job, times in self.evicted.items()
            if times[1] > now - (WEEK if job in state.jobs else PATIENCE_S)
        }
        for name, start in list(self.open.items()):
            job = state.jobs.get(name)
            victims = self._victims_in_place(name, state)
            if job is not None and job.on and not job.leaving:
                del self.open[name]
                self.refusals.pop(name, None)
                self.monitor.log("started", job=name, hosts=job.on)
            elif job is None or job.leaving:
                self._give_up(name, "it is gone")
            elif job.blocked:
                self.resting[name] = now + FIRST_REST_S
                self._give_up(name, job.blocked)
            elif not all(h in state.nodes and state.nodes[h].is_up for h in start.hosts):
                self._give_up(name, "one of its hosts takes no more work")
            elif name in self.crowded_out:
                self._give_up(name, "other work has taken its room")
            elif any(victim.spared and not victim.leaving for victim in victims):
                self._give_up(name, "one of its victims may no longer be evicted")
            elif (
                now > start.progress_at + PATIENCE_S
                and now > self._cleared_by(name, state) + PATIENCE_S
            ):
                reason = f"it has not started in {PATIENCE_S} s"
                self._rest(name, reason, now, LONGEST_REST_S)
                self._give_up(name, reason)
        self.crowded_out.clear()
        self._save()

    def adopt(self, decisions: Moves, state: ClusterState) -> None:
        starts = {start["job"]: start for start in decisions["starts"]}
        victims: dict[str, dict[str, tuple[int, str]]] = {job: {} for job in starts}
        for each in decisions["evictions"]:
            # One that was to start earlier in this very pass need only not start.
            if starts.pop(each["job"], None) is None:
                victims[each["by"]][each["job"]] = state.jobs[each["job"]].start, each["reason"]
        for name, start in starts.items():
            self.open[name] = PendingStart(start["hosts"], victims[name], [], state.now)
            self.monitor.log("start", job=name, hosts=start["hosts"], reason=start["reason"])
        self._save()

    def pursue(self, state: ClusterState) -> None:
        """Take each start one step further. One that fails does not hold up the others."""
        for name in [name for name in self.open if name not in self.crowded_out]:
            try:
                self._pursue(name, state)
            except TransientError as error:
                self.monitor.log("retry", job=name, reason=str(error))
            except RefusedError as error:
                rest = LONGEST_REST_S if error.job not in (None, name) else FIRST_REST_S
                self._rest(error.job or name, str(error), state.now, rest)
                self._give_up(name, str(error))

    def give_up_all(self) -> None:
        for name in list(self.open):
            self._give_up(name, "it was released")

    def _pursue(self, name: str, state: ClusterState) -> None:
        start, now = self.open[name], state.now
        victims = self._victims_in_place(name, state)
        may_go = self.cluster.start(state.jobs[name], start.hosts, victims)
        victims = [victim for victim in victims if may_go and not victim.leaving]
        evict_at = start.evict_at or now + self.cluster.warning_s
        if victims and start.evict_at is None and evict_at > now:
            for victim in victims:
                with _blaming(victim):
                    self.cluster.warn(victim, evict_at, self._why(victim, name))
                self.monitor.log("warn", job=victim.id, by=name, evict_at=evict_at)
            self.open[name] = start._replace(evict_at=evict_at, progress_at=evict_at)
            self._save()
        for victim in victims if now >= evict_at else ():
            if victim.id in start.evicted or len(self.recent_evictions) < self.per_minute:
                self._evict(victim, name, now)

    def _victims_in_place(self, name: str, state: ClusterState) -> list[Job]:
        return [
            job
            for victim, (start, _) in self.open[name].victims.items()
            if (job := state.jobs.get(victim)) and job.on and (job.leaving or job.start == start)
        ]

    def _cleared_by(self, name: str, state: ClusterState) -> int:
        """When its hosts should be clear. It may be waiting for another start's victims."""
        hosts, times = set(self.open[name].hosts), []
        for other, start in self.open.items():
            if other == name or (start.victims and hosts.intersection(start.hosts)):
                victims = self._victims_in_place(other, state)
                times += [start.progress_at, *(victim.leaves_by for victim in victims)]
        return max(times)

    def _why(self, victim: Job, by: str) -> str:
        return f"job {by} needs its GPUs, and {self.open[by].victims[victim.id][1]}"

    def _evict(self, victim: Job, by: str, now: int) -> None:
        start = self.open[by]
        if victim.id not in start.evicted:
            self.open[by] = start._replace(progress_at=now, evicted=[*start.evicted, victim.id])
            self.recent_evictions.append(now)
            self.evicted[victim.id] = self.evicted.get(victim.id, (victim.submit, now))[0], now
            self._save()
            self.monitor.log("evict", job=victim.id, by=by, reason=start.victims[victim.id][1])
        with _blaming(victim):
            self.cluster.evict(victim, self._why(victim, by))
        victim.leaving = True

    def _rest(self, name: str, reason: str, now: int, at_least: int = FIRST_REST_S) -> None:
        last = self.refusals.get(name, ("", 0))[1]
        seconds = min(max(at_least, 2 * last), LONGEST_REST_S)
        self.refusals[name], self.resting[name] = (reason, seconds), now + seconds

    def _give_up(self, name: str, reason: str) -> None:
        self.monitor.log("give_up", job=name, reason=reason)
        del self.open[name]
        self._save()
        try:
            self.cluster.cancel_start(name)
        except (TransientError, RefusedError) as error:  # `keep_waiting` finds it in the journal
            self.monitor.log("retry", job=name, reason=str(error))

    def _save(self) -> None:
        self.ledger.save(
            intents=self.open,
            recent_evictions=self.recent_evictions,
            evicted=self.evicted,
            resting=self.resting,
        )


@contextlib.contextmanager
def _blaming(victim: Job) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise RefusedError(str(error), victim.id) from None
