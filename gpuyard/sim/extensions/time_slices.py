"""Jobs that take turns on one GPU. Where together they ask for more than all of it, each is slowed
in proportion. A job counts from its dispatch."""

from typing import Any

from gpuyard.sim.accounting.checkpoints import startup_of, worked_in
from gpuyard.sim.accounting.end_times import seconds_for, set_end
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.hosts import job_on, need_of
from gpuyard.sim.tables.records import NEVER, NONE, RUNNING
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import set_stay_timer

WHOLE = 1000  # loads are in thousandths of a GPU


@kernel
def quietest_gpu(s: State, host: Any, mark: int) -> tuple[int, int]:
    """The first of a host's least loaded GPUs with a slice free, and its load, once the jobs with
    this `mark` have left."""
    pool, best, least = s.pools[host.pool], NONE, NEVER
    for gpu in range(pool.gpus_per_host // s.world.unit):
        count, load = _load(s, host, gpu, mark)
        if count < pool.time_slices and load < least:
            best, least = gpu, load
    return best, least


@kernel
def repace(s: State, host: Any, gpu: int) -> None:
    """A job has joined or left a GPU."""
    crowding = max(WHOLE, _load(s, host, gpu, NEVER)[1]) / WHOLE
    for index in range(host.job_count):
        j = job_on(s, host, index)
        job, terms = s.jobs[j], s.terms[j]
        speed = need_of(s, job.group, job.pool).speed / crowding
        if terms.gpu != gpu or speed == job.speed or job.end <= s.world.now:
            continue
        worked = worked_in(s, job, max(0, s.world.now - job.start - startup_of(s, j)))
        every = s.world.checkpoint_every
        last = worked // every if every else 0
        for number in range(max(1, last - 1), last + 1):
            if number * every >= terms.paced_at:
                terms.saved[number % 2] = work_by(s, j, number * every)
        terms.done, terms.paced_at = work_by(s, j, worked), worked
        job.speed = speed
        set_end(s, j, worked + seconds_for(job.work - terms.done, speed))
        if job.status == RUNNING:
            set_stay_timer(s, j)


@kernel
def work_by(s: State, j: int, worked: int) -> float:
    """A stay's work after `worked` seconds: now, or at one of the last two checkpoints."""
    terms = s.terms[j]
    if worked >= terms.paced_at:
        return terms.done + (worked - terms.paced_at) * s.jobs[j].speed
    return terms.saved[worked // s.world.checkpoint_every % 2] if worked > 0 else 0.0


@kernel
def _load(s: State, host: Any, gpu: int, mark: int) -> tuple[int, int]:
    count = load = 0
    for index in range(host.job_count):
        j = job_on(s, host, index)
        if s.terms[j].gpu == gpu and s.jobs[j].mark != mark:
            count, load = count + 1, load + round(s.jobs[j].exact_gpus * WHOLE)
    return count, load
