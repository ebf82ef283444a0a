"""The answer that a page or a command opens with, and the sentences that verdicts share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuyard.eval.results import Figures, Inputs, Judgement, Question, Sampling
from gpuyard.metrics.measures import HIGHER_IS_BETTER
from gpuyard.reports import wording
from gpuyard.reports.wording import count, hours_and_minutes, listed, plural
from gpuyard.scenarios.sampling import MIN_SAMPLES

# The measures that a verdict speaks of, most telling first, as a sentence names them.
NAMES = {
    "stopped_for_good": "the number of jobs lost for good",
    "rejected": "the number of jobs that can never run",
    "gave_up": "the number of funded jobs that give up",
    "wait_p90": "the p90 wait",
    "wait_mean": "the mean wait",
    "debug_wait_p90": "debug jobs' p90 wait",
    "large_wait_p90": "large jobs' p90 wait",
    "wait_max": "the longest wait",
    "owed_delivered": "owed time delivered",
    "worst_team": "owed time delivered to each run's worst team",
    "occupancy": "occupancy",
    "work_done": "work done in GPU-hours",
    "gang_work_done": "gangs' work done in GPU-hours",
    "preemptions": "the number of evictions",
    "gave_up_share_unallocated": "the share of unallocated jobs that give up",
}
HARMS = {
    "stopped_for_good": "kills {jobs} for good",
    "rejected": "can never run {jobs}",
    "gave_up": "has {jobs} give up waiting",
}
# What a cost is made of, spelled out, since "costs less" would be read as money.
OBJECTIVES = {
    "cost": "waste, waiting and unmet budgets",
    "jct": "completion time",
    "slowdown": "slowdown",
}
# A change is worth a mention from this many seconds, this part of a whole, or this part of itself.
LEAST_SECONDS, LEAST_FRACTION, LEAST_CHANGE = 30, 0.005, 0.05
MOST_CHANGES = 3
SEEN = "these jobs or seeds trained or chose the policy"


class Verdict(NamedTuple):
    """`points` back the headline, and `notes` say how it was reached. `warnings` say why not to
    trust it, and are shown first."""

    headline: str
    points: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


def samples(amount: int, kind: str) -> str:
    return "one log" if kind == "log" else plural(amount, kind.removesuffix("s"))


def mean_of(amount: int, kind: str) -> str:
    return f"{'mean of ' * (amount > 1)}{samples(amount, kind)}"


def doubts(judged: Judgement, kind: str) -> str:
    """Why no winner is named."""
    verb = "is" if judged.samples == 1 else "are"
    few = f"{samples(judged.samples, kind)} {verb} too few to tell; it takes {MIN_SAMPLES}"
    reasons = {
        "seen": SEEN,
        "idle": "the cluster is nearly idle",
        "few_samples": "one log is one sample, and this one is not resampled"
        if kind == "log"
        else few,
    }
    return listed([reasons.get(doubt, doubt.replace("_", " ")) for doubt in judged.no_winner])


def counted(question: Question) -> str:
    return OBJECTIVES.get(str(question.objective), "of the objective's losses")


def relative(cost: float) -> str:
    """As in "14% less", to follow the word "costs"."""
    if cost >= 2:
        return f"{cost:,.{1 if cost < 10 else 0}f} times as much"
    if abs(cost - 1) < 0.005:
        return "the same"
    return f"{abs(cost - 1):.0%} {'less' if cost < 1 else 'more'}"


def than(amount: str, other: str, what: str = "") -> str:
    joint = "than" if amount.endswith(("less", "more")) else "as"
    return " ".join(filter(None, [amount, what, joint, other]))


def between(low: float, high: float) -> str:
    """As in "14% less to 2% more", or "18% to 62% less"."""
    first, last = (relative(each) for each in ((high, low) if high < 1 else (low, high)))
    if first == last:
        return first
    size, _, direction = first.partition(" ")
    return f"{size if last.partition(' ')[2] == direction else first} to {last}"


def interval(judged: Judgement) -> str:
    return f" (95% interval: {between(*judged.cost_interval)})" * judged.has_interval


def name(key: str) -> str:
    return NAMES.get(key) or wording.term(key).label.lower().replace("gpu", "GPU")


def amount(key: str, value: float) -> str:
    return hours_and_minutes(value) if wording.is_time(key) else wording.shown(key, value)


def gap(key: str, size: float) -> str:
    """The size of a difference in a measure."""
    if wording.is_fraction(key):
        return f"{100 * size:.{1 if size >= 0.001 else 3}f} points"
    return hours_and_minutes(max(size, 1)) if wording.is_time(key) else wording.shown(key, size)


def signed(key: str, change: float) -> str:
    return f"{'+' if change > 0 else '-'}{gap(key, abs(change))}" if change else "0"


def span(key: str, judged: Judgement) -> str:
    """The paired 95% interval of a measure's change, if there is one."""
    return " to ".join(signed(key, end) for end in judged.differences.get(key, ()))


def missed_gates(judged: Judgement) -> str:
    """As in "fails 1 gate: the p90 wait is 2 h, 30 min over its limit of 1 h 30 min"."""
    misses = []
    for key in judged.failed_gates:
        if gate := judged.gates.get(key):
            side = "under" if key in HIGHER_IS_BETTER else "over"
            misses.append(
                f"{name(key)} is {amount(key, gate.value)}, {gap(key, gate.miss)} "
                f"{side} its limit of {amount(key, gate.limit)}"
            )
        else:  # results of the first release name a failed gate, and no more
            misses.append(name(key))
    return f"fails {plural(len(misses), 'gate')}: {'; '.join(misses)}"


def harm(*cases: Judgement) -> str:
    """The worst of each kind of harm, as in "kills 162 more jobs for good"."""
    phrases = []
    for key, phrase in HARMS.items():
        amounts = [case.harm.get(key, 0) for case in cases]
        if most := max(amounts):
            bound = "up to " * (count(min(amounts)) != count(most))
            phrases.append(phrase.format(jobs=bound + plural(most, "more job")))
    return listed(phrases)


def changes(
    judged: Judgement,
    before: Figures,
    after: Figures,
    asked: Sequence[str],
    skipped: Sequence[str] = (),
) -> Iterator[str]:
    """Each measure that was asked for, and then the others that gain, lose, and may lose."""

    def moves(key: str) -> str:
        old, new = (amount(key, side[key] or 0) for side in (before, after))
        verb = "rises" if (after[key] or 0) > (before[key] or 0) else "falls"
        return f"{name(key)} " + (
            f"stays at {old}" if old == new else f"{verb} from {old} to {new}"
        )

    def is_noise(key: str) -> bool:
        return key in judged.differences and math.prod(judged.differences[key]) <= 0

    found: dict[str, list[str]] = {"It gains": [], "It gives up": [], "It may give up": []}
    for key in dict.fromkeys([*asked, *NAMES]):
        if (old := before.get(key)) is None or (new := after.get(key)) is None:
            continue
        if key in asked:
            said = moves(key) + f" (95% interval: {span(key, judged)})" * judged.has_interval
            yield said[0].upper() + said[1:] + ", which is within the noise" * is_noise(key) + "."
        elif key not in skipped and _is_material(key, old, new):
            if (new > old) != (key in HIGHER_IS_BETTER):
                found["It may give up" if is_noise(key) else "It gives up"].append(moves(key))
            elif not is_noise(key):
                found["It gains"].append(moves(key))
    for start, own in found.items():
        if own:
            more = f"; and {len(own) - MOST_CHANGES} more in the table" * (len(own) > MOST_CHANGES)
            yield f"{start}: {'; '.join(own[:MOST_CHANGES])}{more}."


def nothing_judged(*sides: Figures) -> str:
    if any(measures["rejected"] for measures in sides):
        return "Nothing is judged: jobs were rejected, and no other asked for GPUs."
    return "Nothing is judged: no job asked for GPUs in the measured time."


def rejections(sides: Mapping[str, Figures]) -> list[str]:
    """A warning, if any job was rejected. A mean over seeds is rounded up, so that it is not 0."""
    means = {side: mean for side, measures in sides.items() if (mean := measures["rejected"])}
    counts = listed([f"{math.ceil(mean):,} under {side}" for side, mean in means.items()])
    return [
        f"Jobs that fit in no pool were rejected, and are left out of every wait: {counts}. "
        "`gpuyard simulate` gives each job's reason, in outcomes.csv."
    ] * bool(means)


def warnings(judged: Sequence[Judgement], sides: Mapping[str, Figures]) -> Iterator[str]:
    """Why not to trust these runs. The first of the `sides` is the reference."""

    def shares(key: str) -> str:
        return listed(
            [f"{100 * x:.2g}% under {side}" for side, own in sides.items() if (x := own.get(key))]
        )

    reasons, first = (
        {doubt for each in judged for doubt in each.no_winner},
        next(iter(sides.values())),
    )
    if "seen" in reasons:
        yield f"No winner is named where {SEEN}. The default test seeds keep them out."
    if "idle" in reasons:
        occupancy, wait = (amount(key, first[key] or 0) for key in ("occupancy", "wait_p90"))
        yield (
            f"The cluster is nearly idle: it is {occupancy} occupied, and the p90 wait is {wait}. "
            "There is so little to schedule that chance decides, so no winner is named."
        )
    yield from rejections(sides)
    if gave_up := shares("gave_up_share"):
        yield (
            f"Some funded jobs gave up before they started ({gave_up}). Their waits count only "
            "until then, so the true waits are longer."
        )
    if illegal := shares("illegal_share"):
        yield f"Illegal actions were replaced, most often by waiting: {illegal}."


def notes(sampling: Sampling, inputs: Inputs, judged: Judgement | None, who: str) -> Iterator[str]:
    """What the figures are of, and what `who` costs in a resampled log's recorded order."""
    if sampling.parts:
        yield f"These jobs are the log's {listed(sampling.parts)} part."
    if sampling.sample_kind == "arrangements":
        yield "The interval covers other arrangements of these jobs, and not next year's jobs."
    if judged and (recorded := judged.recorded_order):
        gates = f", and fails {plural(len(recorded.failed_gates), 'gate')}" * bool(
            recorded.failed_gates
        )
        yield f"In the order that the log recorded, {who} costs {relative(recorded.cost)}{gates}."
    if judged and judged.shaken and not judged.has_interval:
        costs = [judged.cost, *judged.shaken.costs]
        yield f"With the arrivals shaken by seconds, {who} costs {between(min(costs), max(costs))}."
    if inputs.estimates == "exact":
        yield wording.EXACT
    yield from assumptions(inputs.counted_in, inputs.assumed)


def assumptions(unit: str, assumed: Sequence[str]) -> Iterator[str]:
    if unit != "GPU":
        yield f"This log counts {unit}s, so a GPU here is a {unit}, and prices are by the {unit}."
    if assumed:
        yield f"Assumed: {' '.join(assumed)}"


def _is_material(key: str, old: float, new: float) -> bool:
    size = abs(new - old)
    if wording.is_fraction(key):
        return size >= LEAST_FRACTION
    return size >= max(LEAST_CHANGE * old, LEAST_SECONDS if wording.is_time(key) else 0.5)
