"""What a policy can do. A move is (verb, job, pool, victim rule).

START puts a job in a pool, on free GPUs if it can, else with the victims that the rule picks.
HOLD keeps hosts for it, in place of any that it has. TAKE_OVER is both at once, for a job that
only another's hold is stopping: its own hold replaces that one, and it starts. WAIT lets time pass.
"""

from gpuyard.sim.accounting.budgets import is_capped
from gpuyard.sim.jit.decorators import entry, inline, kernel
from gpuyard.sim.rules.feasibility import can_start, fits
from gpuyard.sim.rules.holds import (
    hold_deadline,
    passes_hold,
    ready_time,
)
from gpuyard.sim.rules.placement import plan
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import (
    AS_NAMED,
    BY_RANK,
    HOLD,
    NONE,
    TAKE_OVER,
    UNALLOCATED,
    WAIT,
)
from gpuyard.sim.tables.state import State

Move = tuple[int, int, int, int]
NO_MOVE = (WAIT, NONE, NONE, BY_RANK)


@inline
def can_take_over(s: State, j: int, p: int) -> bool:
    job = s.jobs[j]
    return job.job_class != UNALLOCATED and fits(s, job.group, p) and not can_start(s, j, p)


@inline
def can_hold(s: State, j: int, p: int) -> bool:
    """A funded job gets at most one hold an instant, so that time always moves on."""
    job, need = s.jobs[j], need_of(s, s.jobs[j].group, p)
    return (
        job.job_class != UNALLOCATED
        and job.held_at != s.world.now
        and need.hosts > 0
        and not is_capped(s, j, need.hosts * need.gpus)
        and ready_time(s, j, p) != NONE
    )


@kernel
def renewal_gain(s: State, j: int, p: int) -> float:
    """For a job with a hold: how much more of a new one, in `p`, would be clear of funded jobs."""
    held = s.jobs[j].hold_pool
    if not can_hold(s, j, p):
        return 0.0
    hold_deadline(s, held)
    gain = need_of(s, s.jobs[j].group, p).cleared - s.pools[held].cleared
    return gain if gain > 1e-9 else 0.0


@entry
def victims_of(s: State, move: Move) -> int:
    """Plan a legal move without making it. Returns how many of `s.victims` it would evict."""
    verb, j, p, rule = move
    if verb in (WAIT, HOLD):
        return 0
    if rule != AS_NAMED:  # whose plan `rules.named` has made
        plan(s, j, p, rule, verb == TAKE_OVER or passes_hold(s, j, p))
    return s.world.victim_count
