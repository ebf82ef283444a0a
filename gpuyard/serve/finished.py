"""What a daemon remembers of the jobs that it has seen run, for a policy that predicts."""

from collections.abc import Callable
from typing import Any

from gpuyard.scenarios.durations import LONGEST
from gpuyard.serve.budgets import LONGEST_GAP_S
from gpuyard.serve.cluster import ClusterState
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.snapshots.schema import Finished
from gpuyard.sim.tables.records import REMEMBERED

# For each user and size, and in all. A job that has waited long rests on older ones than the last.
KEPT_OF_A_KIND, KEPT = 4 * REMEMBERED, 20_000


class History:
    """A job counts as finished when it was on hosts, and is then gone from the queue."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.finished: list[Finished] = ledger.load("history", [])
        self._running: dict[str, Finished] = {}

    def note(self, state: ClusterState, team: Callable[[str], str]) -> None:
        """Call this on every pass."""
        gone = [row for name, row in self._running.items() if name not in state.jobs]
        if gone := [row for row in gone if state.now - row["end"] <= LONGEST_GAP_S]:
            self.finished = _latest([*self.finished, *gone])
            self._ledger.save(history=self.finished)
        self._running = {}
        for job in state.jobs.values():
            if job.on:
                done = job.terms.get("work_done") or 0
                self._running[job.id] = {
                    "team": team(job.team),
                    "user": job.terms.get("user"),
                    "gpus": job.width * job.load.gpus,
                    "estimate": job.terms.get("estimate"),
                    "duration": min(done + max(1, state.now - job.start) * job.speed, LONGEST),
                    "end": state.now,
                }


def _latest(rows: list[Finished]) -> list[Finished]:
    kinds: dict[Any, list[Finished]] = {}
    for row in rows:
        kinds.setdefault((row["user"] or row["team"], row["gpus"]), []).append(row)
    kept = [row for own in kinds.values() for row in own[-KEPT_OF_A_KIND:]]
    return sorted(kept, key=lambda row: row["end"])[-KEPT:]
