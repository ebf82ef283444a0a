"""`easy-backfill`: by arrival. The first job that cannot start gets a hold, which is EASY's
reservation, and rule 6 says which later jobs may pass it."""

from typing import Any

from gpuyard.baselines.core.declaration import (
    OrderedBaseline,
    OrderedSettings,
)
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.state import State


class EasySettings(OrderedSettings):
    hold: bool = True
    prunes_backfill = by_age = True


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    return float(s.jobs[j].submit), 0.0


BASELINE = OrderedBaseline(
    name="easy-backfill",
    description="by arrival; later jobs start if they do not delay the first",
    settings=EasySettings,
    sort_key=sort_key,
)
