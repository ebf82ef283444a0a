"""GPUs that the scenario's `capacity` has taken out of service.

Such a GPU is withheld once no job is on it. From then on it is neither free nor available, so
occupancy never exceeds 1. A host that is down withholds nothing, since all of it is gone already.
"""

from gpuyard.sim.accounting.totals import measured
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.records import DOWN
from gpuyard.sim.tables.state import State


@inline
def withhold(s: State, h: int) -> None:
    """Bring the counts up to date after a host's size, state or jobs have changed."""
    if len(s.resizes) > 0:
        _withhold(s, h)


@kernel
def count_withheld_time(s: State, p: int) -> None:
    world, pool = s.world, s.pools[p]
    pool.down_time += pool.withheld / world.unit * measured(s, pool.withheld_since, world.now)
    pool.withheld_since = world.now


@kernel
def _withhold(s: State, h: int) -> None:
    host = s.hosts[h]
    pool = s.pools[host.pool]
    kept = host.gpus - min(0, host.free)
    more = (0 if host.state == DOWN else pool.gpus_per_host - kept) - host.withheld
    count_withheld_time(s, host.pool)
    host.withheld += more
    pool.withheld += more
    pool.free -= more
    s.world.available -= more
