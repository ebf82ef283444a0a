"""Whether B is better than A: `eval`'s cost and gates, with A in the place of fair share."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

from gpuyard.eval.statistics import mean_interval
from gpuyard.eval.verdicts import assess
from gpuyard.metrics import Outcome, cost, mean_measures
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.what_if.plan import Batch, Runs
from gpuyard.what_if.same_jobs import has_same_supply

Judgement = dict[str, Any]
# A job that never finishes frees its GPUs and stops waiting, which the cost would count as a gain.
HARMS = ("stopped_for_good", "rejected", "gave_up")
VOLUMES = ("occupancy", "work_done")  # they follow supply and demand, whatever the rules
FAULTS = ("harms", "fails_gates")
LEAST_CHANGE = 0.005
WASTE = LOSSES.index("waste")


class Judge:
    """Judges B's runs against A's, and variations of both by the same noise."""

    def __init__(self, a: Runs, b: Runs) -> None:
        self.a, self.b = a, b
        self.same_demand = a.demand == b.demand
        self.same_supply = has_same_supply(a.main.scenario, b.main.scenario)
        self.shaken_costs = [
            cost(self.counted(ours, theirs), theirs.outcomes)
            for theirs, ours in zip(a.shaken, b.shaken, strict=True)
        ]
        costs = [cost(self.counted(b.main, a.main), a.main.outcomes), *self.shaken_costs]
        self.spread = max(costs) - min(costs)

    def overall(self) -> Judgement:
        """A verdict that does not hold for every guess at today's policy becomes `depends`."""
        a, b = self.a, self.b
        judged = self.judge(a.main, b.main, self.shaken_costs)
        sides = [a.main, *a.other_guesses], [b.main, *b.other_guesses]
        names = [[batch.policy.name for batch in side] for side in sides]
        # Where both sides are today's cluster, they are under the same guess at its policy.
        pairs = zip(*sides, strict=True) if names[0] == names[1] else itertools.product(*sides)
        guesses = [
            {"a": ours.policy.name, "b": theirs.policy.name} | self.judge(ours, theirs)
            for ours, theirs in (pairs if a.other_guesses or b.other_guesses else ())
        ]
        verdicts = {judged["verdict"], *(guess["verdict"] for guess in guesses)}
        if "harms" in verdicts:
            judged["verdict"] = "harms"
        elif "wins" in verdicts and len(verdicts) > 1:
            judged["verdict"] = "depends"
        sameness = {"same_demand": self.same_demand, "same_supply": self.same_supply}
        return judged | sameness | {"guesses": guesses}

    def judge(self, a: Batch, b: Batch, shaken_costs: Sequence[float] = ()) -> Judgement:
        judged = assess(self.counted(b, a), a.outcomes, a.scenario.spec.rules.tick, shaken_costs)
        before, after = mean_measures(a.outcomes), mean_measures(b.outcomes)
        more = {key: (after[key] or 0) - (before[key] or 0) for key in HARMS}
        judged["jobs_lost"] = more["stopped_for_good"]
        judged["harm"] = {
            key: jobs for key, jobs in more.items() if jobs >= 0.5 and _is_more(key, b, a)
        }
        doubts = set(judged["no_winner"]) - {"more_rejected", "within_shaken_spread"}
        if not (a.scenario.is_seeded or b.scenario.is_seeded):
            # The question is what would have happened to these very jobs, which one log answers.
            doubts -= {"few_samples"}
        judged["no_winner"] = sorted(doubts)
        return judged | {"verdict": self._verdict(judged)}

    def counted(self, b: Batch, a: Batch) -> list[Outcome]:
        """B's runs as the verdict counts them. More hosts, or less demand, leave GPUs idle through
        no fault of B's rules, so it then has A's idle time, and no gate on how much it ran."""
        if self.same_demand and self.same_supply:
            return b.outcomes
        outcomes = []
        for ours, theirs in zip(b.outcomes, a.outcomes, strict=True):
            losses = ours.losses.copy()
            losses[WASTE] += _idle_hours(theirs) - _idle_hours(ours)
            measures = ours.measures | dict.fromkeys(VOLUMES)
            outcomes.append(dataclasses.replace(ours, losses=losses, measures=measures))
        return outcomes

    def _verdict(self, judged: Judgement) -> str:
        (low, high), doubts = judged["cost_interval"], judged["no_winner"]
        if judged["harm"]:
            return "harms"
        if judged["failed_gates"]:
            return "fails_gates"
        if "nothing_ran" in doubts or "few_samples" in doubts:
            return "no_winner"
        if low <= 1 <= high or abs(judged["cost"] - 1) <= max(self.spread, LEAST_CHANGE):
            return "ties"
        return "loses" if low > 1 else "no_winner" if doubts else "wins"


def _idle_hours(run: Outcome) -> float:
    return (1 - (run.measures["occupancy"] or 0)) * (run.measures["available_gpu_hours"] or 0)


def _is_more(key: str, b: Batch, a: Batch) -> bool:
    """With too few seeds to tell, a rise counts."""
    pairs = zip(b.outcomes, a.outcomes, strict=True)
    interval = mean_interval([(x.measures[key] or 0) - (y.measures[key] or 0) for x, y in pairs])
    return interval is None or interval[0] > 0
