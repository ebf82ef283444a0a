"""The scenario's `limits`: how many GPUs and jobs a user, a team or a kind of job has placed."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.state import State


@kernel
def count_against_limits(s: State, j: int, sign: int) -> None:
    """A job is placed (1) or taken off its hosts (-1)."""
    job = s.jobs[j]
    for link in range(s.groups[job.group].first_limit, s.groups[job.group].end_limit):
        limit = s.limits[s.limit_links[link]]
        limit.gpus += sign * job.occupies
        limit.jobs += sign
        s.world.funded_stale = s.world.unallocated_stale = -1  # a limit spans the pools


@inline
def is_limited(s: State, g: int, gpus: int) -> bool:
    """Whether one more job of a group, with so many GPUs, would break a limit."""
    for link in range(s.groups[g].first_limit, s.groups[g].end_limit):
        limit = s.limits[s.limit_links[link]]
        if limit.jobs == limit.max_jobs or limit.gpus + gpus > limit.max_gpus:
            return True
    return False
