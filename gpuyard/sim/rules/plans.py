"""What a start would do to its hosts and victims, kept until it may have changed."""

from typing import Any

from gpuyard.sim.accounting.usage import outranks
from gpuyard.sim.extensions.racks import spans_racks
from gpuyard.sim.extensions.time_slices import WHOLE, quietest_gpu
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.eviction import room_after_victims, wasted_by_evicting
from gpuyard.sim.rules.holds import passes_hold
from gpuyard.sim.rules.placement import plan
from gpuyard.sim.tables.hosts import job_on, need_of
from gpuyard.sim.tables.records import NEVER, TAKE_OVER, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def plan_summary(s: State, verb: int, j: int, p: int, rule: int) -> Any:
    """The summary of a feasible start's plan. Jobs of one group share it until the pool changes,
    or, since what victims lose grows with time, until the clock moves."""
    anywhere = verb == TAKE_OVER or passes_hold(s, j, p)
    row = s.plans[(s.jobs[j].group * len(s.pools) + p) * 2 + rule]
    key = 2 * s.pools[p].changes + anywhere
    if row.key != key or (row.victims > 0 and row.made_at != s.world.now):
        row.key, row.made_at = key, s.world.now
        row.price = plan(s, j, p, rule, anywhere)
        _summarise(s, j, p, row)
    return row


@kernel
def _summarise(s: State, j: int, p: int, row: Any) -> None:
    job = s.jobs[j]
    row.victims = s.world.victim_count
    row.signature = row.evicted_unallocated = row.evicted_funded = row.largest_victim = 0
    row.lost = row.victim_shortfall = row.victim_time_left = 0.0
    row.victim_outranks = False
    for index in range(row.victims):
        v = s.victims[index]
        victim = s.jobs[v]
        row.signature += (v + 1) * (v * 0x9E3779B1 ^ 0x7F4A7C15)
        row.lost += wasted_by_evicting(s, v)
        if victim.job_class == UNALLOCATED:
            row.evicted_unallocated += victim.occupies
            continue
        team = s.branches[victim.team]
        row.evicted_funded += victim.occupies
        row.victim_time_left += victim.occupies * _time_left(s, victim)
        row.largest_victim = max(row.largest_victim, victim.occupies)
        row.victim_outranks |= outranks(s, victim.team, job.team, p)
        row.victim_shortfall = max(row.victim_shortfall, team.week_owed - team.week_delivered)
    need, whole = need_of(s, job.group, p), s.pools[p].gpus_per_host
    row.on_held_host = False
    for index in range(need.hosts):
        row.on_held_host |= s.hosts[s.chosen_hosts[index]].held
    host = s.hosts[s.chosen_hosts[0]]
    row.leftover = room_after_victims(s, host)[0] - need.gpus
    row.soft_leftover = max(row.leftover, host.soft - need.gpus)
    row.busy_until = 0
    for index in range(host.job_count):
        other = s.jobs[job_on(s, host, index)]
        if other.job_class != UNALLOCATED and other.mark != s.world.mark:
            row.busy_until = max(row.busy_until, other.estimated_end)
    row.breaks_soft_host = host.soft == whole and need.gpus < whole
    row.spans_racks = spans_racks(s, p, need.hosts)
    if s.pools[p].time_slices:
        row.neighbours = quietest_gpu(s, host, s.world.mark)[1] / WHOLE


@inline
def _time_left(s: State, job: Any) -> float:
    """Past its estimate, or with none, a job is taken to run for as long again."""
    has_end = s.world.now < job.estimated_end < NEVER
    return float(job.estimated_end - s.world.now if has_end else max(0, s.world.now - job.start))
