"""Which of a sweep's points to choose. Demand is no choice, so each level of it gets its own."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuyard.eval.statistics import difference, estimate_cost
from gpuyard.what_if.judgement import FAULTS, LEAST_CHANGE, Judge, Judgement


class Candidate(NamedTuple):
    """`place` is its place among the points, or None for today where that is not one of them."""

    place: int | None
    judge: Judge
    judged: Judgement

    @property
    def is_today(self) -> bool:
        return self.judge.a is self.judge.b

    @property
    def gpus(self) -> int:
        return self.judge.b.main.scenario.spec.gpus

    @property
    def is_sound(self) -> bool:
        """Whether it does no harm and passes the gates, under every guess at today's policy."""
        cases = [self.judged, *self.judged["guesses"]]
        return not any(case["verdict"] in FAULTS for case in cases)


def recommend(points: Sequence[Candidate], today: Candidate) -> list[dict[str, Any]]:
    """For each level of demand: its `points`, the one `chosen`, and those that are `as_good`.

    `chosen` is None where today stays, or at another demand where no point is sound.
    """
    levels: dict[Hashable, list[Candidate]] = {}
    for point in points:
        levels.setdefault(point.judge.b.demand, []).append(point)
    found = []
    for demand, own in levels.items():
        sound, same = [point for point in own if point.is_sound], demand == today.judge.a.demand
        if same:
            chosen, *as_good = _best_at_todays_demand(sound, today)
            index = None if chosen.is_today else chosen.place
        else:
            smallest = min(sound, key=lambda p: (p.gpus, p.judged["cost"]), default=None)
            index, as_good = None if smallest is None else smallest.place, []
        found.append(
            {
                "same_demand": same,
                "points": [point.place for point in own],
                "chosen": index,
                "as_good": [point.place for point in as_good if not point.is_today],
            }
        )
    return sorted(found, key=lambda level: not level["same_demand"])


def _best_at_todays_demand(sound: list[Candidate], today: Candidate) -> list[Candidate]:
    """Those that cannot be told from the lowest cost, the fewest GPUs first, and then today."""

    def is_worth_a_change(point: Candidate) -> bool:
        verdicts = {case["verdict"] for case in point.judged["guesses"] or [point.judged]}
        return verdicts == {"wins"} or (point.gpus < today.gpus and verdicts <= {"wins", "ties"})

    eligible = [today, *filter(is_worth_a_change, sound)]
    best = min(eligible, key=lambda point: point.judged["cost"])
    # Today can be told from whatever wins against it.
    close = [
        point
        for point in eligible
        if (best.judged["verdict"] != "wins" if point is today else not _is_lower(best, point))
    ]
    return sorted(close, key=lambda p: (p.gpus, not p.is_today, p.judged["cost"]))


def _is_lower(first: Candidate, second: Candidate) -> bool:
    """By more than the seeds, and shaking the arrivals, explain."""
    today = first.judge.a.main
    ours, theirs = (
        estimate_cost(each.judge.counted(each.judge.b.main, today), today.outcomes)
        for each in (first, second)
    )
    lead = theirs.value - ours.value
    shaken = np.subtract(second.judge.shaken_costs, first.judge.shaken_costs)
    return bool(
        difference(ours, theirs)[1] < 0 and lead > max(np.ptp([lead, *shaken]), LEAST_CHANGE)
    )
