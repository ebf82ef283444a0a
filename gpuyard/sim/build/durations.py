"""How long a job truly takes, drawn again from what is known of it.

A job is given the fate of a known job of its class with a similar estimate, among those that ran
for longer than it has so far. That needs no model of how wrong estimates are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuyard.scenarios.durations import HOUR, LONGEST
from gpuyard.sim.accounting.checkpoints import startup_of, worked_in
from gpuyard.sim.accounting.end_times import seconds_for, set_end
from gpuyard.sim.extensions.time_slices import work_by
from gpuyard.sim.jit.decorators import entry, inline, kernel
from gpuyard.sim.tables.records import (
    BY_FINISH,
    BY_TIME_LIMIT,
    DISPATCHED,
    NONE,
    ON_CPU,
    RUNNING,
)
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import JOB_PHASE, set_stay_timer, set_timer

NEIGHBOURS = 32  # on each side, at first
TRIES, WIDENINGS = 8, 6
GOLDEN = (5**0.5 - 1) / 2  # steps of this spread a job's tries evenly
CLASS_STRIDE = 2**42  # above any estimate


class Known(NamedTuple):
    """Jobs whose durations are known, sorted by a key of class and estimate."""

    keys: np.ndarray
    rows: np.ndarray
    durations: np.ndarray


def known_jobs(template: State, rows: np.ndarray) -> Known:
    """`template` is a state in which no job has yet arrived."""
    jobs = template.jobs
    rows = rows[~jobs["stateless"][rows]]
    estimates = jobs["estimate"][rows]
    keys = (2.0 * jobs["job_class"][rows] + (estimates > 0)) * CLASS_STRIDE + estimates
    order = np.argsort(keys, kind="stable")
    return Known(keys[order], rows[order], jobs["work"][rows[order]])


@entry
def redraw_durations(
    s: State,
    template: State,
    known: tuple[np.ndarray, np.ndarray, np.ndarray],
    jobs: np.ndarray,
    rows: np.ndarray,
    chances: np.ndarray,
    exact: bool,
    durations: np.ndarray,
) -> None:
    """Each of `jobs` is a copy of its one of `rows`. `exact` estimates leave durations known."""
    for at in range(len(jobs)):
        j, first = jobs[at], template.jobs[rows[at]]
        job, durations[at] = s.jobs[j], first.work
        if job.stateless:  # a replica runs until its service's curve retires it
            continue
        # Rounded, so that not even the last bits of the true duration are left in it.
        kept = math.floor((first.work - job.work) * 1024 + 0.49) / 1024
        done = kept + _work_in_this_stay(s, j)
        like, duration = _draw(known, first, done, chances[at])
        if not exact:
            durations[at] = min(max(math.ceil(duration), math.floor(done) + 1), LONGEST)
            job.work = durations[at] - kept
        if len(s.terms) > 0:
            _redraw_terms(s, j, template, like)
        _reschedule(s, j)


@kernel
def _work_in_this_stay(s: State, j: int) -> float:
    job = s.jobs[j]
    if job.status == ON_CPU:
        return float(s.world.now - job.first_start)
    if job.status != RUNNING:
        return 0.0
    worked = worked_in(s, job, max(0, s.world.now - job.start - startup_of(s, j)))
    return work_by(s, j, worked) if s.pools[job.pool].time_slices else worked * job.speed


@kernel
def _draw(known: Any, first: Any, done: float, chance: float) -> tuple[int, float]:
    """The row of a known job, or NONE, and a duration of more than `done`."""
    keys, rows, durations = known
    base = (2.0 * first.job_class + (first.estimate > 0)) * CLASS_STRIDE
    lowest, highest = np.searchsorted(keys, base), np.searchsorted(keys, base + CLASS_STRIDE)
    left = np.searchsorted(keys, base + first.estimate)
    right = np.searchsorted(keys, base + first.estimate + 0.5)
    for widening in range(WIDENINGS if highest > lowest else 0):
        reach = NEIGHBOURS << widening
        low, high = max(lowest, left - reach), min(highest, right + reach)
        for _ in range(TRIES):
            at, chance = low + int(chance * (high - low)), (chance + GOLDEN) % 1
            duration = durations[at] * _ratio(first.estimate, keys[at] - base)
            if duration > done:
                return rows[at], duration
    # Nothing known ran that long: expect the rest of the estimate, or as long again.
    left_to_do = first.estimate - done if first.estimate > done else max(done, HOUR)
    return NONE, done - left_to_do * math.log1p(-chance)


@inline
def _ratio(ours: float, theirs: float) -> float:
    return ours / theirs if theirs > 0 else 1.0


@kernel
def _redraw_terms(s: State, j: int, template: State, like: int) -> None:
    terms, job = s.terms[j], s.jobs[j]
    terms.busy, terms.memory_used = 0.0 if terms.cpu_only else 1.0, 0.0
    if like == NONE:
        return
    if template.terms[like].busy > 0:  # to need no GPU at all is a request, and no secret
        terms.busy *= template.terms[like].busy
    stated = template.groups[template.jobs[like].group].gpu_memory
    if job.first_start == NONE and stated > 0:  # a job that has run has shown that it fits
        terms.memory_used = (
            template.terms[like].memory_used * s.groups[job.group].gpu_memory / stated
        )


@kernel
def _reschedule(s: State, j: int) -> None:
    job = s.jobs[j]
    if job.status == ON_CPU:
        terms = s.terms[j]
        terms.fate = BY_TIME_LIMIT if terms.time_limit < job.work else BY_FINISH
        set_timer(s, j, job.first_start + min(math.ceil(job.work), terms.time_limit), JOB_PHASE)
    elif job.status in (DISPATCHED, RUNNING):
        if s.pools[job.pool].time_slices:
            terms = s.terms[j]
            set_end(s, j, terms.paced_at + seconds_for(job.work - terms.done, job.speed))
        else:
            set_end(s, j, seconds_for(job.work, job.speed))
        if job.status == RUNNING:
            job.end = max(job.end, s.world.now + 1)
            set_stay_timer(s, j)
