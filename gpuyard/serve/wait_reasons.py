"""Why each waiting job waits, in words for its owner.

A reason costs a request whenever it changes, so none holds a rank, a time or a place in a queue.
"""

import math
from collections.abc import Callable

from gpuyard.serve.cluster import Cluster, ClusterState, Job, RefusedError, TransientError
from gpuyard.serve.pending_starts import PendingStarts
from gpuyard.serve.snapshots.decisions import Moves

# However many reasons change, they are shown at this rate, after a first burst.
PER_SECOND, BURST = 2, 100
NO_ROOM = "it waits its turn for GPUs"
OVER_SHARE = "its team has used more than its share, so other teams go first"
UNALLOCATED = "it is unallocated, so it waits for GPUs that no funded job wants"


def wait_reasons(
    state: ClusterState,
    decisions: Moves,
    starts: PendingStarts,
    is_over_share: Callable[[str], bool],
) -> dict[str, str]:
    """The reasons that are particular to one job come first, and are shown first."""
    waiting = {name: job for name, job in state.jobs.items() if not job.on}
    reasons = {
        name: f"it starts on {_some(start.hosts)} once the jobs there have left"
        for name, start in starts.open.items()
        if start.victims
    }
    reasons |= {
        hold["job"]: f"it is waiting for {_some(hold['hosts'])}, held for it, to come free"
        for hold in decisions["holds"]
    }
    reasons |= {each["job"]: each["reason"] for each in decisions["rejected"]}
    reasons |= {name: why for name, (why, _) in starts.refusals.items() if name in starts.resting}
    reasons |= {name: job.blocked for name, job in waiting.items() if job.blocked}

    def usual(job: Job) -> str:
        if job.terms.get("min_runtime") == 0:
            return UNALLOCATED
        return OVER_SHARE if is_over_share(job.team) else NO_ROOM

    for name, job in waiting.items():
        if name not in reasons and name not in starts.open:
            reasons[name] = usual(job)
    return {
        name: "; ".join(filter(None, (reason, waiting[name].notice)))
        for name, reason in reasons.items()
        if name in waiting
    }


class ReasonWriter:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._allowance, self._time = 0.0, -math.inf
        self._failed: set[str] = set()  # they go last, so that they starve no others

    def show(self, state: ClusterState, reasons: dict[str, str]) -> None:
        earned = PER_SECOND * max(0, state.now - self._time)
        self._allowance, self._time = min(BURST, self._allowance + earned), state.now
        due = [n for n, why in reasons.items() if state.jobs[n].shown_reason not in (None, why)]
        self._failed.intersection_update(due)
        for name in sorted(due, key=self._failed.__contains__)[: int(self._allowance)]:
            self._allowance -= 1
            try:
                self.cluster.show_reason(state.jobs[name], reasons[name])
            except (TransientError, RefusedError):
                self._failed.add(name)


def _some(hosts: list[str]) -> str:
    return ", ".join(hosts) if len(hosts) <= 3 else f"{hosts[0]} and {len(hosts) - 1} more hosts"
