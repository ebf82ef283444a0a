"""The words for measures and inputs: what each means, and how its value is shown."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gpuyard.eval.results import Figures
from gpuyard.metrics.measures import SIZES
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import is_per_pool
from gpuyard.scenarios.durations import HOUR, MINUTE, spoken
from gpuyard.sim.accounting.losses import DECLARED


class Term(NamedTuple):
    label: str
    show: Callable[[float], str]
    meaning: str
    ai2: str = ""


percent = "{:.1%}".format


def count(value: float) -> str:
    """A mean of counts may be a small fraction, which must not read as 0."""
    return f"{round(value, 2):.2g}" if abs(value) < 10 else f"{value:,.0f}"


def ratio(value: float) -> str:
    return f"{value:,.{2 if value < 100 else 0}f}"


def hours_and_minutes(seconds: float) -> str:
    if (whole := round(seconds)) < 10 * MINUTE:
        parts = zip(divmod(whole, MINUTE), ("min", "s"), strict=True)
    else:
        parts = zip(divmod(round(seconds / MINUTE), 60), ("h", "min"), strict=True)
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts if amount) or "0 s"


def plural(amount: float, noun: str) -> str:
    return f"{count(amount)} {noun}{'s' * (count(amount) != '1')}"


def listed(items: Sequence[str], last_joint: str = "and") -> str:
    return f" {last_joint} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


USUAL = {
    "owed_delivered": Term(
        "Owed time delivered",
        percent,
        "A team is owed GPU time while it has funded jobs, up to its share. This is how much of "
        "that it got, settled week by week.",
        "98%",
    ),
    "teams_at_95": Term(
        "Teams served", percent, "Teams that got at least 95% of what they were owed.", "13 of 15"
    ),
    "worst_team": Term(
        "Worst team", percent, "The least that any team got of what it was owed.", "90%"
    ),
    "demand_ratio": Term("Demand", ratio, "GPUs asked for, running or queued, per GPU.", "2-3"),
    "occupancy": Term("Occupancy", percent, "GPU time with a job on it.", "98%"),
    "busy": Term(
        "Busy",
        percent,
        "GPU time in which a job was computing: not starting up, writing a checkpoint, sitting in "
        "an idle session, or serving no demand.",
    ),
    "unallocated_share": Term(
        "Unallocated",
        percent,
        "Occupied time that went to jobs which no budget pays for, and which can be evicted at "
        "any moment. All other jobs are funded.",
        "18%",
    ),
    "debug_wait_p90": Term(
        "Debug wait, p90", spoken, "Nine in ten debug jobs started within this time.", "30 s"
    ),
    "wait_mean": Term("Wait, mean", spoken, "From a funded job's submission to its first start."),
    "wait_p50": Term("Wait, median", spoken, "Half of funded jobs started within this.", "24 s"),
    "wait_p90": Term("Wait, p90", spoken, "Nine in ten funded jobs started within this.", "1.8 h"),
    "large_wait_p90": Term(
        "Large jobs' wait, p90",
        spoken,
        "The p90 wait of jobs on several hosts that take an eighth of the largest pool or more.",
    ),
    "wait_max": Term("Longest wait", spoken, "A funded job's longest single stay in the queue."),
    "mean_jct": Term(
        "Completion time, mean", spoken, "Of the jobs that finished, from submission."
    ),
    "goodput": Term(
        "Goodput", percent, "GPU time whose work was kept: not idle, starting or lost."
    ),
    "work_done": Term("Work done", count, "Funded work that was kept, in GPU-hours at speed 1."),
    "preemptions": Term("Evictions", count, "Times that a job was stopped to make room."),
    "lost_gpu_hours": Term("Lost GPU-hours", count, "Work done again after a job was stopped."),
}
TERMS = USUAL | {
    "gang_work_done": Term("Gangs' work done", count, "The work done by jobs on several hosts."),
    "makespan": Term("Makespan", spoken, "From the first submission until the last job finished."),
    "illegal_share": Term("Illegal actions", percent, "The policy's, which were replaced."),
    "stopped_for_good": Term("Jobs lost", count, "Jobs that were stopped and could not resume."),
    "gave_up": Term("Gave up", count, "Funded jobs that left the queue without running."),
    "gave_up_share_unallocated": Term(
        "Unallocated, gave up", percent, "Unallocated jobs that left the queue without running."
    ),
    "rejected": Term("Rejected", count, "Jobs that fit in no pool, and so could never run."),
    "out_of_memory": Term("Out of memory", count, "Jobs that needed more than their GPU had."),
    "timed_out": Term("Timed out", count, "Jobs that were killed at their time limit."),
    "dependency_failed": Term("Never ran", count, "Jobs that depended on one that did not finish."),
    "checkpoint_gpu_hours": Term("Checkpoints", count, "GPU-hours stopped to write checkpoints."),
    "repairs": Term("Repairs", count, "Times that a host was taken out of service."),
    "repairs_by_person": Term(
        "Repairs by a person", count, "Times that a person had to clear a host.", "74% fewer"
    ),
    "sessions_lost": Term("Sessions lost", count, "Interactive jobs that lost their state."),
    "sessions_on_cpu": Term("Sessions on CPUs", count, "Interactive jobs on CPU-only hosts."),
    "unmet_demand": Term("Unmet demand", percent, "Inference demand with no replica ready for it."),
    "idle_money": Term("Idle, in money", count, "Idle GPU-hours at their pool's price."),
    "lost_money": Term("Lost, in money", count, "GPU-hours starting up or lost, at their price."),
}
# Measures that tables leave out, but that a sweep can plot and that results.csv has.
OTHERS = {
    "cost": Term("Cost", ratio, "Waste, waiting and unmet budgets in one number; lower is better."),
    "fragmentation": Term("Idle while a funded job waits", percent, ""),
    "unallocated_goodput": Term("Goodput of unallocated jobs", percent, ""),
    "available_gpu_hours": Term("Available GPU-hours", count, ""),
    "gave_up_share": Term("Funded, gave up", percent, ""),
    "bounded_slowdown": Term("Bounded slowdown", ratio, ""),
}
# The endings of the keys of waits, and the jobs that each is about.
KINDS = {
    f"_gpus_{size}": size.replace("_up", " or more").replace("_", " to ")
    + " GPU"
    + "s" * (size != "1")
    for size in SIZES
} | {"_unallocated": "unallocated"}
CAUSES = {
    "protected": "Behind protected jobs",
    "within_share": "Behind teams within their share",
    "held": "Behind another job's hold",
    "scattered": "Enough GPUs, but scattered",
    "passed_over": "Passed over by the policy",
    "unavailable": "A limit, or hosts down",
}
RECORDED = {key: TERMS[key].label for key in ("wait_mean", "wait_p50", "wait_p90")}
ABOUT_RECORDED = (
    "The log's own waits, beside the simulated ones for the same funded jobs. Recorded waits "
    "include whatever else held a job back: dependencies, limits, reservations, other work."
)
EXACT = "Policies were given each job's true duration (estimates: exact)."
PARTS = {name: loss.label for name, loss in DECLARED.items()}


def term(key: str) -> Term:
    """For any key of `metrics.json`."""
    if known := TERMS.get(key) or OTHERS.get(key):
        return known
    if loss := PARTS.get(key.removeprefix("loss_")):
        return Term(f"{loss}, hours", count, "")
    if match := re.fullmatch(r"(wait_p50|wait_p90|gave_up_share)(_.+)", key):
        whole, jobs = term(match[1]), KINDS.get(match[2], match[2][1:].replace("_", " "))
        return Term(f"{whole.label} ({jobs})", whole.show, "")
    return Term(key.replace("_", " ").capitalize(), "{:,.4g}".format, "")


def shown(key: str, value: float | None) -> str:
    return "-" if value is None else term(key).show(value)


def is_time(key: str) -> bool:
    return term(key).show is spoken


def is_fraction(key: str) -> bool:
    return term(key).show is percent


def terms_for(*measures: Figures, asked: Sequence[str] = ()) -> dict[str, Term]:
    """The usual measures, and the others where one of these runs has something to show."""
    keys = [key for key in TERMS if key in USUAL or any(each.get(key) for each in measures)]
    return {key: term(key) for key in (*keys, *asked) if key != "cost"}


def unit(key: str) -> str:
    return " (s)" * is_time(key) + " (%)" * is_fraction(key)


def heading(key: str) -> str:
    """For a column of plain numbers, which `in_heading_unit` gives."""
    return term(key).label + unit(key)


def in_heading_unit(key: str, value: float | None) -> float | None:
    return None if value is None else round(value * (100 if is_fraction(key) else 1), 4)


def plot_unit(key: str, largest: float) -> tuple[str, float]:
    """The words for a unit that suits values up to `largest`, and what to multiply them by."""
    if not is_time(key):
        return (" (%)", 100) if is_fraction(key) else ("", 1)
    name = spoken(largest).split()[1]
    return f" ({name})", 1 / {"s": 1, "min": MINUTE, "h": HOUR}[name]


def inputs(scenario: Scenario) -> str:
    spec, rules = scenario.spec, scenario.spec.rules
    pools = ", ".join(
        f"{plural(p.gpus, spec.counted_in)} in {p.name} ({p.gpu}, speed {p.speed:g})"
        for p in spec.cluster
    )
    teams = sum(branch.is_team for branch in scenario.branches)
    checkpoints = f"a checkpoint every {spoken(rules.checkpoint_every)}"
    return (
        f"{pools}; {plural(teams, 'team')}; {spoken(rules.dispatch_delay)} from a decision "
        f"to a start, and {spoken(rules.eviction_delay)} more after an eviction, which every "
        f"wait includes; {spoken(rules.startup)} of start-up; "
        f"{checkpoints if rules.checkpoint_every else 'evictions lose no work'}; "
        f"{'jobs can be evicted' if rules.preemption else 'every job runs to its end'}"
        + "".join(f"; {text}" for text in _rarer_inputs(scenario))
        + " ".join([".", *spec.assumed, *[f"The log: {scenario.credit}"] * bool(scenario.credit)])
    )


def _rarer_inputs(scenario: Scenario) -> Iterator[str]:
    spec, rules = scenario.spec, scenario.spec.rules
    for pool in spec.cluster:
        if pool.is_shared:
            how = f"MIG {pool.mig}" if pool.mig else "time"
            yield f"each GPU of {pool.name} cut into {pool.slicing.slices} by {how}"
        if pool.cross_rack_speed < 1:
            yield f"a gang across racks of {pool.name} at {pool.cross_rack_speed:.0%} of its speed"
        if pool.price is not None:
            yield f"{pool.price:g} a {spec.counted_in}-hour in {pool.name}"
    changes, faults, writing = len(spec.budget_changes), spec.failures, rules.checkpoint_time
    used = {
        f"speeds of their own for {len(spec.speeds)} workloads": spec.speeds,
        f"{spoken(writing)} for a checkpoint ({rules.checkpoint_mode})": writing,
        f"{spoken(rules.restore_time)} to resume a stopped job": rules.restore_time,
        f"{spoken(rules.grace_period)} of grace on eviction": rules.grace_period,
        f"usage with a half-life of {spoken(rules.half_life or 0)}": rules.half_life,
        "evictions by priority": rules.evictable == "priority",
        "budgets per pool": is_per_pool(spec.budgets, spec.budget_changes),
        f"changes of budget: {changes}": changes,
        "caps on teams' GPUs": any(branch.max_gpus for branch in scenario.branches),
        "limits on what users or teams may run at once": spec.limits,
        f"{plural(len(spec.capacity), 'period')} with part of the cluster away": spec.capacity,
        "CPU-only hosts for sessions": spec.cpu_hosts,
        "restorable sessions": rules.restorable_state,
        "services: " + ", ".join(f"{s.name} ({s.scaling})" for s in spec.services): spec.services,
    }
    yield from (text for text, is_used in used.items() if is_used)
    if faults:
        yield f"a fault on each host every {spoken(faults.fault_every)}, with {faults.drain} drains"
