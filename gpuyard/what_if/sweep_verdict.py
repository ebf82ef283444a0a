"""`sweep`'s recommendation in words, with its noise and the gates."""

from collections.abc import Iterator
from typing import Any

from gpuyard.reports import verdict, wording
from gpuyard.reports.verdict import Verdict
from gpuyard.reports.wording import listed
from gpuyard.what_if import phrases
from gpuyard.what_if.sweep_tables import Point, Result, is_faulty, name_of, settings_of

MOST_FAULTS = 3
Level = dict[str, Any]


def verdict_on(result: Result) -> Verdict:
    today, points, levels = result["today"], result["points"], result["recommended"]
    warnings = result["warnings"] + verdict.rejections({"today's settings": today["metrics"]})
    if "nothing_ran" in today["no_winner"]:
        return Verdict(verdict.nothing_judged(today["metrics"]), warnings=warnings)
    if all(point["per_seed"] == today["per_seed"] for point in points):
        varied = listed(list(settings_of(result).values()))
        return Verdict(f"Changing {varied} makes no difference in this scenario.", [], warnings)
    if any(p["verdict"] == "no_winner" and "idle" in p["no_winner"] for p in points):
        warnings.append(verdict.idle_warning(today["metrics"]))
    if all(len(level["points"]) == 1 for level in levels) and not levels[-1]["same_demand"]:
        headline, said = _demand_alone(result), []
    else:
        headline, *said = [line for level in levels for line in _level(result, level)]
    return Verdict(headline, [*said, *_faults(result)], warnings, list(_notes(result)))


def _demand_alone(result: Result) -> str:
    """Nothing can be chosen, so the answer is how much demand today's cluster bears."""
    holds, fails = (
        [name_of(result, point) for point in result["points"] if is_faulty(point) == faulty]
        for faulty in (False, True)
    )
    sentences = [f"The gates hold at {'; '.join(holds)}."] * bool(holds)
    return " ".join(
        sentences + [f"The gates fail, or jobs are lost, at {'; '.join(fails)}."] * bool(fails)
    )


def _level(result: Result, level: Level) -> Iterator[str]:
    points, today = result["points"], result["today"]
    own = [points[at] for at in level["points"]]
    best = None if level["chosen"] is None else points[level["chosen"]]
    if not level["same_demand"]:
        shared = [key for key in settings_of(result) if all(p[key] == own[0][key] for p in own)]
        rest = [key for key in settings_of(result) if key not in shared]
        demand = name_of(result, own[0], [key for key in shared if key != "policy"])
        if best is None:
            yield f"At {demand}, no value passes the gates without harm."
        else:
            yield (
                f"At {demand}, choose {name_of(result, best, rest)}: it passes every gate with "
                f"the fewest GPUs, and has {phrases.losses(best, 'today')}."
            )
    elif best is None:
        yield _keep_today(result, own)
    else:
        gain = f"it has {phrases.losses(best, 'today')}"
        if best["verdict"] != "wins":
            gain = f"it does as well as today with {today['gpus'] - best['gpus']:,} fewer GPUs"
        yield f"Recommended: {name_of(result, best)}. It passes every gate, and {gain}."
        yield f"{phrases.noise(best) or ''} Today has {name_of(result, today)}.".strip()
        if as_good := [name_of(result, points[at]) for at in level["as_good"]]:
            yield f"As good, within the noise: {'; '.join(as_good)}."
        yield from verdict.trade_offs("it", today, best, phrases.not_counted(best))
        if best["gpus"] > today["gpus"]:
            yield _more_gpus(today, best)
        if result["resuming_is_a_guess"] and best["metrics"]["preemptions"]:
            yield (
                "It evicts jobs, and the log does not say which can resume. `gpuyard compare` "
                "shows how many would be lost if they cannot."
            )


def _keep_today(result: Result, points: list[Point]) -> str:
    today = f"today's {name_of(result, result['today'])}"
    sound = [point for point in points if not (is_faulty(point) or point["is_today"])]
    lowest = min(sound, key=lambda point: point["cost"], default=None)
    if lowest is None or lowest["cost"] >= 1:
        return f"Keep {today}. No other value does better while passing the gates."
    nearest = f"{name_of(result, lowest)} has {phrases.losses(lowest, 'today')}"
    if "few_samples" in lowest["no_winner"]:
        reason = verdict.too_few(lowest["samples"], result["sample_kind"])
        return f"No value is recommended, since {reason}. {nearest}."
    doubt = {"depends": "that depends on a guess", "no_winner": "the cluster is nearly idle"}
    return (
        f"Keep {today}. {nearest}, but {doubt.get(lowest['verdict'], 'that is within the noise')}."
    )


def _more_gpus(today: Point, best: Point) -> str:
    said = f"It takes {best['gpus'] - today['gpus']:,} more GPUs, whose price the cost leaves out."
    if today["metrics"]["idle_money"] is None:
        return said
    before, after = (wording.count(point["metrics"]["idle_money"]) for point in (today, best))
    return f"{said} Idle time goes from {before} to {after} in money."


def _faults(result: Result) -> Iterator[str]:
    """Harm first, and then the nearest misses."""
    faulty = [point for point in result["points"] if is_faulty(point)]
    faulty.sort(key=lambda point: (point["verdict"] != "harms", point["cost"]))
    for point in faulty[:MOST_FAULTS]:
        name = name_of(result, point)
        if point["verdict"] == "harms":
            yield f"{name} does harm: it {phrases.harm(phrases.cases(point))}."
        else:
            yield phrases.gates(point, name)
    if rest := faulty[MOST_FAULTS:]:
        yield f"The table marks {len(rest)} more with a failed gate or with harm."


def _notes(result: Result) -> Iterator[str]:
    if count := len(result["today"]["guesses"]):
        yield f"Each value was judged under the {count} guesses at today's policy that fit the log."
    if any(map(phrases.not_counted, result["points"])):
        yield phrases.IDLE_NOT_COUNTED
    if result["sample_kind"] == "log":
        yield phrases.ONE_LOG
    if result["estimates"] == "exact":
        yield wording.EXACT
