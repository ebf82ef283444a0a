"""Rules 4 and 5: who may evict whom, what it loses, and which victims make room on a host."""

from typing import Any

from gpuyard.sim.accounting.checkpoints import kept_seconds
from gpuyard.sim.accounting.usage import account, outranks
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.hosts import Room, changed_by, covers, free_room, job_on, soft_room
from gpuyard.sim.tables.records import BY_LOST_WORK, UNALLOCATED
from gpuyard.sim.tables.sorting import put, sort
from gpuyard.sim.tables.state import State


@inline
def has_claim(s: State, j: int, victim: int, p: int) -> bool:
    """Whether a job may evict `victim` from a pool, now or once its protection is over."""
    job, other = s.jobs[j], s.jobs[victim]
    if job.job_class == UNALLOCATED or other.pinned or not s.world.preemption:
        return False
    if other.job_class == UNALLOCATED or s.world.evict_any:
        return True
    if other.team == job.team or s.world.evict_by_priority:
        return other.priority < job.priority
    return account(s, other.team, p).over and outranks(s, job.team, other.team, p)


@inline
def may_evict(s: State, j: int, victim: int) -> bool:
    other = s.jobs[victim]
    spared = s.world.as_listed and other.eviction_order == 0 and other.job_class != UNALLOCATED
    return not (other.protected or spared) and has_claim(s, j, victim, other.pool)


@inline
def wasted_by_evicting(s: State, j: int) -> int:
    """The GPU-seconds of this stay, start-up included, that an eviction now would throw away."""
    job = s.jobs[j]
    return job.occupies * (max(0, s.world.now - job.start) - kept_seconds(s, j, True))


@inline
def can_clear(s: State, j: int, host: Any, need: Any) -> bool:
    """Whether a job would fit on a host after evicting all that it may."""
    if s.jobs[j].job_class == UNALLOCATED:
        return covers(free_room(host), need)
    room = soft_room(host)
    if covers(room, need):
        return True
    if host.soft + host.exposed < need.gpus:
        return False
    for index in range(host.job_count):
        other = job_on(s, host, index)
        if s.jobs[other].job_class != UNALLOCATED and may_evict(s, j, other):
            room = changed_by(s, room, other, 1)
    return covers(room, need)


@inline
def room_after_victims(s: State, host: Any) -> Room:
    """What is free on a host once the victims marked so far have left."""
    room = free_room(host)
    if host.mark == s.world.mark:
        for index in range(host.job_count):
            if s.jobs[job_on(s, host, index)].mark == s.world.mark:
                room = changed_by(s, room, job_on(s, host, index), 1)
    return room


@inline
def eviction_level(s: State, victim: int) -> int:
    """1 for an unallocated job; for a funded one, higher the better its team ranks."""
    job = s.jobs[victim]
    if job.job_class == UNALLOCATED:
        return 1
    if s.world.as_listed:
        return 1 + job.eviction_order
    return 1 + s.world.teams - account(s, job.team, job.pool).rank


@kernel
def choose_victims(s: State, j: int, host: Any, need: Any, rule: int) -> tuple[int, Room]:
    """List in `s.sortables` the further victims that make room on a host that `can_clear`.

    Unallocated jobs go first. BY_RANK then takes the worst rank, the lowest priority, the
    smallest job and the latest start; BY_LOST_WORK takes whatever wastes the least, and AS_LISTED
    the lowest `eviction_order`. Victims that later ones made needless are spared.

    Returns their number, and the room that they leave.
    """
    room = room_after_victims(s, host)
    if covers(room, need):
        return 0, room
    count = 0
    for index in range(host.job_count):
        other = job_on(s, host, index)
        job = s.jobs[other]
        if job.mark == s.world.mark or not may_evict(s, j, other):
            continue
        funded = job.job_class != UNALLOCATED
        if rule != BY_LOST_WORK:
            key = (eviction_level(s, other) << 36) + funded * job.priority
            put(s, count, key, (job.occupies << 40) - job.start, other)
        else:
            put(s, count, int(funded), wasted_by_evicting(s, other), other)
        count += 1
    sort(s, count)
    taken = 0
    while not covers(room, need):
        room = changed_by(s, room, s.sortables[taken].item, 1)
        taken += 1
    for index in range(taken - 2, -1, -1):
        without = changed_by(s, room, s.sortables[index].item, -1)
        if covers(without, need):
            room = without
            taken -= 1
            s.sortables[index].item = s.sortables[taken].item
    return taken, room
