"""The state of the whole cluster, which is the same for every candidate."""

from typing import Any, NamedTuple

import numpy as np

from gpuyard.scenarios.durations import DAY, HOUR, WEEK
from gpuyard.sim.accounting.usage import usage, usage_span
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import saturate
from gpuyard.sim.tables.bundles import waiting_family
from gpuyard.sim.tables.records import (
    DEBUG,
    DRAINING,
    LARGE,
    NONE,
    SMALL,
    UNALLOCATED,
    UP,
)
from gpuyard.sim.tables.state import State

SECTION = Section("the cluster")
feature = SECTION.feature


class Totals(NamedTuple):
    """Sums over the pools and the teams, in GPUs unless they say otherwise."""

    free: int
    unallocated: int
    exposed: int
    on_soft_hosts: int
    holds: int  # pools
    draining_hosts: int
    speed: float  # GPUs x their speed
    spare_speed: float  # the same, of those that are free or under unallocated jobs
    owed: float
    underserved: float
    falling_behind: float
    usage: float  # GPU-seconds


@inline
def totals(s: State) -> Totals:
    free = unallocated = exposed = on_soft_hosts = holds = draining = 0
    speed = spare_speed = owed = underserved = behind = used = 0.0
    for p in range(len(s.pools)):
        pool = s.pools[p]
        if pool.summed_at != pool.changes:
            _sum_hosts(s, pool)
        free += pool.free
        unallocated += pool.unallocated
        exposed += pool.exposed
        on_soft_hosts += pool.on_soft_hosts
        holds += pool.holder != NONE
        draining += pool.draining
        speed += pool.gpus * pool.speed
        spare_speed += (pool.free + pool.unallocated) * pool.speed
    for index in range(1, len(s.branches)):
        team = s.branches[index]
        claim = min(float(team.demand), team.share * s.world.available)
        gap = max(0.0, claim - team.running)
        owed += claim * team.is_team
        used += usage(s, team) * team.is_team
        underserved += gap
        behind += gap * (team.week_owed > team.week_delivered)
    return Totals(
        free,
        unallocated,
        exposed,
        on_soft_hosts,
        holds,
        draining,
        speed,
        spare_speed,
        owed,
        underserved,
        behind,
        used,
    )


@inline
def _sum_hosts(s: State, pool: Any) -> None:
    exposed = draining = soft = 0
    for h in range(pool.first_host, pool.end_host):
        host = s.hosts[h]
        exposed += host.exposed
        draining += host.state == DRAINING
        soft += host.soft * ((host.soft == pool.gpus_per_host) & (host.state == UP))
    pool.summed_at, pool.exposed = pool.changes, exposed
    pool.draining, pool.on_soft_hosts = draining, soft


@inline
def _whole_gpus(s: State) -> float:
    return s.world.gpus / s.world.unit


@feature("the fraction of GPUs that are free, half at 0.05")
def free(s: State, t: Totals) -> float:
    return saturate(t.free / s.world.gpus, 0.05)


@feature("the fraction of GPUs under unallocated jobs")
def unallocated(s: State, t: Totals) -> float:
    return t.unallocated / s.world.gpus


@feature("the fraction under funded jobs whose protection is over")
def exposed(s: State, t: Totals) -> float:
    return t.exposed / s.world.gpus


@feature("the fraction on hosts with no funded job")
def soft_hosts(s: State, t: Totals) -> float:
    return t.on_soft_hosts / s.world.gpus


@feature("the fraction on hosts that are down")
def down(s: State, t: Totals) -> float:
    return 1 - s.world.available / s.world.gpus


@feature("free and unallocated GPUs, weighted by speed / all GPUs so weighted")
def fast_unallocated(s: State, t: Totals) -> float:
    return min(1.0, t.spare_speed / t.speed)


@feature("debug jobs waiting, half at 1 for 256 GPUs")
def debug_queue(s: State, t: Totals) -> float:
    return saturate(float(s.world.queued_jobs[DEBUG]), _whole_gpus(s) / 256)


@feature("small jobs waiting, half at 4 for 256 GPUs")
def small_queue(s: State, t: Totals) -> float:
    return saturate(float(s.world.queued_jobs[SMALL]), _whole_gpus(s) / 64)


@feature("GPUs that large jobs wait for, half at a quarter of the cluster")
def large_queue(s: State, t: Totals) -> float:
    return saturate(float(s.world.queued_gpus[LARGE]), s.world.gpus / 4)


@feature("the same, half at twice the cluster")
def deep_queue(s: State, t: Totals) -> float:
    return saturate(float(s.world.queued_gpus[LARGE]), s.world.gpus * 2.0)


@feature("GPUs that unallocated jobs wait for, half at the whole cluster")
def unallocated_queue(s: State, t: Totals) -> float:
    return saturate(float(s.world.queued_gpus[UNALLOCATED]), float(s.world.gpus))


@feature("the longest stay in the queue at the head of a funded group, half at 1 day")
def longest_wait(s: State, t: Totals) -> float:
    longest = 0.0
    for index in range(s.world.family_count):
        family = s.bundles[waiting_family(s, index)]
        if s.groups[family.first].job_class != UNALLOCATED:
            longest = max(longest, float(s.world.now - family.queued_since))
    return saturate(longest, DAY)


@feature("the fraction of pools with a hold")
def held(s: State, t: Totals) -> float:
    return t.holds / len(s.pools)


@feature("1 if fair share would wait now")
def fair_share_waits(s: State, t: Totals) -> float:
    return s.world.fair_share_waits


@feature("this week's shortfall so far, half at 1 h of the cluster")
def shortfall(s: State, t: Totals) -> float:
    return saturate(s.world.open_shortfall, _whole_gpus(s) * HOUR)


@feature("GPUs owed and not running now, half at 0.05 of the cluster")
def underserved(s: State, t: Totals) -> float:
    return saturate(t.underserved, s.world.gpus / 20)


@feature("the same for teams with a shortfall")
def falling_behind(s: State, t: Totals) -> float:
    return saturate(t.falling_behind, s.world.gpus / 20)


@feature("the fraction of this week's account that has passed")
def week(s: State, t: Totals) -> float:
    return max(0.0, 1 - (s.world.week_end - s.world.now) / WEEK)


@feature("start-up plus the work that a victim loses on average, half at 15 min")
def eviction_cost(s: State, t: Totals) -> float:
    lost = (not s.world.grace_saves) * s.world.checkpoint_every / 2
    return saturate(s.world.startup + s.world.restore_time + lost, HOUR / 4)


@feature("1 - the mean speed of a GPU / the best speed")
def speed_spread(s: State, t: Totals) -> float:
    return 1 - t.speed / (s.world.gpus * s.world.top_speed)


@feature(
    "0 until all teams' usage is 0.9 of the GPU time in the window, and 1 from 0.95; it "
    "fades to 0 as 4% of the GPUs fall free"
)
def pressure(s: State, t: Totals) -> float:
    # Usage counts some hours ahead, which would otherwise pass for pressure on the first day.
    gpu_seconds = s.world.gpus * (usage_span(s) + 4 * HOUR)
    level = float(np.float32(min(1.0, max(0.0, 20 * t.usage / gpu_seconds - 18))))
    return level * max(0.0, 1 - t.free / s.world.gpus / 0.04)


@feature("the fraction of hosts that are draining, half at 0.05")
def draining(s: State, t: Totals) -> float:
    return saturate(t.draining_hosts / len(s.hosts), 0.05)


@feature("jobs blocked by a dependency or a begin time, half at 16 for 256 GPUs")
def blocked(s: State, t: Totals) -> float:
    return saturate(float(s.world.blocked), _whole_gpus(s) / 16)


@feature("0 until 0.8 of the available GPUs are owed to some team now, and 1 from 0.95")
def claimed(s: State, t: Totals) -> float:
    return min(1.0, max(0.0, (t.owed / max(1, s.world.available) - 0.8) / 0.15))


@feature("the cluster's GPUs, half at 256")
def scale(s: State, t: Totals) -> float:
    return saturate(_whole_gpus(s), 256.0)
