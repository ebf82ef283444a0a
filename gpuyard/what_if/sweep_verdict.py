"""`sweep`'s recommendation in words."""

from collections.abc import Iterator

from gpuyard.reports import verdict
from gpuyard.reports.verdict import Verdict
from gpuyard.reports.wording import count, listed, plural
from gpuyard.what_if import phrases
from gpuyard.what_if.results import Level, Point, Sweep
from gpuyard.what_if.sweep_tables import name_of, settings_of

MOST_FAULTS = 2


def verdict_on(result: Sweep) -> Verdict:
    today, points, levels = result.today, result.points, result.recommended
    warnings = [*result.warnings, *verdict.warnings(points, {"today's settings": today.metrics})]
    if "nothing_ran" in today.no_winner:
        return Verdict(verdict.nothing_judged(today.metrics), warnings=warnings)
    evictions = max(point.metrics["preemptions"] or 0 for point in points)
    if result.resuming_is_a_guess and evictions:
        warnings.append(
            f"These values evict up to {plural(evictions, 'job')} a run, and the log does not say "
            "which can resume. One that cannot is lost: `gpuyard compare` counts those."
        )
    if all(point.per_seed == today.per_seed for point in points):
        varied = listed(list(settings_of(result).values()))
        said = [f"Changing {varied} makes no difference in this scenario."]
    elif all(len(level.points) == 1 for level in levels) and not levels[-1].same_demand:
        said = [" ".join(_demand_alone(result))]
    else:
        said = [line for level in levels for line in _level(result, level)]
    faulty = sorted(
        (p for p in points if p.is_faulty), key=lambda p: (p.verdict != "harms", p.cost)
    )
    said += [f"{name_of(result, point)} {phrases.fault(point)}." for point in faulty[:MOST_FAULTS]]
    said += ["The table marks the others that fail a gate or do harm."] * bool(faulty[MOST_FAULTS:])
    return Verdict(said[0], said[1:], warnings, [*_notes(result)])


def _demand_alone(result: Sweep) -> Iterator[str]:
    """Nothing can be chosen, so the answer is how much demand today's cluster bears."""
    for faulty, start in ((False, "The gates hold"), (True, "The gates fail, or jobs are lost,")):
        if names := [name_of(result, p) for p in result.points if p.is_faulty == faulty]:
            yield f"{start} at {'; '.join(names)}."


def _level(result: Sweep, level: Level) -> Iterator[str]:
    points, today, keys = result.points, result.today, list(settings_of(result))
    own, start = [points[at] for at in level.points], ""
    if not level.same_demand:
        shared = [k for k in keys if all(getattr(p, k) == getattr(own[0], k) for p in own)]
        start = f"At {name_of(result, own[0], [key for key in shared if key != 'policy'])}: "
        keys = [key for key in keys if key not in shared]
    close = [points[at] for at in level.as_good]
    names = "; ".join(name_of(result, point, keys) for point in close)
    if level.chosen is None:
        yield start + _no_change(result, close)
        yield from [f"These cannot be told apart: {names}."] * (len(close) > 1)
        return
    best = points[level.chosen]
    name, gain = name_of(result, best, keys), _gain(result, best)
    if not level.holds:
        yield f"{start}{name} won on the validation seeds, but not on these: {gain}."
        return
    start = f"{start}choose" if start else "Recommended:"
    gates = "passes every gate" if best.passes_gates else "is not held to the gates"
    yield f"{start} {name}. It {gates}, and {gain}."
    if close:
        yield f"These cannot be told from it: {names}."
    if level.same_demand:
        yield from phrases.effects(best, today, best, [])
    if extra := best.gpus - today.gpus:
        size = f"{abs(extra):,} {'more' if extra > 0 else 'fewer'} {result.counted_in}"
        before, after = (point.metrics["idle_money"] for point in (today, best))
        money = (
            f" Idle time goes from {count(before)} to {count(after)} in money."
            if before and after
            else ""
        )
        yield f"It takes {size}{'s' * (abs(extra) > 1)}, whose price the cost leaves out.{money}"


def _gain(result: Sweep, point: Point) -> str:
    if (key := result.judged_on) == "cost":
        return f"it has {phrases.losses(point, result, 'today')}"
    said = next(
        verdict.changes(point, result.today.metrics, point.metrics, [key]), "nothing changes."
    )
    return said[0].lower() + said[1:-1]


def _no_change(result: Sweep, close: list[Point]) -> str:
    others = [point for point in close if not point.is_today]
    if not others:
        return "No other value does better than today while passing the gates without harm."
    best = others[0]
    nearest = f"At {name_of(result, best)}, {_gain(result, best)}"
    if best.verdict == "no_winner":
        reason = verdict.doubts(best, result.sample_kind)
        return f"No value is recommended, since {reason}. {nearest}."
    doubt = ", which depends on a guess" * (best.verdict == "depends")
    return f"No value is clearly better than today. {nearest}{doubt}."


def _notes(result: Sweep) -> Iterator[str]:
    yield f"Today is {result.today_is or name_of(result, result.today)}."
    if result.chosen_on != result.seeds:
        first, last = result.chosen_on[0], result.chosen_on[-1]
        yield f"The choice is from the seeds {first}:{last + 1}, and the figures from others."
    yield from phrases.notes(result.today, *result.points)
    chosen = result.recommended[0].chosen
    yield from verdict.notes(
        result, result, None if chosen is None else result.points[chosen], "the choice"
    )
