"""Which of a sweep's points to choose. Demand is no choice, so each level of it gets its own."""

from collections.abc import Hashable, Sequence

from gpuyard.what_if.judgement import Judge
from gpuyard.what_if.results import Level


def recommend(choosing: Sequence[Judge], reported: Sequence[Judge]) -> list[Level]:
    """Each has today against itself, and then every point against today."""
    levels: dict[Hashable, list[int]] = {}
    for at, judge in enumerate(choosing[1:]):
        levels.setdefault(judge.b.demand, []).append(at)
    found = []
    for demand, own in levels.items():
        is_todays = demand == choosing[0].a.demand
        sound = [at for at in own if not choosing[1 + at].overall.is_faulty]
        close = _best(choosing[0].key, {at: choosing[1 + at] for at in sound})
        worthy = [at for at in close if not is_todays or _is_worth_a_change(choosing[1 + at])]
        chosen = worthy[0] if worthy else None
        check = None if chosen is None else reported[1 + chosen]
        holds = not check or (
            _is_worth_a_change(check) if is_todays else not check.overall.is_faulty
        )
        as_good = [at for at in close if at != chosen]
        found.append(
            Level(same_demand=is_todays, points=own, chosen=chosen, as_good=as_good, holds=holds)
        )
    return sorted(found, key=lambda level: not level.same_demand)


def _best(key: str, points: dict[int, Judge]) -> list[int]:
    """Those that cannot be told from the best of them, the fewest GPUs first."""
    best = min(
        (judge.main for judge in points.values()), key=lambda own: own.value(key), default=None
    )
    close = [at for at, own in points.items() if best and best.lead_over(own.main, key) != "wins"]
    return sorted(
        close, key=lambda at: (points[at].b.scenario.spec.gpus, points[at].main.value(key))
    )


def _is_worth_a_change(judge: Judge) -> bool:
    """It wins against today under every guess, or does no worse with fewer GPUs."""
    if judge.overall.verdict == "wins":
        return True
    is_smaller = judge.b.scenario.spec.gpus < judge.a.scenario.spec.gpus
    is_sure = set(judge.main.doubts) <= {"idle"} and not judge.overall.is_faulty
    loses = judge.main.lead_over(judge.main.of_reference, judge.key) == "loses"
    return (
        is_smaller
        and is_sure
        and not loses
        and all(c.verdict != "loses" for c in judge.overall.cases)
    )
