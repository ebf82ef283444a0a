"""What a stopped job keeps, and what its checkpoints cost. Times run from the end of start-up."""

from typing import Any

from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.tables.records import NEVER
from gpuyard.sim.tables.state import State


@inline
def startup_of(s: State, j: int) -> int:
    """For this stay, or a waiting job's next. A job that kept no work has nothing to restore."""
    world = s.world
    restores = world.restore_time > 0 and s.predictions[j].done > 0
    return world.startup + restores * world.restore_time


@inline
def _pause(s: State, job: Any) -> int:
    return s.world.checkpoint_pause * (job.resumable & (not job.stateless))


@inline
def worked_in(s: State, job: Any, elapsed: int) -> int:
    """The seconds of `elapsed` in which a job works, and is not stopped for a checkpoint."""
    every, pause = s.world.checkpoint_every, _pause(s, job)
    if pause == 0:
        return elapsed
    return elapsed // (every + pause) * every + min(elapsed % (every + pause), every)


@inline
def time_to_work(s: State, job: Any, working: int) -> int:
    pause = _pause(s, job)
    return working + (working - 1) // s.world.checkpoint_every * pause if pause else working


@inline
def kept_seconds(s: State, j: int, warned: bool) -> int:
    """How much of this stay survives if it ends now. A `warned` job has its grace period."""
    world, job = s.world, s.jobs[j]
    elapsed = world.now - job.start - startup_of(s, j)
    if elapsed <= 0 or not job.resumable:
        return 0
    if world.checkpoint_every == 0 or job.stateless or (warned and world.grace_saves):
        return elapsed
    elapsed = max(0, elapsed - world.checkpoint_lag)
    return elapsed - elapsed % (world.checkpoint_every + world.checkpoint_pause)


@inline
def time_to_checkpoint(s: State, j: int) -> int:
    """Until an eviction would next lose less of a placed job's work than it would now, or NEVER."""
    world, job = s.world, s.jobs[j]
    if world.checkpoint_every == 0 or job.stateless or world.grace_saves or not job.resumable:
        return NEVER
    period = world.checkpoint_every + world.checkpoint_pause
    elapsed = world.now - job.start - startup_of(s, j) - world.checkpoint_lag
    return period - (elapsed % period if elapsed > 0 else elapsed)
