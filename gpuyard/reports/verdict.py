"""The answer that a page or a command opens with, and the sentences that verdicts share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpuyard.eval.statistics import MIN_SAMPLES, mean_interval
from gpuyard.metrics import Measures
from gpuyard.reports import wording
from gpuyard.reports.wording import Entry, count, hours_and_minutes, listed, plural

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
    "preemptions": "the number of evictions",
    "gave_up_share_unallocated": "the share of unallocated jobs that give up",
}
HIGHER_IS_BETTER = {"owed_delivered", "worst_team", "occupancy", "work_done"}
# A change is worth a mention from this many seconds, this part of a whole, or this part of itself.
LEAST_SECONDS, LEAST_FRACTION, LEAST_CHANGE = 30, 0.005, 0.05
MOST_GAINS = 5
IDLE = (
    "The cluster is nearly idle: it is {occupancy} occupied, and the p90 wait is {wait}. There "
    "is so little to schedule that chance decides, so no winner is named."
)
REJECTED = (
    "Jobs that fit in no pool were rejected, and are left out of every wait: {counts}. "
    "`gpuyard simulate` gives each job's reason, in outcomes.csv."
)


class Verdict(NamedTuple):
    """`points` back the headline, and `notes` say how it was reached. `warnings` say why not to
    trust it, and are shown first."""

    headline: str
    points: Sequence[str] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class Change(NamedTuple):
    words: str
    is_noise: bool


def samples(amount: int, kind: str) -> str:
    return "one log" if kind == "log" else plural(amount, kind.removesuffix("s"))


def mean_of(amount: int, kind: str) -> str:
    return f"{'mean of ' * (amount > 1)}{samples(amount, kind)}"


def too_few(amount: int, kind: str) -> str:
    if kind == "log":
        return "one log is one sample (`gpuyard import --window 7d` cuts it into several)"
    verb = "is" if amount == 1 else "are"
    return f"{samples(amount, kind)} {verb} too few to tell; it takes {MIN_SAMPLES}"


def idle_warning(measures: Measures) -> str:
    occupancy = wording.shown("occupancy", measures["occupancy"])
    return IDLE.format(occupancy=occupancy, wait=hours_and_minutes(measures["wait_p90"] or 0))


def relative(cost: float) -> str:
    """As in "14% less", to follow the word "costs"."""
    if cost >= 2:
        return f"{cost:,.{1 if cost < 10 else 0}f} times as much"
    if abs(cost - 1) < 0.005:
        return "the same"
    return f"{abs(cost - 1):.0%} {'less' if cost < 1 else 'more'}"


def relative_to(cost: float, other: str) -> str:
    words = relative(cost)
    return f"{words} {'than' if words.endswith(('less', 'more')) else 'as'} {other}"


def between(low: float, high: float) -> str:
    """As in "14% less to 2% more", or "18% to 62% less"."""
    first, last = (relative(each) for each in ((high, low) if high < 1 else (low, high)))
    if first == last:
        return first
    size, _, direction = first.partition(" ")
    return f"{size if last.partition(' ')[2] == direction else first} to {last}"


def amount(key: str, value: float) -> str:
    return hours_and_minutes(value) if wording.is_time(key) else wording.shown(key, value)


def gap(key: str, size: float) -> str:
    """The size of a difference in a measure."""
    if wording.is_fraction(key):
        return f"{100 * size:.{1 if size >= 0.001 else 3}f} points"
    return hours_and_minutes(max(size, 1)) if wording.is_time(key) else count(size)


def missed_gates(judged: Entry) -> str:
    """As in "fails 1 gate: the p90 wait is 2 h, 30 min over its limit of 1 h 30 min"."""
    misses = []
    for key in judged["failed_gates"]:
        if gate := judged["gates"].get(key):
            side = "under" if key in HIGHER_IS_BETTER else "over"
            misses.append(
                f"{NAMES[key]} is {amount(key, gate['value'])}, {gap(key, gate['miss'])} "
                f"{side} its limit of {amount(key, gate['limit'])}"
            )
        else:  # results of the first release name a failed gate, and no more
            misses.append(NAMES[key])
    return f"fails {plural(len(misses), 'gate')}: {'; '.join(misses)}"


def trade_offs(name: str, before: Entry, after: Entry, skipped: Sequence[str] = ()) -> list[str]:
    """A sentence on what `name` gains, and one on what it gives up. Each side has its `metrics`
    and its `per_seed`."""
    gains: list[Change] = []
    losses: list[Change] = []
    for key in (key for key in NAMES if key not in skipped):
        old, new = before["metrics"].get(key), after["metrics"].get(key)
        if old is not None and new is not None and _is_material(key, old, new):
            moves = f"{'rises' if new > old else 'falls'} from {amount(key, old)}"
            side = gains if (new > old) == (key in HIGHER_IS_BETTER) else losses
            words = f"{NAMES[key]} {moves} to {amount(key, new)}"
            side.append(Change(words, _is_noise(key, before, after)))
    return [f"What {name} gains: {_told(gains[:MOST_GAINS])}", f"What it gives up: {_told(losses)}"]


def nothing_judged(*sides: Measures) -> str:
    if any(measures["rejected"] for measures in sides):
        return "Nothing is judged: jobs were rejected, and no other asked for GPUs."
    return "Nothing is judged: no job asked for GPUs in the measured time."


def rejections(sides: dict[str, Measures]) -> list[str]:
    """A warning, if any job was rejected. A mean over seeds is rounded up, so that it is not 0."""
    means = {name: mean for name, measures in sides.items() if (mean := measures["rejected"])}
    counts = listed([f"{math.ceil(mean):,} under {name}" for name, mean in means.items()])
    return [REJECTED.format(counts=counts)] if means else []


def unserved(sides: dict[str, Measures]) -> list[str]:
    """Warnings about jobs that the waits leave out, or cut short."""
    warnings = rejections(sides)
    shares = {name: share for name, each in sides.items() if (share := each.get("gave_up_share"))}
    if gave_up := [f"{100 * share:.2g}% under {name}" for name, share in shares.items()]:
        warnings.append(
            f"Some funded jobs gave up before they started ({listed(gave_up)}). Their waits "
            "count only until then, so the true waits are longer."
        )
    return warnings


def _is_material(key: str, old: float, new: float) -> bool:
    size = abs(new - old)
    if wording.is_fraction(key):
        return size >= LEAST_FRACTION
    return size >= max(LEAST_CHANGE * old, LEAST_SECONDS if wording.is_time(key) else 0.5)


def _is_noise(key: str, before: Entry, after: Entry) -> bool:
    """Whether enough seeds were played to say that they could explain this measure's change."""

    def scaled(run: Entry) -> float | None:
        # Waits differ a hundredfold between seeds, so one bad week would drown all the others.
        value = run["metrics"].get(key)
        return (
            math.log(value + LEAST_SECONDS) if value is not None and wording.is_time(key) else value
        )

    pairs = zip(map(scaled, before["per_seed"]), map(scaled, after["per_seed"]), strict=True)
    interval = mean_interval([b - a for a, b in pairs if a is not None and b is not None])
    rises = after["metrics"][key] > before["metrics"][key]
    return interval is not None and not (interval[0] > 0 if rises else interval[1] < 0)


def _told(changes: list[Change]) -> str:
    clear = "; ".join(change.words for change in changes if not change.is_noise)
    noisy = "; ".join(change.words for change in changes if change.is_noise)
    if not noisy:
        return f"{clear or 'nothing of note'}."
    return f"{f'{clear}. On' if clear else 'on'} average, but within the noise, {noisy}."
