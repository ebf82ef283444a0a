"""Whether a policy beat another on the same jobs, or why that cannot be said."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuyard.eval.statistics import (
    MIN_SAMPLES,
    Estimate,
    difference,
    estimate_cost,
    mean_over_training,
)
from gpuyard.metrics import Gate, Measures, Outcome, cost_parts, gates, mean_measures
from gpuyard.scenarios.durations import MINUTE
from gpuyard.sim.accounting.losses import LOSSES

# A cluster is idle if it is below both. There is then so little to schedule that chance decides.
IDLE_OCCUPANCY, IDLE_WAIT_P90 = 0.6, 5 * MINUTE


@dataclass(frozen=True)
class Assessment:
    """A method's runs against the reference's, seed by seed.

    `trained` has the runs of each of the method's training seeds, of which a single policy has
    one. `shaken_costs` are its costs in the reruns of a log with shaken arrivals.
    """

    name: str
    trained: Sequence[Sequence[Outcome]]
    reference: Sequence[Outcome]
    tick: int
    shaken_costs: Sequence[float] = ()

    @cached_property
    def estimates(self) -> list[Estimate]:
        return [estimate_cost(runs, self.reference) for runs in self.trained]

    @cached_property
    def cost(self) -> Estimate:
        return mean_over_training(self.estimates, self.name)

    @cached_property
    def measures(self) -> Measures:
        return mean_measures([run for runs in self.trained for run in runs])

    @cached_property
    def reference_measures(self) -> Measures:
        return mean_measures(self.reference)

    @cached_property
    def gates_by_training_seed(self) -> list[dict[str, Gate]]:
        against = self.reference_measures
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
    def passes_gates(self) -> bool:
        return not (self.nothing_ran or self.failed_gates)

    @property
    def nothing_ran(self) -> bool:
        return not (self.measures["demand_ratio"] and self.reference_measures["demand_ratio"])

    @property
    def doubts(self) -> list[str]:
        """Why these runs can name no winner, whatever their costs."""
        ours, theirs = self.measures, self.reference_measures
        found = {
            "nothing_ran": self.nothing_ran,
            "more_rejected": (ours["rejected"] or 0) > (theirs["rejected"] or 0),
            "idle": is_idle(theirs) and not self.nothing_ran,
            "few_samples": len(self.reference) < MIN_SAMPLES,
        }
        return [reason for reason, applies in found.items() if applies]

    @property
    def shaken_spread(self) -> float:
        return float(np.ptp([self.cost.value, *self.shaken_costs]))

    def beats(self, other: "Assessment") -> bool:
        """Whether it passes the gates, and costs less by more than seeds and shaking explain."""
        lead = other.cost.value - self.cost.value
        shaken = np.subtract(other.shaken_costs, self.shaken_costs)
        return bool(
            self.passes_gates
            and not self.doubts
            and difference(self.cost, other.cost)[1] < 0
            and lead > np.ptp([lead, *shaken])
        )

    def summary(self) -> dict[str, Any]:
        """The keys that `results.json` and `compare.json` share."""
        reasons, spread = self.doubts, self.shaken_spread
        if spread > 0 and abs(1 - self.cost.value) <= spread:
            reasons.append("within_shaken_spread")
        parts = np.mean([cost_parts(runs, self.reference) for runs in self.trained], axis=0)
        shaken = {"costs": list(self.shaken_costs), "spread": spread}
        return {
            "cost": self.cost.value,
            "cost_interval": self.cost.interval,
            "cost_parts": {
                loss: None if np.isnan(part) else part
                for loss, part in zip(LOSSES, parts.tolist(), strict=True)
            },
            "samples": len(self.reference),
            "verdict": self._verdict(reasons),
            "no_winner": reasons,
            "passes_gates": self.passes_gates,
            "failed_gates": self.failed_gates,
            "gates": {key: _described(gate) for key, gate in self.gates.items()},
            "shaken": shaken if self.shaken_costs else None,
        }

    def _verdict(self, reasons: list[str]) -> str:
        low, high = self.cost.interval
        if self.failed_gates:
            return "fails_gates"
        if reasons:
            return "no_winner"
        return "wins" if high < 1 else "loses" if low > 1 else "ties"


def assess(
    runs: Sequence[Outcome],
    reference: Sequence[Outcome],
    tick: int,
    shaken_costs: Sequence[float] = (),
) -> dict[str, Any]:
    """One policy's cost, interval, gates and verdict against `reference`."""
    return Assessment("", [runs], reference, tick, shaken_costs).summary()


def is_idle(means: Measures) -> bool:
    return (means["occupancy"] or 0) < IDLE_OCCUPANCY and (means["wait_p90"] or 0) < IDLE_WAIT_P90


def _described(gate: Gate) -> dict[str, Any]:
    return {key: getattr(gate, key) for key in ("value", "reference", "limit", "passed", "miss")}
