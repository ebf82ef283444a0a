"""Rule 6: GPUs kept for a waiting job, and the work that may use them meanwhile."""

from typing import Any

from gpuyard.sim.accounting.checkpoints import startup_of
from gpuyard.sim.accounting.end_times import estimated_end
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.eviction import has_claim
from gpuyard.sim.tables.event_log import write
from gpuyard.sim.tables.hosts import (
    Room,
    changed_by,
    covers,
    invalidate_plans,
    is_open,
    job_on,
    need_of,
    soft_room,
)
from gpuyard.sim.tables.queues import shortest
from gpuyard.sim.tables.records import LOG_HOLD, LOG_RELEASE, NEVER, NONE, UNALLOCATED
from gpuyard.sim.tables.sorting import put
from gpuyard.sim.tables.state import State

SHORT_QUEUE = 4


@inline
def hold_deadline(s: State, p: int) -> int:
    """The deadline of a pool's hold as things stand. Also updates what its hosts can spare."""
    pool = s.pools[p]
    if pool.deadline_version != pool.version:
        _work_out_hold(s, p)
    return pool.deadline


@kernel
def _work_out_hold(s: State, p: int) -> None:
    pool = s.pools[p]
    pool.deadline_version = pool.version
    need = need_of(s, s.jobs[pool.holder].group, p)
    pool.deadline, pool.cleared = 0, 0.0
    for h in range(pool.first_host, pool.end_host):
        if s.hosts[h].held:
            ready = host_ready_time(s, pool.holder, s.hosts[h], need, NEVER)
            pool.deadline = max(pool.deadline, ready)
    for h in range(pool.first_host, pool.end_host):
        host = s.hosts[h]
        if not host.held:
            continue
        pool.cleared += _cleared(host, need)
        room = soft_room(host)
        for index in range(host.job_count):
            other = job_on(s, host, index)
            if 0 < _clear_time(s, pool.holder, other) <= min(pool.deadline, NEVER - 1):
                room = changed_by(s, room, other, 1)
        host.spare = room[0] - need.gpus
        host.spare_cpus, host.spare_memory = room[1] - need.cpus, room[2] - need.memory


@inline
def is_spared(host: Any, need: Any) -> bool:
    """Whether the hold leaves room for any job of this size. Call `hold_deadline` first."""
    return not host.held or covers((host.spare, host.spare_cpus, host.spare_memory), need)


@kernel
def passes_hold(s: State, j: int, p: int) -> bool:
    """Whether a job may use held GPUs: it is the holder, or out of the way by the deadline."""
    world, job, holder = s.world, s.jobs[j], s.pools[p].holder
    if holder in (NONE, j):
        return True
    funded = job.job_class != UNALLOCATED
    if world.preemption and not funded:
        return True
    # Whether it will have victims is not known yet, so allow for the longer delay.
    start = world.now + world.dispatch_delay + world.preemption * world.eviction_delay
    deadline = min(hold_deadline(s, p), NEVER - 1)
    if estimated_end(s, j, p, start) <= deadline:
        return True
    return start + startup_of(s, j) + job.protection <= deadline and has_claim(s, holder, j, p)


@kernel
def first_to_pass(s: State, j: int, p: int) -> int:
    """The first job of a group, from `j` on, that `passes_hold`, or NONE. Where the shortest and
    the least protected would not, a long queue is not walked."""
    if j == NONE or passes_hold(s, j, p):
        return j
    g = s.jobs[j].group
    group = s.groups[g]
    if group.length > SHORT_QUEUE and s.jobs[s.pools[p].holder].group != g:
        seconds = s.jobs[shortest(s, g)].estimate / need_of(s, g, p).speed
        if not any_may_pass(s, j, p, seconds, group.least_limit, group.least_protection):
            return NONE
    while j != NONE and not passes_hold(s, j, p):
        j = s.jobs[j].next
    return j


@kernel
def any_may_pass(s: State, j: int, p: int, seconds: float, limit: int, protection: int) -> bool:
    """False if no job of `j`'s family would be out of a hold's way in time, that has at least these
    estimated seconds of work (0: unknown), time limit and protection."""
    world = s.world
    start = world.now + world.dispatch_delay + world.preemption * world.eviction_delay
    left = min(hold_deadline(s, p), NEVER - 1) - start
    if limit <= left or 0 < seconds <= left - world.startup + 1:
        return True
    # Whether the holder has a claim on a job is the same all through a family, but for pinning.
    claimed = s.jobs[j].pinned or has_claim(s, s.pools[p].holder, j, p)
    return claimed and world.startup + protection <= left


@inline
def ready_time(s: State, j: int, p: int) -> int:
    """The deadline that a hold for this job would have, or NONE if too few hosts are up."""
    need = need_of(s, s.jobs[j].group, p)
    if need.ready_version != s.pools[p].version:
        need.ready_version = s.pools[p].version
        need.ready = _choose_hosts(s, j, p)
        need.cleared = 0.0
        for index in range(0 if need.ready == NONE else need.hosts):
            need.cleared += _cleared(s.hosts[s.chosen_hosts[index]], need)
    return need.ready


@kernel
def place_hold(s: State, j: int, p: int) -> None:
    """Hold the hosts that will be ready soonest, in place of the pool's hold and the job's."""
    _choose_hosts(s, j, p)
    hold_chosen_hosts(s, j, p)
    s.jobs[j].held_at = s.pools[p].held_at = s.world.now


@kernel
def hold_chosen_hosts(s: State, j: int, p: int) -> None:
    job, pool = s.jobs[j], s.pools[p]
    release_hold(s, job.hold_pool)
    release_hold(s, p)
    job.hold_pool, pool.holder = p, j
    _hold_changed(s, p)
    width = need_of(s, job.group, p).hosts
    for index in range(width):
        s.hosts[s.chosen_hosts[index]].held = True
    for index in range(width):
        write(s, LOG_HOLD, j, s.chosen_hosts[index], max(s.world.now, hold_deadline(s, p)))


@kernel
def release_hold(s: State, p: int) -> None:
    if p == NONE or s.pools[p].holder == NONE:
        return
    pool = s.pools[p]
    write(s, LOG_RELEASE, pool.holder, NONE, 0)
    s.jobs[pool.holder].hold_pool = NONE
    pool.holder = pool.held_at = NONE
    _hold_changed(s, p)
    for h in range(pool.first_host, pool.end_host):
        s.hosts[h].held = False


@inline
def _cleared(host: Any, need: Any) -> float:
    return min(max(0, host.soft), need.gpus) / (need.gpus * need.hosts)


@kernel
def _hold_changed(s: State, p: int) -> None:
    s.pools[p].deadline_version = NONE
    invalidate_plans(s, p)


@inline
def _clear_time(s: State, holder: int, other: int) -> int:
    """When a placed job is out of the holder's way: 0 for one that can always be evicted."""
    job = s.jobs[other]
    if job.job_class == UNALLOCATED and s.world.preemption:
        return 0
    if job.protected_until < job.estimated_end and has_claim(s, holder, other, job.pool):
        return job.protected_until
    return job.estimated_end


@inline
def host_ready_time(s: State, j: int, host: Any, need: Any, limit: int) -> int:
    """When enough of a host's jobs are out of the way; NEVER if that is after `limit`."""
    room = soft_room(host)
    if covers(room, need):
        return 0
    if host.last_clear == NONE:
        _bound_clear_times(s, host)
    if (host.last_clear if need.gpus == host.gpus else host.first_clear) > limit:
        return NEVER
    count = latest = 0
    room_in_time = int(host.gpus)
    for index in range(host.job_count):
        other = job_on(s, host, index)
        clear = _clear_time(s, j, other)
        if clear > limit:
            room_in_time -= need_of(s, s.jobs[other].group, host.pool).gpus
            if room_in_time < need.gpus:
                return NEVER
        elif clear > 0:
            put(s, count, clear, 0, other)
            count, latest = count + 1, max(latest, clear)
    if need.gpus == host.gpus:
        return latest
    return _first_time_with_room(s, count, room, need)


@kernel
def _bound_clear_times(s: State, host: Any) -> None:
    host.first_clear, host.last_clear = NEVER, 0
    for index in range(host.job_count):
        job = s.jobs[job_on(s, host, index)]
        clear = job.estimated_end
        if s.world.preemption:
            if job.job_class == UNALLOCATED:
                continue
            clear = min(clear, job.protected_until)
        host.first_clear = min(host.first_clear, clear)
        host.last_clear = max(host.last_clear, clear)


@inline
def _first_time_with_room(s: State, count: int, room: Room, need: Any) -> int:
    """Among the clear times of the jobs in `s.sortables`. It is a quickselect, since a host that
    stands for a whole cluster has too many jobs to sort at every start."""
    rows, ready = s.sortables, NEVER
    while count > 0:
        pivot, then = rows[count >> 1].key, room
        for index in range(count):
            if rows[index].key <= pivot:
                then = changed_by(s, then, rows[index].item, 1)
        enough = covers(then, need)
        if enough:
            ready = pivot
        else:
            room = then
        kept = 0
        for index in range(count):
            key = rows[index].key
            rows[kept].key, rows[kept].item = key, rows[index].item
            kept += key < pivot if enough else key > pivot
        count = kept
    return ready


@kernel
def _choose_hosts(s: State, j: int, p: int) -> int:
    """Put a hold's hosts in `s.chosen_hosts`, and return its deadline. Ties go to the emptier."""
    pool, need = s.pools[p], need_of(s, s.jobs[j].group, p)
    count, latest = 0, NEVER
    for h in range(pool.first_host, pool.end_host):
        host = s.hosts[h]
        if host.gpus < need.gpus or not is_open(s, h, need):
            continue
        host.price = host_ready_time(s, j, host, need, latest)
        at = count
        while at > 0:
            other = s.hosts[s.chosen_hosts[at - 1]]
            if (other.price, -other.soft) <= (host.price, -host.soft):
                break
            s.chosen_hosts[at] = s.chosen_hosts[at - 1]
            at -= 1
        s.chosen_hosts[at] = h
        count = min(count + 1, need.hosts)
        if count == need.hosts:
            latest = s.hosts[s.chosen_hosts[count - 1]].price
    return latest if count == need.hosts else NONE
