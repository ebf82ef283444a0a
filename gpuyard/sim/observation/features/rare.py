"""What only some clusters have. Where `world.has_rare_features` is false, all of these are 0."""

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.accounting.budgets import room_under_caps
from gpuyard.sim.accounting.usage import account
from gpuyard.sim.extensions import dependencies
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import Candidate, saturate
from gpuyard.sim.tables.records import HOLD, NEVER, UNALLOCATED
from gpuyard.sim.tables.state import State

SECTION = Section("any move, on a cluster that has these things")
feature = SECTION.feature


@feature("1 for an interactive job")
def interactive(s: State, c: Candidate) -> float:
    return len(s.terms) > 0 and s.terms[c.move.job].interactive


@feature("1 for an inference job")
def inference(s: State, c: Candidate) -> float:
    return len(s.terms) > 0 and s.terms[c.move.job].inference


@feature("1 if the job has opted out of preemption")
def opted_out(s: State, c: Candidate) -> float:
    return c.job.pinned


@feature("the blocked jobs that wait for it to finish, half at 2")
def dependants(s: State, c: Candidate) -> float:
    return saturate(float(dependencies.dependants(s, c.move.job)), 2.0) if len(s.terms) > 0 else 0


@feature("1 - the time to its limit or its end, half at 8 h; 0 if it has neither")
def limited(s: State, c: Candidate) -> float:
    if len(s.terms) == 0:
        return 0
    terms = s.terms[c.move.job]
    limit = min(terms.time_limit, max(0, terms.until - s.world.now))
    return 1 - saturate(float(limit), 8 * HOUR) if limit < NEVER // 2 else 0


@feature("where it would span racks: 1 - the speed that it then keeps")
def spans_racks(s: State, c: Candidate) -> float:
    return c.plan.spans_racks * (1 - c.pool.cross_rack_speed) if c.move.verb != HOLD else 0


@feature("how busy others keep the time-sliced GPU that it would get, half at 1")
def neighbours(s: State, c: Candidate) -> float:
    return saturate(c.plan.neighbours, 1.0) if c.move.verb != HOLD else 0


@feature("for a slice: the fraction of what it would occupy that it did not ask for")
def unused_slice(s: State, c: Candidate) -> float:
    asked = c.job.exact_gpus
    return max(0.0, 1 - asked * s.world.unit / c.need.gpus) if asked < 1 else 0


@feature("the GPU memory that it states / what it would have")
def memory_fill(s: State, c: Candidate) -> float:
    return c.group.gpu_memory / c.need.gpu_memory


@feature("the pool's price / the highest price")
def price(s: State, c: Candidate) -> float:
    return c.pool.price / s.world.top_price if c.pool.price > 0 else 0


@feature("under a cap: its GPUs / the GPUs left below the cap")
def near_cap(s: State, c: Candidate) -> float:
    room = NEVER if c.job.job_class == UNALLOCATED else room_under_caps(s, c.job.team)
    return min(1.0, c.job.gpus / max(1, room)) if room < NEVER // 2 else 0


@feature("where budgets are per pool: the fraction of teams ahead of its team there")
def pool_rank(s: State, c: Candidate) -> float:
    if not s.world.per_pool or c.job.job_class == UNALLOCATED:
        return 0
    return account(s, c.job.team, c.move.pool).rank / s.world.teams
