"""What a funded start would save by coming later, and the room that it leaves for smaller jobs."""

from typing import Any

from gpuyard.scenarios.durations import HOUR, MINUTE
from gpuyard.sim.accounting.checkpoints import time_to_checkpoint
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.observation.features.funded_job import gang
from gpuyard.sim.observation.features.funded_start import lost_per_gpu
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import Candidate, saturate, saturate_gpus
from gpuyard.sim.rules.eviction import can_clear, wasted_by_evicting
from gpuyard.sim.tables.host_index import CLEARABLE, SOFT, next_host_with
from gpuyard.sim.tables.hosts import job_on
from gpuyard.sim.tables.records import LARGE, NONE, SMALL
from gpuyard.sim.tables.state import State

SECTION = Section("the timing of a funded start")
feature = SECTION.feature

SOON = 5 * MINUTE


@kernel
def _least_loss_soon(s: State, host: Any, least: float) -> float:
    """The GPU time that clearing a host would throw away just after one of its jobs has saved, if
    that is less than `least`. The wait counts as lost too."""
    period = s.world.checkpoint_every + s.world.checkpoint_pause
    for first in range(host.job_count):
        wait = time_to_checkpoint(s, job_on(s, host, first))
        if wait > SOON:
            continue
        lost = float(host.gpus * wait)
        for index in range(host.job_count):
            j = job_on(s, host, index)
            saved = period * (time_to_checkpoint(s, j) <= wait)
            lost += wasted_by_evicting(s, j) + s.jobs[j].occupies * (wait - saved)
        least = min(least, lost)
    return least


@inline
def _is_large_on_one_host(c: Candidate) -> bool:
    return c.job.job_class == LARGE and c.need.hosts == 1


@inline
def _takes_last(s: State, c: Candidate, half_at: float) -> float:
    left = c.plan.evicted_funded - c.job.gpus
    for p in range(len(s.pools)):
        left += s.pools[p].free + s.pools[p].unallocated
    return 1 - saturate_gpus(s, max(0, left), half_at)


@feature(
    "for a job that fills one host: the loss a GPU, less the wait, that a checkpoint in the next "
    "5 min would spare, half at 5 min"
)
def checkpoint_due(s: State, c: Candidate) -> float:
    if c.plan.lost == 0 or c.need.hosts > 1 or c.need.gpus < c.pool.gpus_per_host:
        return 0
    least, kind, h = c.plan.lost, CLEARABLE if c.plan.evicted_funded else SOFT, NONE
    while True:
        h = next_host_with(s, c.pool, kind, c.need.gpus, h)
        if h == NONE:
            return saturate(c.plan.lost - least, float(c.need.gpus * SOON))
        if can_clear(s, c.move.job, s.hosts[h], c.need):
            least = _least_loss_soon(s, s.hosts[h], least)


@feature("lost_per_gpu, for a large job on one host")
def host_lost(s: State, c: Candidate) -> float:
    return _is_large_on_one_host(c) * lost_per_gpu(s, c)


@feature("the same for a gang")
def gang_lost(s: State, c: Candidate) -> float:
    return gang(s, c) * lost_per_gpu(s, c)


@feature("for a large job on one host: 1 - the free and unallocated GPUs left, half at 6")
def host_takes_last(s: State, c: Candidate) -> float:
    return _takes_last(s, c, 6.0) if _is_large_on_one_host(c) else 0


@feature("the same for a small job, half at 1")
def small_takes_last(s: State, c: Candidate) -> float:
    return _takes_last(s, c, 1.0) if c.job.job_class == SMALL else 0


@feature("how much longer its funded victims should run, half at 4 h")
def victim_time_left(s: State, c: Candidate) -> float:
    return saturate(c.plan.victim_time_left, max(1, c.plan.evicted_funded) * 4.0 * HOUR)
