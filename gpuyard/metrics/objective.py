"""What a good policy is: weights on the named losses, and the gates.

The reward, every learner and validation take their idea of it from here. With no weights given, it
is the leaderboard's.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gpuyard.errors import InputError, suggest
from gpuyard.metrics.cost import Measures, Outcome, cost_parts, gates, mean_measures, mean_part
from gpuyard.sim.accounting.losses import DECLARED, LOSSES

GATE_PRICE = 0.1


@dataclass(frozen=True, order=True)
class Standing:
    """The better one sorts first: the cheaper of two that pass the gates, and otherwise the one
    that misses them by less. `miss` adds up log(1 + excess) over the gates that fail."""

    miss: float
    cost: float
    failed_gates: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def over(cls, scenarios: Sequence["Standing"]) -> Self:
        """Costs are averaged geometrically, as on the leaderboard."""
        cost = math.prod(each.cost ** (1 / len(scenarios)) for each in scenarios)
        failed = dict.fromkeys(gate for each in scenarios for gate in each.failed_gates)
        return cls(sum(each.miss for each in scenarios), cost, tuple(failed))

    def fitness(self, wait_penalty: float = 1) -> float:
        """For a search, whose few episodes miss a gate by chance too often for the strict order."""
        return math.log(self.cost + 1e-12) + wait_penalty * GATE_PRICE * self.miss


@dataclass(frozen=True)
class Objective:
    """Fair share costs 1. A `measure` other than the cost takes its place, and has no gates."""

    weights: Mapping[str, float] = field(default_factory=dict)
    measure: str = "cost"

    def __post_init__(self) -> None:
        for name, weight in self.weights.items():
            if name not in LOSSES:
                raise InputError(f"weights: no loss is called {name!r}; {suggest(name, LOSSES)}")
            if not 0 <= weight < np.inf:
                raise InputError(f"weights: {name} must be a number of 0 or more, not {weight}")

    @property
    def vector(self) -> np.ndarray:
        """The weights in the order of `LOSSES`."""
        return np.array(
            [self.weights.get(name, own.weight) for name, own in DECLARED.items()], float
        )

    def prices(self, divisors: np.ndarray) -> np.ndarray:
        """What a unit of each loss adds to the cost. `divisors` has fair share's losses plus their
        floors, and NaN for a class with no jobs."""
        counted = self.vector * ~np.isnan(divisors)
        return np.nan_to_num(counted / divisors) / (counted.sum() or 1)

    def standing(
        self, runs: Sequence[Outcome], reference: Sequence[Outcome], tick: int
    ) -> Standing:
        """Against fair share's runs on the same seeds."""
        cost = float(mean_part(cost_parts(runs, reference), self.vector))
        return self._gated(cost, mean_measures(runs), mean_measures(reference), tick)

    def standing_of_episode(
        self, run: Outcome, reference: Outcome, prices: np.ndarray, tick: int
    ) -> Standing:
        """At a scenario's `prices`, since one episode of fair share's makes a poor divisor."""
        ours, theirs = (prices @ (each.losses + reference.floors) for each in (run, reference))
        return self._gated(float(ours / (theirs or 1)), run.measures, reference.measures, tick)

    def _gated(self, cost: float, ours: Measures, theirs: Measures, tick: int) -> Standing:
        if self.measure != "cost":
            return Standing(0, ((ours[self.measure] or 0) + 1) / ((theirs[self.measure] or 0) + 1))
        failed = {key: gate for key, gate in gates(ours, theirs, tick).items() if not gate.passed}
        return Standing(
            sum(math.log1p(gate.excess) for gate in failed.values()), cost, tuple(failed)
        )
