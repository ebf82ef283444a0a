"""Works out every measure from the replayed stays, one stretch of constant levels at a time."""

import itertools
import math
from collections import defaultdict

from tests.checker.operations import operations

HOUR, WEEK = 3600, 604800


def percentile(values, percent):
    if not values:
        return None
    values, place = sorted(values), (len(values) - 1) * percent / 100
    low, high = values[math.floor(place)], values[math.ceil(place)]
    return low + (high - low) * (place % 1)


def ratio(part, whole):
    return part / whole if whole else None


def mean(values):
    return ratio(sum(values), len(values))


def check_measures(record, replay):
    expected = levels(record, replay) | waits(record, replay)
    expected |= operations(record, replay, expected["available_gpu_hours"] * HOUR)
    assert expected.keys() == record.metrics.keys(), expected.keys() ^ record.metrics.keys()
    for key, value in expected.items():
        found = record.metrics[key]
        assert (value is None) == (found is None), (key, value, found)
        assert value is None or math.isclose(value, found, rel_tol=1e-6, abs_tol=1e-6), (
            f"{key} is {found}, and should be {value}"
        )


def queue_spells(record, replay, job):
    """The (from, to) of each of a job's stays in the queue."""
    status, ended = replay.ended.get(job.id, (None, record.end))
    stays = replay.stays_of[job.id]
    unblocked = replay.eligible(job) < record.end + (not record.horizon)
    if status == "rejected" or job.id in replay.seated or not unblocked:
        return []
    edges = [
        replay.eligible(job),
        *(time for stay in stays for time in (stay.start, stay.end)),
        ended,
    ]
    return list(zip(edges[::2], edges[1::2], strict=True))


def loss_class(job):
    return "debug" if job.kind == "debug" else "small" if job.gpus < 8 else "large"


def levels(record, replay):
    def measured(start, end):
        return max(0, end - max(start, record.warmup))

    changes = defaultdict(list)

    def add(start, end, level, amount):
        changes[start].append((level, amount))
        changes[end].append((level, -amount))

    add(0, record.end, "available", record.gpus)
    for host, since, until in replay.downtime:
        add(since, until, "available", -record.pool_of[host].gpus_per_host)
    for _, since, until, gpus in replay.withheld():
        add(since, until, "available", -gpus)
    startup = lost = work = spare_kept = paused = 0
    for job in record.jobs.values():
        spells, stays = queue_spells(record, replay, job), replay.stays_of[job.id]
        asks = record.asks_for(job)
        for start, end in [*spells, *((stay.start, stay.end) for stay in stays)]:
            add(start, end, "demand", asks)
            add(start, end, ("demand", job.team), asks * job.funded)
        for start, end in spells if job.funded else ():
            add(start, end, loss_class(job), job.whole_gpus if loss_class(job) == "large" else 1)
        for stay in stays:
            add(stay.start, stay.end, "occupied", stay.gpus)
            add(stay.start, stay.end, ("running", job.team) if job.funded else "spare", stay.gpus)
            working = min(stay.end, stay.start + record.rules.startup)
            startup += stay.gpus * measured(stay.start, working)
            lost += stay.gpus * measured(working + stay.kept, stay.end)
            kept = stay.gpus * measured(working, working + stay.kept)
            pausing = 1 - stay.worked / stay.kept if stay.kept else 0
            paused += kept * pausing
            spare_kept += kept * (1 - pausing) * (not job.funded)
            if job.funded and stay.kept:
                work += job.gpus * stay.work * measured(working, working + stay.kept) / stay.kept

    level, total = defaultdict(int), defaultdict(int)
    owed, delivered = defaultdict(float), defaultdict(float)
    budgets = record.budgets
    changed = (change["at"] for change in budgets.changes if change["at"] < record.end)
    for start, end in itertools.pairwise(
        sorted({*changes, *changed, *range(record.warmup, record.end, WEEK)})
    ):
        for name, amount in changes[start]:
            level[name] += amount
        if not (span := measured(start, end)):
            continue
        for name in ("available", "occupied", "spare", "demand", "debug", "small", "large"):
            total[name] += level[name] * span
        if level["debug"] or level["small"] or level["large"]:
            total["fragmented"] += (level["available"] - level["occupied"]) * span
        for team in budgets.paths:
            share = float(budgets.share(team, None, budgets.stage(start)))
            week = team, (start - record.warmup) // WEEK
            owed[week] += min(level["demand", team], share * level["available"]) * span
            delivered[week] += level["running", team] * span

    due, got = defaultdict(float), defaultdict(float)
    for (team, week), amount in owed.items():
        due[team] += amount
        got[team] += min(amount, delivered[team, week])
    ratios = [got[team] / due[team] for team in due if due[team]]
    available, occupied = total["available"], total["occupied"]
    evictions = [stay for stay in replay.stays if stay.ended_by == "evicted"]
    return {
        "owed_delivered": ratio(sum(got.values()), sum(due.values())),
        "teams_at_95": mean([value >= 0.95 - 1e-9 for value in ratios]),
        "worst_team": min(ratios, default=None),
        "demand_ratio": ratio(total["demand"], available),
        "occupancy": ratio(occupied, available),
        "unallocated_share": ratio(total["spare"], occupied),
        "goodput": ratio(occupied - startup - lost - paused, available),
        "checkpoint_gpu_hours": paused / HOUR,
        "unallocated_goodput": ratio(spare_kept, available),
        "work_done": work / HOUR,
        "fragmentation": ratio(total["fragmented"], available),
        "preemptions": sum(stay.end >= record.warmup for stay in evictions),
        "available_gpu_hours": available / HOUR,
        "lost_gpu_hours": lost / HOUR,
        "loss_owed": (sum(due.values()) - sum(got.values())) / HOUR,
        "loss_waste": (available - occupied + startup + lost) / HOUR,
        **{f"loss_{name}_queue": total[name] / HOUR for name in ("debug", "small", "large")},
    }


def waits(record, replay):
    spells = {job.id: queue_spells(record, replay, job) for job in record.jobs.values()}
    asked = {job: own[0][0] for job, own in spells.items() if own}
    jobs = [record.jobs[job] for job, since in asked.items() if since >= record.warmup]
    funded = [job for job in jobs if job.funded]

    def of(chosen):
        return [spells[job.id][0][1] - asked[job.id] for job in chosen]

    def is_large_gang(job):
        widths = [shape[0] for pool in record.pools if (shape := record.shape(job, pool))]
        largest = max(pool.hosts * pool.gpus_per_host for pool in record.pools)
        return min(widths) > 1 and job.gpus >= largest / 8

    kinds = {"": funded, "_unallocated": [job for job in jobs if not job.funded]}
    for name, low, high in (("1", 1, 1), ("2_7", 2, 7), ("8", 8, 8), ("9_up", 9, math.inf)):
        kinds[f"_gpus_{name}"] = [job for job in funded if low <= job.whole_gpus <= high]
    for priority in {job.priority for job in funded}:
        kinds[f"_priority_{int(priority)}"] = [job for job in funded if job.priority == priority]
    longest = max(
        (
            end - max(start, record.warmup)
            for job in record.jobs.values()
            for start, end in (spells[job.id] if job.funded else ())
        ),
        default=0,
    )
    finished = [
        (
            record.outcomes[job.id].finish - asked[job.id],
            sum(s.worked for s in replay.stays_of[job.id]),
        )
        for job in jobs
        if record.outcomes[job.id].status == "finished"
    ]
    return {
        **{f"wait_p{p}{k}": percentile(of(some), p) for k, some in kinds.items() for p in (50, 90)},
        **{
            f"gave_up_share{kind}": mean([record.outcomes[j.id].status == "gave_up" for j in some])
            for kind, some in kinds.items()
            if "priority" not in kind
        },
        "debug_wait_p90": percentile(of(job for job in funded if job.kind == "debug"), 90),
        "large_wait_p90": percentile(of(filter(is_large_gang, funded)), 90),
        "wait_mean": mean(of(funded)),
        "wait_max": max(longest, 0) if funded or longest > 0 else None,
        "rejected": sum(status == "rejected" for status, _ in replay.ended.values()),
        "gave_up": sum(record.outcomes[job.id].status == "gave_up" for job in funded),
        "stopped_for_good": sum(
            record.outcomes[j.id].status in ("preempted", "failed") for j in jobs
        ),
        "mean_jct": mean([time for time, _ in finished]),
        "bounded_slowdown": mean([max(1, time / max(ran, 10)) for time, ran in finished]),
    }
