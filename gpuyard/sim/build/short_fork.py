"""A fork for a short time ahead, which copies only the jobs that it can touch.

Most of a state is its job table, and most of those jobs have ended or are yet to come.
"""

from gpuyard.sim.jit.decorators import entry, inline, kernel
from gpuyard.sim.tables.hosts import job_on
from gpuyard.sim.tables.records import LOG_BEGIN, LOG_STOP, NEVER, NONE
from gpuyard.sim.tables.state import State

BY_JOB = ("jobs", "terms", "predictions", "heap", "timers")


def fork_until_pause(state: State, spare: State | None = None) -> State:
    """An exact copy up to the state's `pause`, which must not be moved. The other jobs' rows are
    left unwritten, so it has losses but no measures."""
    log_end = _log_end(state)
    if log_end == NONE:
        return state.fork(None, spare)
    unwritten = {name: len(getattr(state, name)) for name in (*BY_JOB, "candidates")}
    fork = state.fork(log_end, spare, **unwritten)
    _copy_jobs(fork, state)
    return fork


@entry
def _log_end(s: State) -> int:
    """The first entry that is still in the usage window at the pause. NONE if every job may be
    read by then, as when the run ends, or an end spreads along dependencies."""
    world = s.world
    end = world.horizon if world.horizon < NEVER else s.jobs[len(s.jobs) - 1].submit
    if world.pause >= end or len(s.links) > 0:
        return NONE
    at = world.log_expired
    while at < world.log_count and s.log[at].time + world.window <= world.pause:
        at += 1
    return at


@entry
def _copy_jobs(fork: State, s: State) -> None:
    world = s.world
    fork.world.candidate_count = 0
    for at in range(fork.world.log_count):
        if fork.log[at].kind in (LOG_BEGIN, LOG_STOP):
            _copy_job(fork, s, fork.log[at].job)
    for index in range(world.active_count):
        j = s.groups[s.groups[index].active].head
        while j != NONE:
            _copy_job(fork, s, j)
            j = s.jobs[j].next
    for h in range(len(s.hosts)):
        _copy_place(fork, s, len(s.jobs) + h)
        for index in range(s.hosts[h].job_count):
            _copy_job(fork, s, job_on(s, s.hosts[h], index))
    for at in range(world.timer_count):  # a job that is blocked, or on a CPU, has only its timer
        fork.timers[at].key, fork.timers[at].owner = s.timers[at].key, s.timers[at].owner
        if s.timers[at].owner < len(s.jobs):
            _copy_job(fork, s, s.timers[at].owner)
    for j in range(world.arrived, len(s.jobs)):
        _copy_job(fork, s, j)
        if s.jobs[j].submit > world.pause:
            break


@kernel
def _copy_job(fork: State, s: State, j: int) -> None:
    fork.jobs[j], fork.heap[j], fork.predictions[j] = s.jobs[j], s.heap[j], s.predictions[j]
    _copy_place(fork, s, j)
    if len(s.terms) > 0:
        fork.terms[j] = s.terms[j]


@inline
def _copy_place(fork: State, s: State, owner: int) -> None:
    fork.timers[owner].place = s.timers[owner].place
