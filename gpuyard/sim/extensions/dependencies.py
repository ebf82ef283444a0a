"""Jobs that are blocked until others have finished, or until a begin time. A blocked job is in no
queue and is no demand; its wait starts when it is let go."""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import BLOCKED, FINISHED, GAVE_UP, NONE
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import UNBLOCK_PHASE, set_timer


@kernel
def block(s: State, j: int) -> bool:
    """Block a job that has just arrived, if it has to be."""
    terms = s.terms[j]
    if terms.unmet == 0 and terms.begin <= s.world.now:
        return False
    s.jobs[j].status = BLOCKED
    s.world.blocked += 1
    if terms.unmet == 0:
        set_timer(s, j, terms.begin, UNBLOCK_PHASE)
    return True


@kernel
def tell_dependants(s: State, j: int) -> None:
    """A job has ended. Unless it finished, all that depend on it give up, and so on down."""
    world = s.world
    s.jobs[j].next = NONE  # a job in no queue has no use for `next`, so that is the stack
    while j != NONE:
        ended, j = j, s.jobs[j].next
        for link in range(s.terms[ended].first_link, s.terms[ended].end_link):
            d = s.links[link]
            job, terms = s.jobs[d], s.terms[d]
            if s.jobs[ended].status == FINISHED:
                terms.unmet -= 1
                if terms.unmet == 0 and job.status == BLOCKED:
                    set_timer(s, d, max(world.now, terms.begin), UNBLOCK_PHASE)
                continue
            terms.doomed = True
            if job.status == BLOCKED:
                job.status, job.ended_at = GAVE_UP, world.now
                world.blocked -= 1
                world.ended += 1
                job.next, j = j, d


@kernel
def dependants(s: State, j: int) -> int:
    """The blocked jobs that name this one."""
    count = 0
    for link in range(s.terms[j].first_link, s.terms[j].end_link):
        count += s.jobs[s.links[link]].status == BLOCKED
    return count
