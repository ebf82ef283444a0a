"""Job arrays that run only so many tasks at once, as with `--array=0-9%2`.

Slurm gives that as a task's reason only once enough of the others run, which is too late for the
jobs that were evicted for it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from gpuyard.serve.cluster import Job, RefusedError
from gpuyard.serve.slurm.commands import run

REREAD_S = 60  # each array takes a request, and its owner may change the number


class Throttles:
    def __init__(self) -> None:
        self._known: dict[str, int] = {}
        self._read_at = 0

    def block(self, jobs: Iterable[Job], starting: Collection[str], now: int) -> None:
        """Block the tasks that there is no place for, beside those that run or are starting."""
        if now >= self._read_at + REREAD_S:
            self._known, self._read_at = {}, now
        arrays = defaultdict(list)
        for job in jobs:
            arrays[job.id.partition("_")[0]].append(job)
        for array, tasks in arrays.items():
            busy = sum(bool(task.on) or task.id in starting for task in tasks)
            ready = [task for task in tasks if not (task.on or task.blocked or task.id in starting)]
            if ready and len(tasks) > 1:
                if array not in self._known:
                    self._known[array] = _throttle_of(ready[0].id)
                most = self._known[array] or len(tasks)
                for task in ready[max(0, most - busy) :]:
                    task.blocked = f"its array is limited to {most} at a time"


def _throttle_of(task: str) -> int:
    """0 where there is none. `squeue` drops it from an array that has been split."""
    try:
        shown = run("scontrol", "--all", "-o", "show", "job", task)
    except RefusedError:  # it has gone
        return 0
    found = re.match(r"JobId=\d+ ArrayJobId=\d+ ArrayTaskId=\S+ ArrayTaskThrottle=(\d+)", shown)
    return int(found[1]) if found else 0
