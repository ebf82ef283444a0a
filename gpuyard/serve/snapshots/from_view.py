"""A snapshot of a simulation, from which `decide` makes the decisions that the simulator would."""

from collections import defaultdict
from typing import Any

import numpy as np

from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.serve.snapshots.history import history_of
from gpuyard.serve.snapshots.schema import FORMAT
from gpuyard.sim.build.shapes import REQUEST
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NONE

COPIED = (
    "id",
    "submit",
    "team",
    "user",
    "min_runtime",
    "priority",
    "resumable",
    "kind",
    "workload",
    "queue",
    "qos",
    "time_limit",
    *REQUEST,
)


def take_snapshot(view: View) -> dict[str, Any]:
    """What a real scheduler would know at this decision, ready for JSON."""
    view._require_current("become a snapshot")
    run, world = view._run, view._state.world
    spec, hosts, teams, live = run.scenario.spec, view.hosts, view.teams, view.jobs
    _refuse_what_it_cannot_hold(run)
    names, on = spec.host_names, defaultdict(list)
    for j, h, _ in view.placements.tolist():
        on[j].append(names[h])
    jobs, ahead = [], np.zeros(len(teams), np.int64)
    rows = view._state.jobs[live.job]
    for job, row, seen in zip(
        run.jobs.select(COPIED)[live.job].to_dicts(), rows, live, strict=True
    ):
        own = view._state.predictions[seen.job]
        stated = max(0, own["stated"] - own["done"]) if own["trust"] else row["estimate"]
        job |= {
            "estimate": float(stated) or None,
            "work_done": float(own["done"]) or None,
            "queued_since": int(row["queued_since"]),
            "has_run": bool(row["first_start"] != NONE),
            "evictable": None if job["resumable"] and not row["pinned"] else not row["pinned"],
            "held_at": view.now if row["held_at"] == view.now else None,
        }
        if seen.job in on:
            job |= {"on": on[seen.job], "start": int(row["start"])}
            protected = row["protected_until"] - max(view.now, row["start"])
            ahead[seen.team] += row["protected"] * protected * row["occupies"]
        jobs.append({key: value for key, value in job.items() if value is not None})
    described = [
        pool.model_dump(mode="json", exclude={"name", "hosts", "gpus_per_host"}, exclude_none=True)
        | {"pool": pool.name, "gpus": pool.gpus_per_host}
        for pool in spec.cluster
    ]
    return {
        "format": FORMAT,
        "now": view.now,
        "week_end": int(world["week_end"]),
        "may_wait": view.can_wait,
        **spec.model_dump(mode="json", include={"rules", "budgets", "limits", "speeds"}),
        "usage": {
            str(team["name"]): {
                "used": int(team.usage - charged_ahead),
                "week_owed": float(team.week_owed),
                "week_delivered": float(team.week_delivered),
            }
            for team, charged_ahead in zip(teams, ahead, strict=True)
        },
        "hosts": [
            {"name": name, "state": str(host.state), **described[host.pool]}
            for name, host in zip(names, hosts, strict=True)
        ],
        "jobs": jobs,
        "history": history_of(run, live.job),
        "holds": [
            {
                "job": run.jobs["id"][holder],
                "hosts": hosts.name[hosts.held & (hosts.pool == p)].tolist(),
            }
            for p, holder in enumerate(view.pools.holder.tolist())
            if holder != NONE
        ],
    }


def _refuse_what_it_cannot_hold(run: Run) -> None:
    spec, jobs = run.scenario.spec, run.jobs
    used = {
        "shared GPUs": any(pool.is_shared for pool in spec.cluster),
        "budgets that change, or are per pool": spec.budget_changes or len(run.state.ledgers),
        "dependencies, begin or end times": any(
            jobs[k].count() for k in ("after", "begin", "until")
        ),
    }
    for name in (name for name, is_used in used.items() if is_used):
        raise InputError(f"{run.scenario.name}: a snapshot cannot describe {name}")
