"""What a good policy is: weights on the named losses, and the gates.

The reward, every learner, validation and evaluation take their idea of it from here. With no
weights given, it is the leaderboard's.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Self

import numpy as np

from gpuyard.errors import InputError, suggest
from gpuyard.metrics.cost import WEIGHTS, Measures, Outcome, cost, gates, mean_measures
from gpuyard.sim.accounting.losses import DECLARED, LOSSES

GATE_PRICE = 0.1
OBJECTIVES = ("cost", "jct", "slowdown")
# One of those names, or the weights of the losses that count, which as text are `owed=2,waste=1`.
ObjectiveLike = str | Mapping[str, float]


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
        _check("weights", self.weights)
        if not self.vector.any():
            raise InputError("weights: give at least one loss a weight above 0")

    @classmethod
    def of(cls, objective: ObjectiveLike, weights: Mapping[str, float] | None = None) -> Self:
        """`weights` change those that the `objective` gives."""
        if objective == "cost":
            return cls(weights or {})
        own = _parsed(objective) if isinstance(objective, str) else dict(objective)
        _check("objective", own)
        return cls(dict.fromkeys(LOSSES, 0) | own | dict(weights or {}))

    @property
    def counted(self) -> dict[str, float]:
        """The losses that have a weight."""
        return {name: x for name, x in zip(LOSSES, self.vector.tolist(), strict=True) if x}

    @property
    def described(self) -> str | dict[str, float]:
        """As `objective=` would give it."""
        named = (name for name in OBJECTIVES if Objective.of(name).counted == self.counted)
        return next(named, self.counted)

    @property
    def has_gates(self) -> bool:
        """The gates keep a policy from gaming the cost's losses, and bind no other question."""
        return self.measure == "cost" and bool(self.vector @ WEIGHTS)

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
        value = cost(runs, reference, self.vector)
        return self._gated(value, mean_measures(runs), mean_measures(reference), tick)

    def standing_of_episode(
        self, run: Outcome, reference: Outcome, prices: np.ndarray, tick: int
    ) -> Standing:
        """At a scenario's `prices`, since one episode of fair share's makes a poor divisor."""
        ours, theirs = (prices @ (each.losses + reference.floors) for each in (run, reference))
        return self._gated(float(ours / (theirs or 1)), run.measures, reference.measures, tick)

    def _gated(self, cost: float, ours: Measures, theirs: Measures, tick: int) -> Standing:
        if self.measure != "cost":
            return Standing(0, ((ours[self.measure] or 0) + 1) / ((theirs[self.measure] or 0) + 1))
        found = gates(ours, theirs, tick) if self.has_gates else {}
        failed = {key: gate for key, gate in found.items() if not gate.passed}
        return Standing(
            sum(math.log1p(gate.excess) for gate in failed.values()), cost, tuple(failed)
        )


def _parsed(text: str) -> dict[str, float]:
    if text in OBJECTIVES:
        return {text: 1}
    try:
        pairs = (pair.split("=") for pair in text.split(","))
        return {name.strip(): float(weight) for name, weight in pairs}
    except ValueError:
        hint = f"{suggest(text, OBJECTIVES)}, or write weights, as in owed=2,waste=1"
        raise InputError(f"objective: none is called {text!r}; {hint}") from None


def _check(option: str, weights: Mapping[str, float]) -> None:
    for name, weight in weights.items():
        if name not in LOSSES:
            raise InputError(f"{option}: no loss is called {name!r}; {suggest(str(name), LOSSES)}")
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise InputError(f"{option}: {name} must be a number of 0 or more, not {weight!r}")
