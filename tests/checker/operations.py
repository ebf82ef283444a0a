"""Works out busy time, repairs, killed jobs, unmet demand and money from the replayed stays."""

import math

HOUR = 3600


def operations(record, replay, available):
    def measured(start, end):
        return max(0, end - max(start, record.warmup))

    priced = any(pool.price is not None for pool in record.pools)
    idle = sum((p.price or 0) * p.gpus_per_host for p in record.pool_of.values())
    idle *= measured(0, record.end)
    for host, since, until in replay.downtime:
        pool = record.pool_of[host]
        idle -= (pool.price or 0) * pool.gpus_per_host * measured(since, until)
    for host, since, until, parts in replay.withheld:
        idle -= (record.pool_of[host].price or 0) * parts / record.unit * measured(since, until)
    busy = lost = 0
    for stay in replay.stays:
        job, working = stay.job, min(stay.end, stay.progress.working)
        whole, kept = measured(stay.start, stay.end), measured(working, working + stay.kept)
        idle -= (stay.pool.price or 0) * stay.gpus * whole
        lost += (stay.pool.price or 0) * stay.gpus * (whole - kept)
        computing = measured(working, stay.end) - (
            stay.kept and kept * (1 - stay.worked / stay.kept)
        )
        if not job.service:
            busy += min(job.gpus, stay.gpus) * (1 if job.busy is None else job.busy) * computing
    wanted, met = demand_met(record, replay)
    return {
        "busy": (busy + met) / available if available else None,
        "unmet_demand": 1 - met / wanted if wanted else None,
        "idle_money": idle / HOUR if priced else None,
        "lost_money": lost / HOUR if priced else None,
        "repairs": sum(since >= record.warmup for _, since, _ in replay.downtime),
        "repairs_by_person": sum(time >= record.warmup for time in replay.visits),
        **fates(record, replay),
    }


def demand_met(record, replay):
    wanted = met = 0
    for service in record.services:
        ready = [
            (s.progress.working, s.end) for s in replay.stays if s.job.service == service["name"]
        ]
        for hour in range(record.warmup // HOUR, math.ceil(record.end / HOUR)):
            first, end = max(hour * HOUR, record.warmup), min((hour + 1) * HOUR, record.end)
            height = math.cos((hour + 0.5 - service["peak_hour"]) * math.pi / 24) ** 2
            demand = service["peak_replicas"] * (height + service["trough"] * (1 - height))
            served = sum(max(0, min(b, end) - max(a, first)) for a, b in ready)
            wanted += service["gpus"] * demand * (end - first)
            met += service["gpus"] * min(served, demand * (end - first))
    return wanted, met


def fates(record, replay):
    recent = {job: status for job, (status, time) in replay.ended.items() if time >= record.warmup}
    last = {job: "time_limit" for job in replay.seated if recent.get(job) == "failed"}
    last |= {stay.job.id: stay.ended_by for stay in replay.stays}
    lost = [(job, last[job]) for job, status in recent.items() if status in ("failed", "preempted")]
    return {
        "out_of_memory": sum(ending == "out_of_memory" for _, ending in lost),
        "timed_out": sum(ending == "time_limit" for _, ending in lost),
        "dependency_failed": len(replay.doomed & recent.keys()),
        "sessions_lost": sum(
            record.jobs[job].kind == "interactive" and ending in ("evicted", "drained", "failed")
            for job, ending in lost
        ),
        "sessions_on_cpu": sum(record.jobs[job].submit >= record.warmup for job in replay.seated),
    }
