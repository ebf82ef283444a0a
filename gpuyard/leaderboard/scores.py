"""What the leaderboard keeps of one run: enough to work out its cost and its gates again."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator

from gpuyard.metrics import Outcome
from gpuyard.metrics.cost import DELAYS, SHORTFALLS
from gpuyard.scenarios.documents import Model
from gpuyard.sim.tables.records import LOSSES

MEASURES = (*SHORTFALLS, *DELAYS, "debug_wait_p90", "large_wait_p90")
DIGITS = 9  # sums of floats may differ beyond this between machines

Five = Annotated[
    tuple[NonNegativeFloat, ...], Field(min_length=len(LOSSES), max_length=len(LOSSES))
]


def rounded(value: float) -> float:
    return float(f"{value:.{DIGITS}g}")


class Score(Model):
    seed: int
    losses: Five
    floors: Five
    measures: dict[str, float | None]

    @field_validator("measures")
    @classmethod
    def _all_measures(cls, measures: dict[str, float | None]) -> dict[str, float | None]:
        if tuple(measures) != MEASURES:
            raise ValueError(f"expected exactly {', '.join(MEASURES)}")
        return measures

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        measures = {key: outcome.measures[key] for key in MEASURES}
        return cls(
            seed=outcome.seed,
            losses=tuple(rounded(max(loss, 0)) for loss in outcome.losses),
            floors=tuple(map(rounded, outcome.floors)),
            measures={
                k: None if value is None else rounded(value) for k, value in measures.items()
            },
        )

    def outcome(self) -> Outcome:
        return Outcome(self.seed, self.measures, np.array(self.losses), np.array(self.floors))

    def difference(self, truth: Self) -> str | None:
        """The first number that is not the truth's, in words."""
        theirs = truth._numbers()
        for name, value in self._numbers().items():
            if not agree(value, theirs[name]):
                return f"{name} is {value} in the file, but {theirs[name]} when rerun"
        return None

    def _numbers(self) -> dict[str, float | None]:
        losses = {f"the loss {name}": v for name, v in zip(LOSSES, self.losses, strict=True)}
        floors = {f"the floor of {name}": v for name, v in zip(LOSSES, self.floors, strict=True)}
        return {**losses, **floors, **self.measures}


def agree(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=3 * 10.0 ** (1 - DIGITS), abs_tol=1e-9)
