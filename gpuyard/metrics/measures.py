"""Every measure of one finished run. docs/metrics.md defines them."""

import itertools
from collections.abc import Sequence

import numpy as np

from gpuyard.errors import InputError
from gpuyard.metrics.cost import Measures, Outcome
from gpuyard.metrics.operations import operations
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.accounting.losses import DECLARED, LOSSES, Size
from gpuyard.sim.accounting.totals import SLOWDOWN_BOUND_S
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records

# The classes of size, by the ending of their keys: `1`, `2_7`, and so on to `129_up`.
SIZES = {
    f"{low}" if low == high else f"{low}_{'up' if high == records.NEVER else high}": (low, high)
    for below, high in itertools.pairwise((0, *records.SIZE_LIMITS))
    for low in [below + 1]
}
HARMS = ("stopped_for_good", "rejected", "gave_up")  # the ways in which a job never finishes
HIGHER_IS_BETTER = {
    *("owed_delivered", "teams_at_95", "worst_team", "occupancy", "busy", "goodput"),
    *("unallocated_goodput", "work_done", "gang_work_done", "available_gpu_hours"),
}
PERCENTS, MAX_PRIORITIES = (50, 90), 20


def outcome_of(run: Run) -> Outcome:
    world, jobs = run.state.world, run.state.jobs
    gone = (jobs["ended_at"] != records.NONE) & (jobs["ended_at"] < world["warmup"])
    present = ~gone & _asked(run)
    # Where every host is down throughout, there is still a waste to compare: none.
    gpu_hours = max(world["available_time"], 1) / HOUR
    size = Size(gpu_hours, np.bincount(jobs["job_class"][present], minlength=4))
    floors = [loss.floor(size) for loss in DECLARED.values()]
    teams = {
        branch.name: (row["owed"] / HOUR, row["settled"] / HOUR, row["delivered"] / HOUR)
        for branch, row in zip(run.scenario.branches, run.state.branches, strict=True)
        if branch.is_team
    }
    return Outcome(run.seed, measure(run), run.losses(), np.array(floors), teams)


def measure(run: Run) -> Measures:
    world = run.state.world
    if 0 < world["warmup"] >= world["now"]:
        raise InputError(
            f"{run.scenario.name}: warmup: the last job ends at {world['now']} s, "
            f"so a warm-up of {world['warmup']} s leaves nothing to measure"
        )
    losses = zip(LOSSES, run.losses().tolist(), strict=True)
    measures = _budgets(run) | _gpu_time(run) | _jobs(run) | operations(run)
    measures["illegal_share"] = float(world["illegal_actions"] / max(1, world["decisions"]))
    return measures | {f"loss_{k}": v for k, v in losses}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _percentiles(values: np.ndarray) -> Sequence[float | None]:
    """Those of PERCENTS, as NumPy's `percentile` gives them, in a tenth of its time."""
    if not len(values):
        return [None] * len(PERCENTS)
    ordered, places = np.sort(values), (len(values) - 1) * (np.array(PERCENTS) / 100)
    return np.interp(places, np.arange(len(values)), ordered).tolist()


def _budgets(run: Run) -> Measures:
    teams = run.state.branches[run.state.branches["owed"] > 0]
    ratios = teams["settled"] / teams["owed"]
    return {
        "owed_delivered": _ratio(teams["settled"].sum(), teams["owed"].sum()),
        "teams_at_95": _mean(ratios >= 0.95 - 1e-12),
        "worst_team": float(ratios.min()) if len(ratios) else None,
    }


def _gpu_time(run: Run) -> Measures:
    world = run.state.world
    available, occupied = world["available_time"], world["occupied_time"]
    unproductive = world["startup_time"] + world["lost_time"] + world["paused_time"]
    return {
        "demand_ratio": _ratio(world["demand_time"], available),
        "occupancy": _ratio(occupied, available),
        "unallocated_share": _ratio(world["unallocated_time"], occupied),
        "goodput": _ratio(occupied - unproductive, available),
        "unallocated_goodput": _ratio(world["unallocated_kept_time"], available),
        "work_done": float(world["work_done"] / HOUR),
        "fragmentation": _ratio(world["fragmented_time"], available),
        "preemptions": int(world["preemptions"]),
        "available_gpu_hours": float(available / HOUR),
        "lost_gpu_hours": float(world["lost_time"] / HOUR),
    }


def _asked(run: Run) -> np.ndarray:
    """For each job, whether it has asked for GPUs: it was not rejected, blocked or seated."""
    state = run.state
    return state.terms["asks"] if len(state.terms) else state.jobs["status"] != records.REJECTED


def waits_of(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """For each job: whether it is measured, and its wait."""
    world, jobs = run.state.world, run.state.jobs
    submit, ended, first_start = (jobs[key].copy() for key in ("submit", "ended_at", "first_start"))
    given_up_or_end = np.where(ended == records.NONE, world["now"], ended)
    waits = np.where(first_start == records.NONE, given_up_or_end, first_start) - submit
    return (submit >= world["warmup"]) & _asked(run), waits


def hours_by_cause(run: Run) -> np.ndarray:
    """Sizes x causes, for a run that has counted them."""
    return run.state.world["queued_by_cause"].reshape(len(SIZES), -1) / HOUR


def _jobs(run: Run) -> Measures:
    world, jobs = run.state.world, run.state.jobs
    submit, ended, gpus = (
        jobs["submit"].copy(),
        jobs["ended_at"].copy(),
        np.ceil(jobs["exact_gpus"]),
    )
    job_class, (counted, waits) = jobs["job_class"].copy(), waits_of(run)
    funded = counted & (job_class != records.UNALLOCATED)
    stopped = np.isin(jobs["status"], (records.PREEMPTED, records.FAILED))
    largest = max(pool.gpus for pool in run.scenario.spec.cluster)
    gangs = run.state.groups["gang"][jobs["group"]] & (job_class != records.UNALLOCATED)
    large = gangs & (8 * gpus >= largest)
    finished = counted & (jobs["status"] == records.FINISHED)
    completion = (ended - submit)[finished]
    slowdown = completion / np.maximum(jobs["worked"][finished], SLOWDOWN_BOUND_S)

    kinds = {"": funded, "_unallocated": counted & ~funded}
    for name, (low, high) in (SIZES | {"9_up": (9, records.NEVER)}).items():
        kinds[f"_gpus_{name}"] = funded & (gpus >= low) & (gpus <= high)
    gave_up = jobs["status"] == records.GAVE_UP
    cut_short = {f"gave_up_share{kind}": _mean(gave_up[rows]) for kind, rows in kinds.items()}
    priority = jobs["priority"].copy()
    if len(levels := np.unique(priority[funded])) <= MAX_PRIORITIES:
        kinds |= {f"_priority_{level}": funded & (priority == level) for level in levels}
    is_over = finished.any() and (ended[counted] != records.NONE).all()
    waited = funded.any() or world["longest_wait"] > 0
    return {
        "debug_wait_p90": _percentiles(waits[counted & (job_class == records.DEBUG)])[-1],
        **{
            f"wait_p{percent}{kind}": wait
            for kind, rows in kinds.items()
            for percent, wait in zip(PERCENTS, _percentiles(waits[rows]), strict=True)
        },
        "wait_mean": _mean(waits[funded]),
        "wait_max": int(world["longest_wait"]) if waited else None,
        "large_wait_p90": _percentiles(waits[counted & large])[-1],
        "gang_work_done": float(world["gang_work_done"] / HOUR) if gangs.any() else None,
        "rejected": int((jobs["status"] == records.REJECTED).sum()),
        "stopped_for_good": int((counted & stopped).sum()),
        "gave_up": int((funded & gave_up).sum()),
        **cut_short,
        "mean_jct": _mean(completion),
        "bounded_slowdown": _mean(np.maximum(1, slowdown)),
        "makespan": int(ended[finished].max() - submit[counted].min()) if is_over else None,
    }
