"""Rule 1: time moves from one instant at which the policy decides to the next."""

from gpuyard.sim.accounting.budgets import change_budgets
from gpuyard.sim.accounting.capacity import count_withheld_time
from gpuyard.sim.accounting.totals import count_completion, count_queued, pass_time, settle_week
from gpuyard.sim.accounting.usage import decay, refresh_ranks
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.causes import count_causes
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.rules.lifecycle import arrive, give_up, on_timer, unblock
from gpuyard.sim.rules.outages import begin_outage, count_downtime, repair, resize
from gpuyard.sim.rules.settlement import settle_stay
from gpuyard.sim.tables.records import BY_HORIZON, DISPATCHED, DOWN, NEVER, NONE, RUNNING, WAITING
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import (
    GIVE_UP_PHASE,
    HOST_PHASE,
    JOB_PHASE,
    UNBLOCK_PHASE,
    is_due,
    next_timer,
    pop_timer,
)


@kernel
def next_event(s: State) -> int:
    """When something other than a tick next happens: NEVER if only the policy can move things."""
    world = s.world
    time = next_timer(s)
    if world.outages_past < len(s.outages):
        time = min(time, s.outages[world.outages_past].at)
    if world.changes_past < len(s.changes):
        time = min(time, s.changes[world.changes_past].at)
    if world.resizes_past < len(s.resizes):
        time = min(time, s.resizes[world.resizes_past].at)
    if world.arrived < len(s.jobs):
        time = min(time, s.jobs[world.arrived].submit)
    return time


@kernel
def advance(s: State) -> None:
    """The policy has no more to do now: go to its next decision, or to the end of the run."""
    world = s.world
    world.changes += 1
    if is_due(s, GIVE_UP_PHASE):
        # The policy decides again at this instant, since these may have blocked other jobs.
        while is_due(s, GIVE_UP_PHASE):
            give_up(s, pop_timer(s))
    else:
        until = _next_instant(s)
        if world.counts_causes:
            count_causes(s, until)
        if world.half_life > 0:
            decay(s, until - world.now)
        pass_time(s, until)
        _play_instant(s)
    if world.now == world.horizon or (world.horizon == NEVER and world.ended == len(s.jobs)):
        _close(s)


@kernel
def _next_instant(s: State) -> int:
    world = s.world
    time = min(next_event(s), world.horizon)
    if world.pause > world.now:
        time = min(time, world.pause)
    if world.funded_queued > 0:
        time = min(time, world.now + world.tick)
    for p in range(len(s.pools)):
        if s.pools[p].holder != NONE:
            refresh_ranks(s)
            if hold_deadline(s, p) > world.now:
                time = min(time, hold_deadline(s, p))
    return time


@kernel
def _play_instant(s: State) -> None:
    world = s.world
    while is_due(s, JOB_PHASE):
        on_timer(s, pop_timer(s))
    if world.now == world.horizon:
        return
    while True:
        while is_due(s, HOST_PHASE):
            repair(s, pop_timer(s) - len(s.jobs))
        if world.outages_past == len(s.outages) or s.outages[world.outages_past].at > world.now:
            break
        begin_outage(s, s.outages[world.outages_past])
        world.outages_past += 1
    while world.resizes_past < len(s.resizes) and s.resizes[world.resizes_past].at <= world.now:
        resize(s, s.resizes[world.resizes_past].pool, s.resizes[world.resizes_past].gpus)
        world.resizes_past += 1
    change_budgets(s)
    while is_due(s, UNBLOCK_PHASE):
        unblock(s, pop_timer(s))
    while world.arrived < len(s.jobs) and s.jobs[world.arrived].submit == world.now:
        arrive(s, world.arrived)
        world.arrived += 1


@kernel
def _close(s: State) -> None:
    """Close the accounts. Jobs keep their status, and the work in hand counts as kept."""
    s.world.done = True
    settle_week(s)
    for h in range(len(s.hosts)):
        if s.hosts[h].state == DOWN:
            count_downtime(s, h)
    for p in range(len(s.pools)):
        count_withheld_time(s, p)
    for j in range(s.world.arrived):
        if s.jobs[j].status == RUNNING:
            settle_stay(s, j, BY_HORIZON)
        elif s.jobs[j].status in (WAITING, DISPATCHED):
            count_queued(s, j, -1)
        else:
            continue
        count_completion(s, j, False)
