"""The engine's tables, field by field. Times are whole seconds, and -1 is "none".

Whole numbers of GPUs count `world.unit` parts of one, which is 1 unless a pool cuts its GPUs into
slices. Real numbers are in whole GPUs.
"""

from typing import Any

import numpy as np

NONE = -1
NEVER = 2**60

STATUSES = (
    "future",
    "waiting",
    "dispatched",
    "running",
    "finished",
    "preempted",
    "failed",
    "gave_up",
    "rejected",
    "blocked",  # by a dependency or a begin time
    "on_cpu",
)
FUTURE, WAITING, DISPATCHED, RUNNING, FINISHED, PREEMPTED, FAILED, GAVE_UP, REJECTED = range(9)
BLOCKED, ON_CPU = range(9, len(STATUSES))

HOST_STATES = ("up", "draining", "down")
UP, DRAINING, DOWN = range(len(HOST_STATES))

ENDINGS = (
    "finished",
    "evicted",
    "drained",
    "failed",
    "horizon",
    "out_of_memory",
    "time_limit",
    "retired",
)
BY_FINISH, BY_EVICTION, BY_DRAIN, BY_FAILURE, BY_HORIZON = range(5)
BY_MEMORY, BY_TIME_LIMIT, BY_RETIREMENT = range(5, len(ENDINGS))

OUTAGES = ("fail", "drain", "cordon", "person")
FAIL, DRAIN, CORDON, PERSON = range(len(OUTAGES))

PLACEMENTS = ("best-fit", "spread", "fragmentation")
BEST_FIT, SPREAD, LEAST_FRAGMENTATION = range(len(PLACEMENTS))

# Every job is in one class. The first three each have their own loss.
CLASSES = ("debug", "small", "large", "unallocated")
DEBUG, SMALL, LARGE, UNALLOCATED = range(len(CLASSES))
LARGE_GPUS = 8

# Why a funded job waits, and the most GPUs in each class of size.
CAUSES = ("protected", "within_share", "held", "scattered", "passed_over", "unavailable")
PROTECTED, WITHIN_SHARE, HELD, SCATTERED, PASSED_OVER, UNAVAILABLE = range(len(CAUSES))
SIZE_LIMITS = (1, 7, 8, 16, 32, 64, 128, NEVER)

VERBS = ("wait", "start", "take_over", "hold")
WAIT, START, TAKE_OVER, HOLD = range(len(VERBS))

# `listed` is for baselines with rules of their own, and `named` for a policy's own choice.
VICTIM_RULES = ("rank", "lost_work", "listed", "named")
BY_RANK, BY_LOST_WORK, AS_LISTED, AS_NAMED = range(len(VICTIM_RULES))

ENTRIES = (
    "dispatch",
    "begin",
    "stop",
    "evict",
    "hold",
    "release",
    "fail",
    "drain",
    "down",
    "repair",
    "move",
    "cordon",
    "person",
)
(
    LOG_DISPATCH,
    LOG_BEGIN,
    LOG_STOP,
    LOG_EVICT,
    LOG_HOLD,
    LOG_RELEASE,
    LOG_FAIL,
    LOG_DRAIN,
    LOG_DOWN,
    LOG_REPAIR,
    LOG_MOVE,
    LOG_CORDON,
    LOG_PERSON,
) = range(len(ENTRIES))


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


INT, SHORT, REAL, FLAG = np.int64, np.int32, np.float64, np.bool_

WORLD = _record(
    # The scenario.
    window=INT,
    tick=INT,
    dispatch_delay=INT,
    eviction_delay=INT,
    startup=INT,
    restore_time=INT,
    checkpoint_every=INT,
    checkpoint_pause=INT,  # how long a blocking checkpoint stops the work
    checkpoint_lag=INT,  # how long an asynchronous one takes to count
    save_time=INT,  # of a victim, within its grace period
    half_life=INT,  # 0: usage is over the window
    unit=INT,
    placement=INT,
    origin=INT,  # when the record of usage begins
    warmup=INT,
    horizon=INT,
    gpus=INT,
    teams=INT,
    top_speed=REAL,
    top_price=REAL,
    log_margin=INT,  # the most that one move, and the time up to the next, can add to the log
    preemption=FLAG,
    evict_any=FLAG,
    evict_by_priority=FLAG,
    grace_saves=FLAG,
    capped=FLAG,  # by a budget's `max_gpus`, or by `limits`
    per_pool=FLAG,
    has_rare_features=FLAG,  # whether any of the rarer features can be other than 0
    # What the policy that is playing asks for.
    guards=INT,  # a bit for each
    predicts=FLAG,
    counts_causes=FLAG,
    delegated=INT,  # a kind of move that fair share makes in the policy's place
    pause=INT,  # an agent is given no decision from this time on
    # The clock, and how much of each table is in use.
    done=FLAG,
    now=INT,
    week_end=INT,
    arrived=INT,
    ended=INT,
    blocked=INT,
    on_cpu=INT,
    cpu_seats=INT,
    outages_past=INT,
    changes_past=INT,
    resizes_past=INT,
    timer_count=INT,
    active_count=INT,
    family_count=INT,
    priced_count=INT,
    log_count=INT,
    log_expired=INT,  # the entries before this one have left the usage window
    candidate_count=INT,
    victim_count=INT,
    decisions=INT,
    illegal_actions=INT,
    can_wait=FLAG,
    fair_share_waits=FLAG,
    # By the guard `no-starvation`: waiting is not allowed, or only fair share's move is.
    must_move=FLAG,
    handed_over=FLAG,
    as_listed=FLAG,  # the plan being made takes only funded victims with an `eviction_order`,
    listed_end=INT,  # and no host that is reserved before this
    turns=INT,  # a guess at how many offers of each team fill the list of candidates
    # Scratch for one pass of an ordered baseline.
    line_length=INT,
    listed_family=INT,  # whose victims have their `eviction_order`
    reserved=INT,  # jobs that have a reservation,
    reserved_hosts_for=INT,  # how many of them have their hosts,
    reserving=(SHORT, 32),  # and the others
    # Counters that tell a cached answer from a stale one.
    changes=INT,
    refreshes=INT,
    ranked_at=INT,
    noted_at=INT,
    mark=INT,
    least_priority=INT,  # no job that has been placed has a lower one
    # A bit for each pool in which the room for funded, or unallocated, jobs may have changed.
    funded_stale=INT,
    unallocated_stale=INT,
    # Levels at this moment, in GPUs or jobs.
    available=INT,
    occupied=INT,
    occupied_unallocated=INT,
    demand=INT,
    present=INT,  # jobs that wait or run, and the sum over them of 1 / their expected run time
    present_per_second=REAL,
    funded_queued=INT,
    large_queued=(INT, 2),  # large jobs on one host, and large gangs
    queued_jobs=(INT, len(CLASSES)),
    queued_gpus=(INT, len(CLASSES)),
    # Sums over the measured time, in GPU-seconds or seconds.
    available_time=REAL,
    occupied_time=REAL,
    unallocated_time=REAL,
    demand_time=REAL,
    fragmented_time=REAL,
    startup_time=REAL,
    lost_time=REAL,
    paused_time=REAL,
    busy_time=REAL,
    unallocated_kept_time=REAL,
    work_done=REAL,
    gang_work_done=REAL,
    undone_time=REAL,  # the work left to the jobs that ended without finishing
    slowdown_correction=REAL,  # from expected to true run times, for the jobs that have ended
    large_jobs_queued_time=REAL,
    queued_by_cause=(REAL, len(SIZE_LIMITS) * len(CAUSES)),
    closed_shortfall=REAL,
    open_shortfall=REAL,
    longest_wait=INT,
    preemptions=INT,
    repairs=INT,
    visits=INT,
)

# A job is three cache lines. The first has all that the search for victims and holds reads.
JOB = _record(
    protected_until=INT,
    estimated_end=INT,
    start=INT,
    priority=INT,
    mark=INT,
    team=SHORT,
    group=SHORT,
    occupies=SHORT,  # GPUs
    width=SHORT,  # hosts
    pool=np.int8,
    job_class=np.int8,
    status=np.int8,
    hold_pool=np.int8,
    protected=FLAG,
    resumable=FLAG,
    pinned=FLAG,  # it has opted out of preemption
    stateless=FLAG,  # a replica, which has nothing to save
    # Waiting.
    estimate=REAL,  # of the work that is left; 0 when unknown
    protection=INT,  # 0 for an unallocated job
    queued_since=INT,
    held_at=INT,
    first_start=INT,
    next=SHORT,  # the queue of its group, oldest first
    previous=SHORT,
    gpus=SHORT,  # asked for, in whole GPUs
    host=SHORT,  # the first that it is on; each slot names the next
    submit=INT,
    # The rest.
    patience=INT,
    ended_at=INT,
    preemptions=SHORT,
    eviction_order=SHORT,  # its place in a baseline's list of victims; 0 is not on it
    worked=INT,  # seconds whose work was kept
    exact_gpus=REAL,
    # The truth, which no feature or view may read.
    work=REAL,
    end=INT,
    speed=REAL,  # of this stay
)

# What only some jobs have. The table is empty where none does.
TERMS = _record(
    interactive=FLAG,
    inference=FLAG,
    cpu_only=FLAG,
    doomed=FLAG,  # a job that it depends on ended without finishing
    asks=FLAG,  # for GPUs, by now
    fate=np.int8,  # how its stay ends if nobody stops it; afterwards, how it did end
    service=SHORT,
    unmet=SHORT,  # dependencies
    first_link=SHORT,  # its rows of `links`: the jobs that depend on it
    end_link=SHORT,
    begin=INT,
    until=INT,
    time_limit=INT,
    # On a time slice: its GPU, and its work up to the working second of the last change of speed.
    gpu=INT,
    paced_at=INT,
    done=REAL,
    saved=(REAL, 2),  # the work at the last two checkpoints before then, by their parity
    # The truth.
    busy=REAL,
    memory_used=REAL,
)

# What a job's duration is predicted from. Work is in seconds at speed 1.
PREDICTION = _record(
    history=SHORT,
    trust=np.float32,  # in its estimate, if that is a prediction, and otherwise 0
    stated=REAL,  # its own estimate of all its work; 0 when unknown
    done=REAL,  # the work that its stays have kept
)

# The last jobs that finished, of one user and size, in a ring.
REMEMBERED = 5
HISTORY = _record(count=INT, work=(REAL, REMEMBERED), stated=(REAL, REMEMBERED))

HOST = _record(
    free=SHORT,  # negative while its jobs have more GPUs than a resize has left it
    soft=SHORT,  # what would be free without the unallocated jobs, where those can be evicted
    exposed=SHORT,  # GPUs of funded jobs whose protection is over
    first_slot=SHORT,
    job_count=SHORT,
    gpus=SHORT,  # less those out of service, or that a live cluster has given to other work
    pool=np.int8,
    state=np.int8,
    held=FLAG,
    evicting=FLAG,  # whether its drain stops jobs, or waits for them
    withheld=SHORT,  # GPUs that are out of service, and that no job is still on
    free_cpus=INT,  # thousandths
    free_memory=INT,  # thousandths of a GB
    soft_cpus=INT,
    soft_memory=INT,
    # No holder has the first, or the last, of its jobs out of the way before these times.
    first_clear=INT,
    last_clear=INT,  # NONE until they are worked out again
    # Scratch for the plan being made.
    price=INT,
    mark=INT,  # the plan's, if it has marked a victim here
    # On a held host, what the holder will not need at its deadline.
    spare=INT,
    spare_cpus=INT,
    spare_memory=INT,
    repair_after=INT,
    repair_at=INT,
    state_since=INT,
    # Scratch for a baseline that plans ahead.
    reserved_from=INT,
    reserved_until=INT,
)

POOL = _record(
    first_host=INT,
    end_host=INT,
    gpus_per_host=INT,
    gpus=INT,
    speed=REAL,
    rack=INT,  # hosts in each; 0 where racks do not matter
    cross_rack_speed=REAL,
    time_slices=INT,
    price=REAL,
    occupied_time=REAL,
    wasted_time=REAL,
    down_time=REAL,
    withheld=INT,  # the sum over its hosts, unchanged since `withheld_since`
    withheld_since=INT,
    free=INT,
    unallocated=INT,
    holder=INT,
    deadline=INT,
    cleared=REAL,  # the fraction of the held GPUs that no funded job is on
    held_at=INT,
    version=INT,  # grows when the time at which a host can be cleared may have changed
    deadline_version=INT,
    changes=INT,  # grows when any plan may have changed
    funded_stale_at=INT,  # the last of the `refreshes` that found its bit set
    unallocated_stale_at=INT,
    reserved_from=INT,  # the earliest of its hosts'
    # Sums over its hosts, as of `summed_at` changes.
    summed_at=INT,
    exposed=INT,
    on_soft_hosts=INT,
    draining=INT,
)

BRANCH = _record(
    parent=INT,
    first_child=INT,
    end_child=INT,
    teams=INT,  # at or below it
    depth=INT,
    weight=REAL,
    share=REAL,
    capacity=INT,  # the GPUs of which it is a share
    cap=INT,
    placed=INT,  # GPUs of funded jobs at or below it, dispatched or running
    placed_unallocated=INT,
    # Usage in GPU-seconds is usage_base + usage_rate x now.
    usage_base=INT,
    usage_rate=INT,
    # Under a half-life: the GPUs being charged, and what is left of the charges so far.
    charged=INT,
    decayed=REAL,
    ratio=REAL,
    sorted_sibling=INT,  # read over a family's rows: its members, best rank first
    rank=INT,  # the number of teams ahead of it
    over=FLAG,
    is_team=FLAG,
    demand=INT,
    running=INT,
    week_owed=REAL,
    week_delivered=REAL,
    owed=REAL,
    delivered=REAL,
    settled=REAL,
)

# Waiting jobs that differ only in age, estimate and protection, and so fit in the same places.
GROUP = _record(
    team=INT,
    job_class=INT,
    head=INT,
    tail=INT,
    shortest=INT,
    least_protection=INT,  # these two are at most the least among its jobs
    least_limit=INT,
    length=INT,
    first_limit=SHORT,  # its rows of `limit_links`: the limits that count its jobs
    end_limit=SHORT,
    # A bit for each pool.
    pools=INT,  # where it can ever run
    fits=INT,  # if the hold were not there
    fits_beside_hold=INT,
    assessed_at=INT,  # those two are as of so many `refreshes`
    cause=np.int8,  # why it has no room, as worked out to last until `cause_until`
    cause_until=INT,
    constrained=FLAG,
    gang=FLAG,
    heaped=FLAG,  # its jobs are in a heap too, whose root is `shortest`
    size=REAL,
    top_speed=REAL,
    gpu_memory=REAL,  # as stated
    bundle=INT,  # its leaf
    active=SHORT,  # read over the first active_count rows: the groups with jobs, in no order
    place=SHORT,  # the row whose `active` it is
)

# Neighbouring groups of one family. `tables.bundles` describes them.
BUNDLE = _record(
    oldest=INT,  # of the waiting jobs; NEVER if there are none
    first=SHORT,  # group
    size=SHORT,  # groups
    parent=SHORT,
    sibling=SHORT,
    family=SHORT,
    active=SHORT,  # read over the first family_count rows: the roots with jobs, in order
    # Over its groups that have jobs: the job with the least of something, or that least.
    earliest=SHORT,  # `submit`, among their heads; one that was blocked is later than its number
    shortest=SHORT,
    queued_since=INT,  # among their heads
    least_protection=INT,
    least_limit=INT,
    cpus=INT,  # thousandths, on all hosts together
    memory=INT,
    pools=INT,  # a bit for each pool where any can run
    most_gpu_memory=REAL,
    has_inference=FLAG,
    # A bit for each pool: whether its least need has been tried there, and then whether that fits.
    assessed=INT,
    fits=INT,
    fits_beside_hold=INT,
    assessed_at=INT,  # those three are as of so many `refreshes`
)

# What a group's job takes in one pool, and what was last worked out about it there.
NEED = _record(
    hosts=INT,  # 0: it cannot run in this pool
    gpus=INT,  # on each host
    cpus=INT,
    memory=INT,
    speed=REAL,
    gpu_memory=REAL,  # that it would have
    barred=INT,  # where its row of hosts starts in `bars`; the first row bars none
    ready_version=INT,
    ready=INT,  # the deadline that a hold would have
    cleared=REAL,
)

# A search for room that failed, as of a pool's `changes`: who asked for what on each host, and how
# many `hosts` had it.
REFUSAL = _record(
    made_at=INT, team=INT, priority=INT, gpus=INT, cpus=INT, memory=INT, barred=INT, hosts=INT
)

# The summary of a placement.
PLAN = _record(
    key=INT,
    made_at=INT,
    price=INT,
    signature=INT,  # equal for plans with the same victims
    victims=INT,
    evicted_unallocated=INT,
    evicted_funded=INT,
    largest_victim=INT,
    victim_outranks=FLAG,
    victim_shortfall=REAL,
    victim_time_left=REAL,  # GPU time, of the funded ones
    lost=REAL,
    leftover=INT,
    soft_leftover=INT,
    busy_until=INT,  # when the funded jobs that stay on its first host should have ended
    breaks_soft_host=FLAG,
    on_held_host=FLAG,
    spans_racks=FLAG,
    neighbours=REAL,  # how busy the others on its time-sliced GPU keep it
)

# One of the scenario's limits, for one user or team if it counts them apart, and what is placed.
LIMIT = _record(max_gpus=INT, max_jobs=INT, gpus=INT, jobs=INT)

# What a baseline remembers of a branch, or has worked out about it.
NOTE = _record(used=REAL, level=INT, value=REAL, quota=INT, request=INT, order=INT, portion=REAL)

NODE = _record(child=SHORT, sibling=SHORT, before=SHORT)  # `before` is a sibling, or the parent
SLOT = _record(job=SHORT, next_host=SHORT)
# A binary heap of (key, owner), and `place` read by owner: the jobs, then the hosts.
TIMER = _record(key=INT, owner=SHORT, place=SHORT)
OUTAGE = _record(at=INT, kind=INT, host=INT, repair_after=INT, since=INT)
CHANGE = _record(at=INT, pool=INT, branch=INT, weight=REAL, share=REAL)
RESIZE = _record(at=INT, pool=INT, gpus=INT)
ENTRY = _record(time=INT, value=INT, kind=SHORT, job=SHORT, host=SHORT, pool=SHORT)
IN_LINE = _record(key=REAL, tie=REAL, job=INT, bundle=INT)
SORTABLE = _record(key=INT, tie=INT, item=INT)
CANDIDATE = _record(verb=INT, job=INT, pool=INT, victims=INT, turn=INT, fair_share=FLAG, fifo=FLAG)

TABLES = {
    "worlds": WORLD,
    "jobs": JOB,
    "terms": TERMS,
    "predictions": PREDICTION,
    "histories": HISTORY,
    "accrued": np.dtype(REAL),  # for each loss, the sum over the measured time of its rate
    "links": np.dtype(SHORT),
    "hosts": HOST,
    "pools": POOL,
    "branches": BRANCH,
    "ledgers": BRANCH,  # where budgets are per pool, a tree for each
    "notes": NOTE,
    "changes": CHANGE,
    "resizes": RESIZE,
    "limits": LIMIT,
    "limit_links": np.dtype(SHORT),
    "served": np.dtype(REAL),  # replica-seconds, by service and hour
    "sizes": np.dtype(INT),  # the jobs that have arrived, by their GPUs
    "groups": GROUP,
    "needs": NEED,
    "bundles": BUNDLE,
    "family_needs": NEED,  # its groups' hosts and GPUs in each pool, and their best speed
    "plans": PLAN,
    "refusals": REFUSAL,  # for each power of two of GPUs on a host, one for each pool
    "line": IN_LINE,
    "host_bits": np.dtype(INT),
    "priced_hosts": np.dtype(INT),
    "heap": NODE,
    "slots": SLOT,
    "timers": TIMER,
    "outages": OUTAGE,
    "log": ENTRY,
    "sortables": SORTABLE,
    "candidates": CANDIDATE,
    "bars": np.dtype(FLAG),
    "chosen_hosts": np.dtype(INT),
    "victims": np.dtype(INT),
}


def new_table(name: str, length: int, **columns: Any) -> np.ndarray:
    table = np.zeros(length, TABLES[name])
    for column, values in columns.items():
        table[column] = values
    return table
