"""Rule 2: what a job takes of a host, and which jobs are on each."""

from typing import Any

import numpy as np

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.host_index import index_host
from gpuyard.sim.tables.records import NONE, UNALLOCATED, UP
from gpuyard.sim.tables.state import State

Room = tuple[Any, Any, Any]  # GPUs, CPUs, RAM


@inline
def invalidate(s: State, p: int) -> None:
    """Forget all that was worked out about a pool."""
    s.pools[p].version += 1
    invalidate_plans(s, p)


@inline
def invalidate_plans(s: State, p: int) -> None:
    """Forget what fits in a pool and how, but not when its hosts will be ready."""
    s.pools[p].changes += 1
    s.world.funded_stale |= 1 << p
    s.world.unallocated_stale |= 1 << p


@inline
def need_of(s: State, group: int, pool: int) -> Any:
    return s.needs[group * len(s.pools) + pool]


@inline
def is_open(s: State, h: int, need: Any) -> bool:
    """Whether a host takes new work of this kind. Only a live cluster bars single hosts."""
    return s.hosts[h].state == UP and not s.bars[need.barred + h]


@inline
def is_reserved(s: State, host: Any) -> bool:
    """Whether a baseline keeps the plan being made off a host."""
    return s.world.as_listed and host.reserved_from < s.world.listed_end


@inline
def free_room(host: Any) -> Room:
    return np.int64(host.free), host.free_cpus, host.free_memory


@inline
def soft_room(host: Any) -> Room:
    return np.int64(host.soft), host.soft_cpus, host.soft_memory


@inline
def covers(room: Room, need: Any) -> bool:
    return (room[0] >= need.gpus) & (room[1] >= need.cpus) & (room[2] >= need.memory)


@inline
def changed_by(s: State, room: Room, j: int, sign: int) -> Room:
    """`room` plus (1) or minus (-1) what a placed job takes on each of its hosts."""
    need = need_of(s, s.jobs[j].group, s.jobs[j].pool)
    return room[0] + sign * need.gpus, room[1] + sign * need.cpus, room[2] + sign * need.memory


@inline
def job_on(s: State, host: Any, index: int) -> int:
    return s.slots[host.first_slot + index].job


@kernel
def next_host(s: State, j: int, h: int) -> int:
    """The host of a job that follows `h`, or NONE."""
    return _slot_of(s, j, h).next_host


@kernel
def occupy(s: State, j: int, h: int) -> None:
    host, job = s.hosts[h], s.jobs[j]
    slot = s.slots[host.first_slot + host.job_count]
    slot.job, slot.next_host = j, job.host
    job.host = h
    host.job_count += 1
    s.world.least_priority = min(s.world.least_priority, job.priority)
    _count(s, j, h, -1)


@kernel
def vacate(s: State, j: int) -> int:
    """Take a job off its first host, and return that host."""
    job = s.jobs[j]
    h = job.host
    host, slot = s.hosts[h], _slot_of(s, j, h)
    job.host = slot.next_host
    host.job_count -= 1
    last = s.slots[host.first_slot + host.job_count]
    slot.job, slot.next_host = last.job, last.next_host
    if job.job_class != UNALLOCATED and not job.protected and s.world.preemption:
        host.exposed -= need_of(s, job.group, job.pool).gpus
    _count(s, j, h, 1)
    return h


@kernel
def expose(s: State, j: int, h: int) -> None:
    """A funded job on a host is no longer protected."""
    s.hosts[h].exposed += need_of(s, s.jobs[j].group, s.jobs[j].pool).gpus
    index_host(s, h)


@kernel
def _slot_of(s: State, j: int, h: int) -> Any:
    at = s.hosts[h].first_slot
    while s.slots[at].job != j:
        at += 1
    return s.slots[at]


@kernel
def _count(s: State, j: int, h: int, sign: int) -> None:
    host, job = s.hosts[h], s.jobs[j]
    pool = s.pools[job.pool]
    gpus = sign * need_of(s, job.group, job.pool).gpus
    host.free, host.free_cpus, host.free_memory = changed_by(s, free_room(host), j, sign)
    pool.free += gpus
    pool.changes += 1
    s.world.unallocated_stale |= 1 << job.pool
    if job.job_class == UNALLOCATED:
        pool.unallocated -= gpus
    if job.job_class != UNALLOCATED or not s.world.preemption:
        host.soft, host.soft_cpus, host.soft_memory = changed_by(s, soft_room(host), j, sign)
        host.last_clear = NONE
        invalidate(s, job.pool)
    index_host(s, h)
