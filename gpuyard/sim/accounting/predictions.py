"""A job's duration, predicted from the last jobs of its user and size that have finished.

Under a policy that `predicts`, the prediction is made whenever a job joins the queue, and becomes
its estimate. So it also decides which job a group offers, and what may backfill.
"""

import math
from typing import Any

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.records import REMEMBERED
from gpuyard.sim.tables.state import State

# A stated estimate gives way only to a full history whose durations vary, on the log scale, by
# less than this part of the error in their own stated estimates.
CLEARLY_BETTER = 0.5


@inline
def remember(history: Any, work: float, stated: float) -> None:
    at = history.count % REMEMBERED
    history.work[at], history.stated[at] = work, stated
    history.count += 1


@kernel
def predict(s: State, j: int) -> None:
    """The mean of the remembered jobs that had more work than this one has done, less that."""
    own = s.predictions[j]
    history = s.histories[own.history]
    left = own.stated - own.done
    s.jobs[j].estimate, own.trust = left if left > 1e-6 else 0.0, 0.0
    count, total, logs, squares, errors = 0, 0.0, 0.0, 0.0, 0.0
    for index in range(max(0, history.count - REMEMBERED), history.count):
        work, stated = history.work[index % REMEMBERED], history.stated[index % REMEMBERED]
        if work > own.done + 1e-6:
            count, total = count + 1, total + work
            logs, squares = logs + math.log(work), squares + math.log(work) ** 2
            errors += math.log(stated / work) ** 2 if stated > 0 else 0.0
    if count == 0:
        return
    spread = math.sqrt(max(0.0, squares - logs**2 / count) / max(1, count - 1))
    if left <= 1e-6 or (
        count == REMEMBERED and spread < CLEARLY_BETTER * math.sqrt(errors / count)
    ):
        s.jobs[j].estimate = total / count - own.done
        own.trust = count / REMEMBERED / (1 + spread)
