"""What an operator asks beyond the queues: busy GPUs, repairs, killed jobs, services and money."""

import numpy as np

from gpuyard.metrics.cost import Measures
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records


def operations(run: Run) -> Measures:
    world = run.state.world
    unmet, serving = _services(run)
    available = float(world["available_time"])
    return {
        "busy": float(world["busy_time"] + serving) / available if available else None,
        "checkpoint_gpu_hours": float(world["paused_time"] / HOUR),
        "repairs": int(world["repairs"]),
        "repairs_by_person": int(world["visits"]),
        "unmet_demand": unmet,
        **_fates(run),
        **_money(run),
    }


def _services(run: Run) -> tuple[float | None, float]:
    """The fraction of demand that was not met, and the GPU-seconds that met the rest."""
    spec = run.scenario.spec
    if not (spec.services and spec.horizon):
        return None, 0
    demand = np.array([service.demand(spec.horizon) for service in spec.services])
    demand *= np.diff(np.clip(HOUR * np.arange(demand.shape[1] + 1), spec.warmup, spec.horizon))
    gpus = np.array([service.gpus for service in spec.services])
    met = gpus @ np.minimum(demand, run.state.served.reshape(demand.shape)).sum(axis=1)
    wanted = gpus @ demand.sum(axis=1)
    return float(1 - met / wanted) if wanted else None, met


def _fates(run: Run) -> Measures:
    """Of the jobs that ended after the warm-up, or for seats began after it."""
    terms, warmup = run.state.terms, run.scenario.spec.warmup
    jobs = run.state.jobs[: len(terms)]
    status, recent = jobs["status"], jobs["ended_at"] >= warmup
    failed, seated = (
        recent & (status == records.FAILED),
        ~terms["asks"] & (jobs["first_start"] >= warmup),
    )
    stopped = np.isin(status, (records.FAILED, records.PREEMPTED)) & ~np.isin(
        terms["fate"], (records.BY_MEMORY, records.BY_TIME_LIMIT)
    )
    kinds = {
        "out_of_memory": failed & (terms["fate"] == records.BY_MEMORY),
        "timed_out": failed & (terms["fate"] == records.BY_TIME_LIMIT),
        "dependency_failed": recent & (status == records.GAVE_UP) & terms["doomed"],
        "sessions_lost": recent & stopped & terms["interactive"],
        "sessions_on_cpu": seated,
    }
    return {name: int(rows.sum()) for name, rows in kinds.items()}


def _money(run: Run) -> Measures:
    world, pools, cluster = run.state.world, run.state.pools, run.scenario.spec.cluster
    whole = np.array([pool.gpus for pool in cluster]) * float(world["now"] - world["warmup"])
    times = {
        "idle_money": whole - pools["down_time"] - pools["occupied_time"],
        "lost_money": pools["wasted_time"],
    }
    priced = any(pool.price is not None for pool in cluster)
    return {k: float(pools["price"] @ time / HOUR) if priced else None for k, time in times.items()}
