"""Rule 9: hosts fail, drain and are repaired. Where outages overlap, the later repair holds."""

from typing import Any

from gpuyard.sim.compiling import kernel
from gpuyard.sim.holds import release_hold
from gpuyard.sim.hosts import job_on, touch
from gpuyard.sim.journal import write
from gpuyard.sim.records import (
    BY_DRAIN,
    BY_FAILURE,
    DRAINING,
    LOG_DRAIN,
    LOG_FAIL,
    LOG_REPAIR,
    NONE,
    UP,
)
from gpuyard.sim.state import State
from gpuyard.sim.stays import stop, take_down


@kernel
def begin_outage(s: State, outage: Any) -> None:
    host = s.hosts[outage.host]
    write(s, LOG_DRAIN if outage.drain else LOG_FAIL, NONE, outage.host, 0)
    if host.held:
        release_hold(s, host.pool)
    touch(s, host.pool)
    host.repair_after = max(host.repair_after, outage.repair_after)
    if host.job_count == 0:
        take_down(s, outage.host)
        return
    host.state = DRAINING  # it goes down as its last job stops
    for index in range(host.job_count - 1, -1, -1):
        j = job_on(s, host, index)
        if not outage.drain:
            stop(s, j, BY_FAILURE)
        elif s.world.preemption and not s.jobs[j].protected:
            stop(s, j, BY_DRAIN)


@kernel
def repair(s: State, h: int) -> None:
    pool = s.pools[s.hosts[h].pool]
    s.hosts[h].state = UP
    s.world.available += pool.gpus_per_host
    pool.free += pool.gpus_per_host
    touch(s, s.hosts[h].pool)
    write(s, LOG_REPAIR, NONE, h, 0)
