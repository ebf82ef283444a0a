"""Works out every measure from the replayed stays, one stretch of constant levels at a time."""

import math
from collections import defaultdict

import numpy as np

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
    spells = {job.id: queue_spells(record, replay, job) for job in record.jobs.values()}
    expected = levels(record, replay, spells) | waits(record, replay, spells)
    expected |= completion(record, replay, spells)
    expected["illegal_share"] = record.metrics["illegal_share"]  # no file tells of those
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


def is_gang(job):
    return job.funded and min((hosts for hosts, _ in job.shapes.values()), default=0) > 1


def completion(record, replay, spells):
    """Every job's time in the cluster, and for one that was lost the work that it had left."""
    times, slowdowns = [], []
    for job in record.jobs.values():
        if (own := spells[job.id]) and not job.service and own[-1][1] >= record.warmup:
            time = own[-1][1] - max(own[0][0], record.warmup)
            if replay.ended.get(job.id, ["finished"])[0] != "finished":
                time += job.duration - sum(stay.work for stay in replay.stays_of[job.id])
            times.append(time)
            slowdowns.append(time / max(job.duration, 10))
    return {"loss_jct": sum(times) / HOUR, "loss_slowdown": sum(slowdowns)}


class Levels:
    """Named amounts that last from one time to another, and so are constant in each stretch."""

    def __init__(self):
        self.spans = defaultdict(list)

    def add(self, start, end, name, amount):
        self.spans[name].append((start, end, amount))

    def cut(self, more):
        """Into stretches, at every change and at the times in `more`."""
        self.spans = {name: np.array(spans, np.int64).T for name, spans in self.spans.items()}
        edges = [spans[:2].ravel() for spans in self.spans.values()]
        self.edges = np.unique(np.concatenate([np.array(more, np.int64), *edges]))
        return self.edges[:-1], self.edges[1:]

    def __getitem__(self, name):
        steps = np.zeros(len(self.edges))
        if name in self.spans:
            starts, ends, amounts = self.spans[name]
            np.add.at(steps, self.edges.searchsorted(starts), amounts)
            np.add.at(steps, self.edges.searchsorted(ends), -amounts)
        return steps.cumsum()[:-1]


def levels(record, replay, spells):
    """GPUs are in whole parts until the sums are made, so that a level returns to exactly 0."""

    def measured(start, end):
        return max(0, end - max(start, record.warmup))

    level, unit = Levels(), record.unit
    add = level.add
    add(0, record.end, "available", record.gpus * unit)
    for host, since, until in replay.downtime:
        add(since, until, "available", -record.pool_of[host].gpus_per_host * unit)
    for _, since, until, parts in replay.withheld:
        add(since, until, "available", -parts)
    startup = lost = work = gang_work = spare_kept = paused = 0
    for job in record.jobs.values():
        stays, kind = replay.stays_of[job.id], loss_class(job)
        if own := spells[job.id]:  # it asks from its first spell to the end of its last
            add(own[0][0], own[-1][1], "demand", asks := record.asks_for(job))
            add(own[0][0], own[-1][1], ("demand", job.team), asks * job.funded)
        for start, end in own if job.funded else ():
            add(start, end, kind, unit * (job.whole_gpus if kind == "large" else 1))
        for stay in stays:
            add(stay.start, stay.end, "occupied", stay.parts)
            add(stay.start, stay.end, ("running", job.team) if job.funded else "spare", stay.parts)
            working = min(stay.end, stay.progress.working)
            startup += stay.gpus * measured(stay.start, working)
            lost += stay.gpus * measured(working + stay.kept, stay.end)
            kept = stay.gpus * measured(working, working + stay.kept)
            pausing = 1 - stay.worked / stay.kept if stay.kept else 0
            paused += kept * pausing
            spare_kept += kept * (1 - pausing) * (not job.funded)
            if job.funded and stay.kept:
                done = job.gpus * stay.work * measured(working, working + stay.kept) / stay.kept
                work, gang_work = work + done, gang_work + done * is_gang(job)

    budgets = record.budgets
    changed = [time for time in budgets.times if time < record.end]
    starts, ends = level.cut([*changed, *range(record.warmup, record.end, WEEK)])
    spans = np.maximum(0, ends - np.maximum(starts, record.warmup)) / unit
    names = ("available", "occupied", "spare", "demand", "debug", "small", "large")
    known = {name: level[name] for name in names}
    total = {name: float((known[name] * spans).sum()) for name in names}
    waiting = known["debug"] + known["small"] + known["large"] > 0
    total["fragmented"] = float(((known["available"] - known["occupied"]) * spans)[waiting].sum())
    weeks = np.maximum(0, starts - record.warmup) // WEEK
    stages = np.searchsorted(budgets.times, starts, side="right")
    due, got = {}, {}
    for team in budgets.paths:
        shares = [float(budgets.share(team, None, n)) for n in range(len(budgets.times) + 1)]
        claim = np.minimum(level["demand", team], np.array(shares)[stages] * known["available"])
        owed = np.bincount(weeks, claim * spans)
        delivered = np.bincount(weeks, level["running", team] * spans)
        due[team], got[team] = float(owed.sum()), float(np.minimum(owed, delivered).sum())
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
        "gang_work_done": gang_work / HOUR if any(map(is_gang, record.jobs.values())) else None,
        "fragmentation": ratio(total["fragmented"], available),
        "preemptions": sum(stay.end >= record.warmup for stay in evictions),
        "available_gpu_hours": available / HOUR,
        "lost_gpu_hours": lost / HOUR,
        "loss_owed": (sum(due.values()) - sum(got.values())) / HOUR,
        "loss_waste": (available - occupied + startup + lost) / HOUR,
        **{f"loss_{name}_queue": total[name] / HOUR for name in ("debug", "small", "large")},
    }


def waits(record, replay, spells):
    asked = {job: own[0][0] for job, own in spells.items() if own}
    jobs = [record.jobs[job] for job, since in asked.items() if since >= record.warmup]
    funded = [job for job in jobs if job.funded]

    def of(chosen):
        return [spells[job.id][0][1] - asked[job.id] for job in chosen]

    largest = max(pool.hosts * pool.gpus_per_host for pool in record.pools)

    def is_large_gang(job):
        return is_gang(job) and job.gpus >= largest / 8

    kinds = {"": funded, "_unallocated": [job for job in jobs if not job.funded]}
    for name in ("1", "2_7", "8", "9_up", "9_16", "17_32", "33_64", "65_128", "129_up"):
        low, high = (float(name.split("_")[end].replace("up", "inf")) for end in (0, -1))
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
        "makespan": max(record.outcomes[job.id].finish or 0 for job in jobs)
        - min(asked[job.id] for job in jobs)
        if finished and all(job.id in replay.ended for job in jobs)
        else None,
        "mean_jct": mean([time for time, _ in finished]),
        "bounded_slowdown": mean([max(1, time / max(ran, 10)) for time, ran in finished]),
    }
