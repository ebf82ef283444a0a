"""Interactive jobs that need no GPU take a seat on a CPU-only host, if one is free on arrival."""

import math

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import BY_FINISH, BY_TIME_LIMIT, ON_CPU
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import JOB_PHASE, set_timer


@kernel
def take_seat(s: State, j: int) -> bool:
    world, job, terms = s.world, s.jobs[j], s.terms[j]
    if not terms.cpu_only or world.on_cpu == world.cpu_seats:
        return False
    world.on_cpu += 1
    job.status, job.first_start = ON_CPU, world.now
    terms.fate = BY_TIME_LIMIT if terms.time_limit < job.work else BY_FINISH
    set_timer(s, j, world.now + min(math.ceil(job.work), terms.time_limit), JOB_PHASE)
    return True
