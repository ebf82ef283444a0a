"""Starts that are decided and not yet made: victims take time to leave, and jobs to arrive."""

from typing import Any, NamedTuple

from gpuyard.scenarios.durations import MINUTE, WEEK
from gpuyard.serve.cluster import Cluster, Job, RefusedError, Sight
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor

PATIENCE_S = 5 * MINUTE  # without progress, before a start is given up
REST_S = 5 * MINUTE  # for which a job is left alone after its scheduler refused a change to it


class Intent(NamedTuple):
    hosts: list[str]
    # Each victim's start, which tells this stay from a later one, and why it has to go.
    victims: dict[str, tuple[int, str]]
    evicted: list[str]
    progress_at: int


class Intents:
    """They are in the ledger before any is acted on, so a daemon that comes back finishes them."""

    def __init__(self, cluster: Cluster, ledger: Ledger, monitor: Monitor, per_minute: int) -> None:
        self.cluster, self.ledger, self.monitor = cluster, ledger, monitor
        self.per_minute = per_minute
        self.open = {job: Intent(*rest) for job, rest in ledger.recall("intents", {}).items()}
        self.recent: list[int] = ledger.recall("recent_evictions", [])
        # For each job that we evicted: when it was first submitted, and when it was evicted.
        self.evicted: dict[str, tuple[int, int]] = ledger.recall("evicted", {})
        self.resting: dict[str, int] = ledger.recall("resting", {})
        self.crowded_out: set[str] = set()

    def victims(self) -> set[tuple[str, int]]:
        return {(v, start) for each in self.open.values() for v, (start, _) in each.victims.items()}

    def is_resting(self, job: str) -> bool:
        return job in self.resting

    def allowance(self) -> int:
        """How many more victims may be chosen now."""
        promised = sum(len(each.victims) - len(each.evicted) for each in self.open.values())
        return max(0, self.per_minute - len(self.recent) - promised)

    def review(self, sight: Sight) -> None:
        """Close those that are done or have become impossible, and forget what is old."""
        now = sight.now
        self.recent = [time for time in self.recent if time >= now - MINUTE]
        self.resting = {job: until for job, until in self.resting.items() if until > now}
        self.evicted = {
            job: times
            for job, times in self.evicted.items()
            if times[1] > now - (WEEK if job in sight.jobs else PATIENCE_S)
        }
        for name, intent in list(self.open.items()):
            job = sight.jobs.get(name)
            if job is not None and job.on and not job.leaving:
                del self.open[name]
                self.monitor.log("started", job=name, hosts=job.on)
            elif job is None or job.leaving:
                self._give_up(name, "it is gone")
            elif job.blocked:
                self._give_up(name, job.blocked, now)
            elif not all(h in sight.nodes and sight.nodes[h].is_up for h in intent.hosts):
                self._give_up(name, "one of its hosts takes no more work")
            elif name in self.crowded_out:
                self._give_up(name, "other work has taken its room")
            elif now > intent.progress_at + PATIENCE_S:
                self._give_up(name, f"it has not started in {PATIENCE_S} s", now)
        self.crowded_out.clear()
        self._save()

    def adopt(self, decisions: dict[str, Any], sight: Sight) -> None:
        starts = {start["job"]: start for start in decisions["starts"]}
        victims: dict[str, dict[str, tuple[int, str]]] = {job: {} for job in starts}
        for each in decisions["evictions"]:
            # One that was to start earlier in this very pass need only not start.
            if starts.pop(each["job"], None) is None:
                victims[each["by"]][each["job"]] = sight.jobs[each["job"]].start, each["reason"]
        for name, start in starts.items():
            self.open[name] = Intent(start["hosts"], victims[name], [], sight.now)
            self.monitor.log("start", job=name, hosts=start["hosts"], reason=start["reason"])
        self._save()

    def pursue(self, sight: Sight) -> None:
        for name in list(self.open):
            job, concerned = sight.jobs[name], name
            if name in self.crowded_out:
                continue
            try:
                self.cluster.send(job, self.open[name].hosts)
                victims = self._still_to_evict(name, sight) if job.needs_only_room else []
                # Nobody is evicted unless all can be.
                for victim in victims:
                    concerned = victim.id
                    self.cluster.evict(victim, rehearse=True)
                for victim in victims[: max(0, self.per_minute - len(self.recent))]:
                    concerned = victim.id
                    self._evict(victim, name, sight.now)
            except RefusedError as error:
                self.resting[concerned] = sight.now + (REST_S if concerned != name else 10)
                self._give_up(name, str(error))

    def give_up_all(self) -> None:
        for name in list(self.open):
            self._give_up(name, "it was released")

    def _still_to_evict(self, name: str, sight: Sight) -> list[Job]:
        return [
            job
            for victim, (start, _) in self.open[name].victims.items()
            if (job := sight.jobs.get(victim)) and job.on and job.start == start and not job.leaving
        ]

    def _evict(self, victim: Job, by: str, now: int) -> None:
        intent = self.open[by] = self.open[by]._replace(progress_at=now)
        intent.evicted[:] = {*intent.evicted, victim.id}
        self.recent.append(now)
        self.evicted[victim.id] = self.evicted.get(victim.id, (victim.submit, now))[0], now
        self._save()
        self.monitor.log("evict", job=victim.id, by=by, reason=intent.victims[victim.id][1])
        self.cluster.evict(victim)
        victim.leaving = True

    def _give_up(self, name: str, reason: str, rest_from: int | None = None) -> None:
        self.monitor.log("give_up", job=name, reason=reason)
        self.cluster.recall(name)
        del self.open[name]
        if rest_from is not None:
            self.resting[name] = rest_from + REST_S
        self._save()

    def _save(self) -> None:
        self.ledger.note(
            intents=self.open,
            recent_evictions=self.recent,
            evicted=self.evicted,
            resting=self.resting,
        )
