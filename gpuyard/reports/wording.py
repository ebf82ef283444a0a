"""Results in words: what each measure means, how it is shown, and the verdict on a policy."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import is_per_pool
from gpuyard.scenarios.durations import HOUR, MINUTE, spoken

Entry = dict[str, Any]


class Term(NamedTuple):
    label: str
    show: Callable[[float], str]
    meaning: str
    ai2: str = ""


percent, count, times = "{:.1%}".format, "{:,.0f}".format, "{:.2f}".format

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
    "worst_team": Term("Worst team", percent, "The least that any team got of its due.", "90%"),
    "demand_ratio": Term("Demand", times, "GPUs asked for, running or queued, per GPU.", "2-3"),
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
    "wait_p50": Term("Wait, median", spoken, "Half of funded jobs started within this.", "24 s"),
    "wait_p90": Term("Wait, p90", spoken, "Nine in ten funded jobs started within this.", "1.8 h"),
    "large_wait_p90": Term(
        "Large jobs' wait, p90",
        spoken,
        "The same for gangs (jobs on several hosts) of an eighth of the largest pool or more.",
    ),
    "wait_max": Term("Longest wait", spoken, "A funded job's longest single stay in the queue."),
    "goodput": Term(
        "Goodput", percent, "GPU time whose work was kept: not idle, starting or lost."
    ),
    "work_done": Term("Work done", count, "Funded work that was kept, in GPU-hours at speed 1."),
    "preemptions": Term("Evictions", count, "Times that a job was stopped to make room."),
    "lost_gpu_hours": Term("Lost GPU-hours", count, "Work done again after a job was stopped."),
}
TERMS = USUAL | {
    "stopped_for_good": Term("Jobs lost", count, "Jobs that were stopped, and could not resume."),
    "gave_up": Term("Gave up", count, "Funded jobs that left the queue without running."),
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
    "idle_money": Term("Idle, in money", count, "Idle GPU-hours x their pool's price."),
    "lost_money": Term("Lost, in money", count, "GPU-hours starting up or lost x their price."),
}
RECORDED = {"wait_mean": "Wait, mean", "wait_p50": "Wait, median", "wait_p90": "Wait, p90"}
ABOUT_RECORDED = (
    "The log's own waits, beside the simulated ones for the same funded jobs. Recorded waits "
    "include whatever else held a job back: dependencies, limits, reservations, other work."
)
EXACT = "Policies were given each job's true duration (estimates: exact)."
PARTS = {
    "owed": "Owed time not delivered",
    "waste": "GPU time wasted",
    "debug_queue": "Debug jobs' queueing",
    "small_queue": "Small jobs' queueing",
    "large_queue": "Large jobs' queueing",
}


def shown(key: str, value: float | None) -> str:
    show = TERMS[key].show if key in TERMS else spoken if _is_time(key) else "{:,.4g}".format
    return "-" if value is None else show(value)


def label(key: str) -> str:
    return TERMS[key].label if key in TERMS else key


def terms_for(*measures: Entry) -> dict[str, Term]:
    """The usual measures, and the others where one of these runs has something to show."""
    return {k: term for k, term in TERMS.items() if k in USUAL or any(m.get(k) for m in measures)}


def unit_of(key: str, values: list[float | None]) -> tuple[str, float]:
    """For a plot: the words for a unit that suits `values`, and what to multiply them by."""
    if not _is_time(key):
        return (", %", 100) if key in TERMS and TERMS[key].show is percent else ("", 1)
    unit = spoken(max(value or 0 for value in values)).split()[1]
    return f", {unit}", 1 / {"s": 1, "min": MINUTE, "h": HOUR}[unit]


def gate_names(keys: list[str]) -> str:
    return ", ".join(TERMS[key].label.lower().replace(",", "") for key in keys)


def _is_time(key: str) -> bool:
    return "wait" in key or key == "mean_jct"


def inputs(scenario: Scenario) -> str:
    spec, rules = scenario.spec, scenario.spec.rules
    pools = ", ".join(f"{pool.gpus:,} {pool.gpu} at speed {pool.speed:g}" for pool in spec.cluster)
    teams = sum(branch.is_team for branch in scenario.branches)
    checkpoints = f"a checkpoint every {spoken(rules.checkpoint_every)}"
    return (
        f"{pools}; teams: {teams}; {spoken(rules.dispatch_delay)} from a decision "
        f"to a start, and {spoken(rules.eviction_delay)} more after an eviction, which every "
        f"wait includes; {spoken(rules.startup)} of start-up; "
        f"{checkpoints if rules.checkpoint_every else 'evictions lose no work'}; "
        f"{'jobs can be evicted' if rules.preemption else 'every job runs to its end'}"
        + "".join(f"; {text}" for text in _rarer_inputs(scenario))
        + "."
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
            yield f"{pool.price:g} a GPU-hour in {pool.name}"
    changes, faults, writing = len(spec.budget_changes), spec.failures, rules.checkpoint_time
    used = {
        f"speeds of their own for {len(spec.speeds)} workloads": spec.speeds,
        f"{spoken(writing)} for a checkpoint ({rules.checkpoint_mode})": writing,
        f"{spoken(rules.grace_period)} of grace on eviction": rules.grace_period,
        f"usage with a half-life of {spoken(rules.half_life or 0)}": rules.half_life,
        "evictions by priority": rules.evictable == "priority",
        "budgets per pool": is_per_pool(spec.budgets, spec.budget_changes),
        f"changes of budget: {changes}": changes,
        "caps on teams' GPUs": any(branch.max_gpus for branch in scenario.branches),
        "CPU-only hosts for sessions": spec.cpu_hosts,
        "restorable sessions": rules.restorable_state,
        "services: " + ", ".join(f"{s.name} ({s.scaling})" for s in spec.services): spec.services,
    }
    yield from (text for text, is_used in used.items() if is_used)
    if faults:
        yield f"a fault on each host every {spoken(faults.fault_every)}, with {faults.drain} drains"


def by_scenario(results: dict[str, Any]) -> Iterator[list[Entry]]:
    """Each scenario's entries, fair share's first."""
    for reference in results["reference"]:
        yield [reference] + [
            entry
            for entry in results["results"]
            if entry["scenario"] == reference["scenario"] and entry["policy"] != reference["policy"]
        ]


def cost_rows(entries: list[Entry]) -> list[list[str]]:
    """A table of the cost, with a column for each entry."""

    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:,.{2 if value < 100 else 0}f}"

    return [
        ["Cost (lower is better)", *(number(entry["cost"]) for entry in entries)],
        ["95% interval", *("-".join(map(number, entry["cost_interval"])) for entry in entries)],
        *(
            [label, *(number(entry["cost_parts"][key]) for entry in entries)]
            for key, label in PARTS.items()
        ),
        ["Gates", *("passed" if entry["passes_gates"] else "failed" for entry in entries)],
    ]


def caveats(reference: Entry) -> list[str]:
    notes = []
    if reference["estimates"] == "exact":
        notes.append(EXACT)
    if not reference["generated"]:
        notes.append("The jobs are one fixed table, so no interval covers how workloads vary.")
    elif reference["windows"]:
        notes.append("Seeds are windows of one log; where they overlap, intervals are too narrow.")
    elif (seeds := len(reference["per_seed"])) < 10:
        notes.append(f"Intervals are too narrow with so few seeds ({seeds}); 20 is the default.")
    return notes


def wait_rows(recorded: Entry, simulated: list[Entry]) -> list[list[str]]:
    """The log's own waits, and then those in each of the `simulated` measures."""
    return [
        [
            label,
            *("-" if each[key] is None else spoken(each[key]) for each in (recorded, *simulated)),
        ]
        for key, label in RECORDED.items()
    ]


def verdict(entry: Entry) -> str:
    name, cost, (low, high) = entry["policy"], entry["cost"], entry["cost_interval"]
    if failed := entry["failed_gates"]:
        gates = gate_names(failed)
        return f"{name} costs {cost:,.2f}, and is not ranked: it is too far behind on {gates}."
    if high < 1:
        return f"{name} beats fair share: it costs {1 - cost:.0%} less, and passes every gate."
    if low > 1:
        return f"{name} loses to fair share: it costs {cost - 1:.0%} more."
    return f"{name} ties with fair share: its cost of {cost:.2f} cannot be told from 1."
