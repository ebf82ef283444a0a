"""`qssf`: quasi-shortest-service-first, after the Helios paper (Hu et al., SC '21).

The least predicted GPU time goes first. The paper blends the user's recent jobs with a boosted
model of the job's name and other attributes. This has the first of those alone.
"""

from typing import Any

from gpuyard.baselines.core.declaration import OrderedBaseline
from gpuyard.baselines.sjf import first_in_group
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.state import State

UNKNOWN = HOUR  # for a job with no estimate and no history


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    return s.jobs[j].exact_gpus * (s.jobs[j].estimate or UNKNOWN), 0.0


BASELINE = OrderedBaseline(
    name="qssf",
    description="the least GPU time first, as predicted from the user's finished jobs",
    predicts=True,
    sort_key=sort_key,
    first_in_group=first_in_group,
)
