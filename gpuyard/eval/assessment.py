"""One side's runs against a reference's, seed by seed: cost, gates, harm, doubts and verdict."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpuyard.eval.plan import Runs, Trial
from gpuyard.eval.results import GateResult, Interval, Judgement, RecordedOrder, Shaken
from gpuyard.eval.statistics import Estimate, estimate_cost, mean_interval, mean_over_training
from gpuyard.eval.verdicts import Lead, Verdict, lead, lead_in_cost, verdict_of
from gpuyard.metrics import Gate, Measures, Objective, Outcome, cost_parts, gates, mean_measures
from gpuyard.metrics.measures import HARMS, HIGHER_IS_BETTER
from gpuyard.scenarios.durations import MINUTE
from gpuyard.scenarios.sampling import MIN_SAMPLES
from gpuyard.sim.accounting.losses import LOSSES

# A cluster is idle if it is below both. There is then so little to schedule that chance decides.
IDLE_OCCUPANCY, IDLE_WAIT_P90 = 0.6, 5 * MINUTE
# Given one side's runs and the reference's, the former as the verdict is to count them.
Counting = Callable[[list[Outcome], list[Outcome]], list[Outcome]]


@dataclass(frozen=True)
class Assessment:
    """`trained` has the runs of each of a method's training seeds, of which a policy has one.

    `shaken` and `recorded` are the same comparison on a log's shaken copies, and in its recorded
    order. One log is enough where the question is what would have happened `to_these_jobs`. The
    measures that are `ungated` have no gate.
    """

    trained: Sequence[Sequence[Outcome]]
    reference: Sequence[Outcome]
    tick: int
    objective: Objective = field(default_factory=Objective)
    name: str = ""
    shaken: Sequence["Assessment"] = ()
    recorded: "Assessment | None" = None
    is_seen: bool = False
    to_these_jobs: bool = False
    ungated: Sequence[str] = ()

    @cached_property
    def estimates(self) -> list[Estimate]:
        return [estimate_cost(runs, self.reference, self.objective.vector) for runs in self.trained]

    @cached_property
    def cost(self) -> Estimate:
        return mean_over_training(self.estimates, self.name)

    @cached_property
    def measures(self) -> Measures:
        return mean_measures([run for runs in self.trained for run in runs])

    @cached_property
    def per_seed(self) -> list[Measures]:
        """Means over the training seeds."""
        by_seed = zip(*self.trained, strict=True)
        return [mean_measures(runs) if runs[1:] else runs[0].measures for runs in by_seed]

    @cached_property
    def of_reference(self) -> "Assessment":
        shaken = [each.of_reference for each in self.shaken]
        return Assessment([self.reference], self.reference, self.tick, self.objective, "", shaken)

    @cached_property
    def gates_by_training_seed(self) -> list[dict[str, Gate]]:
        against = self.of_reference.measures | dict.fromkeys(self.ungated)
        return [gates(mean_measures(runs), against, self.tick) for runs in self.trained]

    @cached_property
    def gates(self) -> dict[str, Gate]:
        """Each gate as the training seed that did worst on it left it."""
        worst: dict[str, Gate] = {}
        for own in () if self.nothing_ran else self.gates_by_training_seed:
            for key, gate in own.items():
                worst[key] = max(worst.get(key, gate), gate, key=lambda each: each.excess)
        return worst

    @property
    def failed_gates(self) -> list[str]:
        return [key for key, gate in self.gates.items() if not gate.passed]

    @property
    def nothing_ran(self) -> bool:
        return not (self.measures["demand_ratio"] and self.of_reference.measures["demand_ratio"])

    @cached_property
    def harm(self) -> dict[str, float]:
        """A job that never finishes frees its GPUs and stops waiting, which the cost would count as
        a gain. With too few samples to tell, a rise counts."""
        found = {}
        for key in HARMS if self.objective.has_gates else ():
            more, interval = self.difference(self.of_reference, key)
            if more >= 0.5 and (interval is None or interval[0] > 0):
                found[key] = more
        return found

    @property
    def doubts(self) -> list[str]:
        """Why these runs can name no winner, whatever their costs."""
        theirs = self.of_reference.measures
        is_idle = (theirs["occupancy"] or 0) < IDLE_OCCUPANCY
        found = {
            "nothing_ran": self.nothing_ran,
            "seen": self.is_seen,
            "idle": is_idle and (theirs["wait_p90"] or 0) < IDLE_WAIT_P90 and not self.nothing_ran,
            "few_samples": len(self.reference) < MIN_SAMPLES and not self.to_these_jobs,
        }
        return [reason for reason, applies in found.items() if applies]

    def value(self, key: str) -> float:
        """Of a measure or of the cost, with the sign that makes less better."""
        if key == "cost":
            return self.cost.value
        return (self.measures.get(key) or 0) * (-1 if key in HIGHER_IS_BETTER else 1)

    def difference(self, other: "Assessment", key: str) -> tuple[float, Interval | None]:
        """A measure less the other's, with its paired 95% interval."""
        pairs = [
            (a.get(key), b.get(key)) for a, b in zip(self.per_seed, other.per_seed, strict=True)
        ]
        changes = [a - b for a, b in pairs if a is not None and b is not None]
        return float(np.mean(changes or 0)), mean_interval(changes)

    def lead_over(self, other: "Assessment", key: str = "cost") -> Lead:
        """In the cost or a measure, beyond what the seeds and shaking explain."""
        pairs = [(self, other), *zip(self.shaken, other.shaken, strict=True)]
        if key == "cost":
            ratios = [ours.cost.value / theirs.cost.value for ours, theirs in pairs]
            return lead_in_cost(self.cost, other.cost, float(np.ptp(ratios)))
        change, interval = self.difference(other, key)
        spread = float(np.ptp([ours.difference(theirs, key)[0] for ours, theirs in pairs]))
        sign = -1 if key in HIGHER_IS_BETTER else 1
        return lead(sign * change, sorted(sign * end for end in interval or [change] * 2), spread)

    def verdict(self, key: str = "cost", other: "Assessment | None" = None) -> Verdict:
        """Against the reference, or with the lead over `other` in its place."""
        fails = self.objective.has_gates and bool(self.failed_gates)
        doubts = self.doubts + ["seen"] * bool(other and other.is_seen)
        own = self.lead_over(other or self.of_reference, key)
        return verdict_of(own, fails, bool(self.harm), doubts)

    def judgement(self, key: str = "cost") -> Judgement:
        parts = np.mean([cost_parts(runs, self.reference) for runs in self.trained], axis=0)
        shaken = [each.cost.value for each in self.shaken]
        spread = float(np.ptp([self.cost.value, *shaken]))
        differences = {name: self.difference(self.of_reference, name) for name in self.measures}
        return Judgement(
            cost=self.cost.value,
            cost_interval=self.cost.interval,
            cost_parts={
                loss: None if np.isnan(part) else part
                for loss, part in zip(LOSSES, parts.tolist(), strict=True)
                if loss in self.objective.counted
            },
            samples=len(self.reference),
            verdict=self.verdict(key),
            no_winner=self.doubts,
            passes_gates=not (self.nothing_ran or self.failed_gates),
            failed_gates=self.failed_gates,
            gates={
                name: GateResult.model_validate(gate, from_attributes=True)
                for name, gate in self.gates.items()
            },
            shaken=Shaken(costs=shaken, spread=spread) if shaken else None,
            harm=self.harm,
            jobs_lost=differences.get("stopped_for_good", [0])[0],
            differences={name: each[1] for name, each in differences.items() if each[1]},
            recorded_order=self.recorded._as_a_check() if self.recorded else None,
        )

    def _as_a_check(self) -> RecordedOrder:
        return RecordedOrder(
            cost=self.cost.value,
            samples=len(self.reference),
            failed_gates=self.failed_gates,
            metrics=self.measures,
        )


def assess(
    trials: Sequence[Trial],
    reference: Trial,
    objective: Objective,
    counting: Counting = lambda ours, theirs: ours,
    ungated: Sequence[str] = (),
) -> Assessment:
    """`trials` has one for each training seed."""

    def of(trained: Sequence[Runs | None], theirs: Runs) -> Assessment:
        base, tick = theirs.outcomes, theirs.samples.scenario.spec.rules.tick
        counted = [counting(runs.outcomes, base) for runs in trained if runs]
        return Assessment(counted, base, tick, objective, ungated=ungated)

    mains, shaken, recorded = zip(*trials, strict=True)
    copies = zip(zip(*shaken, strict=True), reference.shaken, strict=False)
    return dataclasses.replace(
        of(mains, reference.main),
        shaken=[of(*copy) for copy in copies],
        recorded=of(recorded, reference.recorded) if reference.recorded and recorded[0] else None,
        is_seen=any(runs.is_seen for runs in (reference.main, *mains)),
    )
