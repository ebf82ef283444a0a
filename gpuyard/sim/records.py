"""The engine's tables, field by field. Times are whole seconds, and -1 is "none"."""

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
)
FUTURE, WAITING, DISPATCHED, RUNNING, FINISHED, PREEMPTED, FAILED, GAVE_UP, REJECTED = range(len(STATUSES))

HOST_STATES = ("up", "draining", "down")
UP, DRAINING, DOWN = range(len(HOST_STATES))

ENDINGS = ("finished", "evicted", "drained", "failed", "horizon")
BY_FINISH, BY_EVICTION, BY_DRAIN, BY_FAILURE, BY_HORIZON = range(len(ENDINGS))

# Every job is in one class. The first three each have their own loss.
CLASSES = ("debug", "small", "large", "unallocated")
DEBUG, SMALL, LARGE, UNALLOCATED = range(len(CLASSES))
LARGE_GPUS = 8

LOSSES = ("owed", "waste", "debug_queue", "small_queue", "large_queue")

VERBS = ("wait", "start", "take_over", "hold")
WAIT, START, TAKE_OVER, HOLD = range(len(VERBS))

VICTIM_RULES = ("rank", "lost_work")
BY_RANK, BY_LOST_WORK = range(len(VICTIM_RULES))

ENTRIES = ("dispatch", "begin", "stop", "evict", "hold", "release", "fail", "drain", "down", "repair")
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
) = range(len(ENTRIES))


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


INT, REAL, FLAG = np.int64, np.float64, np.bool_

WORLD = _record(
    # The scenario.
    window=INT,
    tick=INT,
    dispatch_delay=INT,
    eviction_delay=INT,
    startup=INT,
    checkpoint_every=INT,
    warmup=INT,
    horizon=INT,
    gpus=INT,
    teams=INT,
    top_speed=REAL,
    log_margin=INT,  # the most that one move, and the time up to the next, can add to the log
    preemption=FLAG,
    evict_any=FLAG,
    # The clock, and how much of each table is in use.
    done=FLAG,
    now=INT,
    week_end=INT,
    arrived=INT,
    ended=INT,
    outages_past=INT,
    timer_count=INT,
    active_count=INT,
    log_count=INT,
    log_expired=INT,  # the entries before this one have left the usage window
    offer_count=INT,
    victim_count=INT,
    decisions=INT,
    can_wait=FLAG,
    fair_share_waits=FLAG,
    # Counters that tell a cached answer from a stale one.
    changes=INT,
    ranked_at=INT,
    mark=INT,
    # Levels at this moment, in GPUs or jobs.
    available=INT,
    occupied=INT,
    occupied_unallocated=INT,
    demand=INT,
    funded_queued=INT,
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
    work_done=REAL,
    queued_time=(REAL, 3),
    closed_shortfall=REAL,
    open_shortfall=REAL,
    longest_wait=INT,
    preemptions=INT,
)

JOB = _record(
    group=INT,
    team=INT,
    priority=INT,
    job_class=INT,
    status=INT,
    gpus=INT,  # asked for, in whole GPUs
    submit=INT,
    queued_since=INT,
    protection=INT,  # 0 for an unallocated job
    estimate=REAL,  # of the work that is left; 0 when unknown
    next=INT,  # the queue of its group, oldest first
    previous=INT,
    hold_pool=INT,
    held_at=INT,
    mark=INT,
    # Its stay.
    pool=INT,
    host=INT,  # the first; each slot names the next
    width=INT,  # hosts
    occupies=INT,  # GPUs
    start=INT,
    protected_until=INT,
    estimated_end=INT,
    protected=FLAG,
    resumable=FLAG,
    patience=INT,
    # Its history.
    first_start=INT,
    ended_at=INT,
    preemptions=INT,
    worked=INT,  # seconds whose work was kept
    exact_gpus=REAL,
    # The truth, which no feature or view may read.
    work=REAL,
    end=INT,
)

HOST = _record(
    state=INT,
    free=INT,
    free_cpus=INT,  # thousandths
    free_memory=INT,  # thousandths of a GB
    # What would be free without the unallocated jobs, where those can be evicted.
    soft=INT,
    soft_cpus=INT,
    soft_memory=INT,
    exposed=INT,  # GPUs of funded jobs whose protection is over
    first_slot=INT,
    job_count=INT,
    held=FLAG,
    # On a held host, what the holder will not need at its deadline.
    spare=INT,
    spare_cpus=INT,
    spare_memory=INT,
    price=INT,  # scratch for the plan being made
    pool=INT,
    repair_after=INT,
    repair_at=INT,
)

POOL = _record(
    first_host=INT,
    end_host=INT,
    gpus_per_host=INT,
    gpus=INT,
    speed=REAL,
    free=INT,
    unallocated=INT,
    holder=INT,
    deadline=INT,
    held_at=INT,
    version=INT,  # grows when the room for funded jobs may have changed
    moves=INT,  # grows with every start and stop
    deadline_version=INT,
)

BRANCH = _record(
    parent=INT,
    first_child=INT,
    end_child=INT,
    teams=INT,  # at or below it
    depth=INT,
    weight=REAL,
    share=REAL,
    # Usage in GPU-seconds is usage_base + usage_rate x now.
    usage_base=INT,
    usage_rate=INT,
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
    length=INT,
    runnable=FLAG,
    constrained=FLAG,
    gang=FLAG,
    size=REAL,
    active=INT,  # read over the first active_count rows: the groups with jobs, in order
)

# What a group's job takes in one pool, and what was last worked out about it there.
NEED = _record(
    hosts=INT,  # 0: it cannot run in this pool
    gpus=INT,  # on each host
    cpus=INT,
    memory=INT,
    fit_version=INT,
    fits=FLAG,  # if the hold were not there
    fits_beside_hold=FLAG,
    ready_version=INT,
    ready=INT,  # the deadline that a hold would have
)

# The summary of a placement.
PLAN = _record(
    key=INT,
    price=INT,
    signature=INT,  # equal for plans with the same victims
    victims=INT,
    evicted_unallocated=INT,
    evicted_funded=INT,
    largest_victim=INT,
    victim_outranks=FLAG,
    victim_shortfall=REAL,
    lost=REAL,
    leftover=INT,
    soft_leftover=INT,
    breaks_host=FLAG,
    breaks_soft_host=FLAG,
    on_held_host=FLAG,
)

SLOT = _record(job=INT, next_host=INT)
# A binary heap of (key, owner), and `place` read by owner: the jobs, then the hosts.
TIMER = _record(key=INT, owner=INT, place=INT)
OUTAGE = _record(at=INT, host=INT, repair_after=INT, drain=FLAG)
ENTRY = _record(time=INT, value=INT, kind=np.int32, job=np.int32, host=np.int32)
SORTABLE = _record(key=INT, tie=INT, item=INT)
OFFER = _record(verb=INT, job=INT, pool=INT, victims=INT, turn=INT, fair_share=FLAG, fifo=FLAG)

TABLES = {
    "worlds": WORLD,
    "jobs": JOB,
    "hosts": HOST,
    "pools": POOL,
    "branches": BRANCH,
    "groups": GROUP,
    "needs": NEED,
    "plans": PLAN,
    "slots": SLOT,
    "timers": TIMER,
    "outages": OUTAGE,
    "log": ENTRY,
    "sortables": SORTABLE,
    "offers": OFFER,
    "chosen_hosts": np.dtype(INT),
    "victims": np.dtype(INT),
}
