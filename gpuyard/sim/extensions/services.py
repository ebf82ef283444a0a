"""The time that a service's replicas were ready, hour by hour."""

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.state import State


@kernel
def count_served(s: State, service: int, since: int) -> None:
    """A replica has been ready from `since` until now."""
    world = s.world
    since, first = max(since, world.warmup), service * ((world.horizon + HOUR - 1) // HOUR)
    while since < world.now:
        end = min(world.now, (since // HOUR + 1) * HOUR)
        s.served[first + since // HOUR] += end - since
        since = end
