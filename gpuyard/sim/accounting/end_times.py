"""When a stay ends, by its estimate and in truth: its work, its memory, its time limit, its end."""

import math

from gpuyard.sim.accounting.checkpoints import startup_of, time_to_work
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import BY_FINISH, BY_MEMORY, BY_RETIREMENT, BY_TIME_LIMIT, NEVER
from gpuyard.sim.tables.state import State


@kernel
def seconds_for(work: float, speed: float) -> int:
    """Whole seconds to do `work`. The margin keeps rounding from adding one."""
    return max(1, math.ceil(work / speed - 1e-6))


@kernel
def estimated_end(s: State, j: int, p: int, start: int) -> int:
    """It allows for neither racks nor neighbours, which are not known until the job is placed."""
    job, end = s.jobs[j], NEVER
    if job.estimate > 0:
        working = seconds_for(job.estimate, need_of(s, job.group, p).speed)
        end = start + startup_of(s, j) + time_to_work(s, job, working)
    if len(s.terms) > 0:
        end = min(end, start + s.terms[j].time_limit, max(s.terms[j].until, start + 1))
    return end


@kernel
def set_end(s: State, j: int, working: int) -> None:
    """For a placed job that would finish after `working` seconds of work."""
    job = s.jobs[j]
    job.end = job.start + startup_of(s, j) + time_to_work(s, job, working)
    if len(s.terms) == 0:
        return
    terms = s.terms[j]
    terms.fate = BY_FINISH
    if terms.memory_used > need_of(s, job.group, job.pool).gpu_memory:
        job.end, terms.fate = job.start + startup_of(s, j) + 1, BY_MEMORY
    if job.start + terms.time_limit < job.end:
        job.end, terms.fate = job.start + terms.time_limit, BY_TIME_LIMIT
    if max(terms.until, job.start + 1) < job.end:
        job.end, terms.fate = max(terms.until, job.start + 1), BY_RETIREMENT
