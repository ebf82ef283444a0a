"""`easy-backfill`: by arrival. The first job that cannot start gets a hold, which is EASY's
reservation, and rule 6 says which later jobs may pass it."""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.state import State


@kernel
def key(s: State, j: int) -> tuple[float, float]:
    return float(s.jobs[j].submit), 0.0
