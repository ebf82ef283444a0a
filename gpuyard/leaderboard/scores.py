"""What the leaderboard keeps of one run: enough to work out its cost and its gates again."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    NonNegativeFloat,
    SerializationInfo,
    field_serializer,
    field_validator,
)

from gpuyard.metrics import Outcome
from gpuyard.scenarios.documents import Model
from gpuyard.sim.accounting.losses import DECLARED, LOSSES

# Those with a gate, and the debug wait. Suites up to 3 lack the last.
MEASURES = (
    *("owed_delivered", "occupancy", "work_done", "worst_team", "wait_p90", "wait_max"),
    *("debug_wait_p90", "large_wait_p90", "gang_work_done"),
)
DIGITS = 9  # sums of floats may differ beyond this between machines

# Format 1 of a result file, and suites up to 3, list these without their names.
LISTED = ("owed", "waste", "debug_queue", "small_queue", "large_queue")


def _named(stored: Any) -> Any:
    if isinstance(stored, list | tuple) and len(stored) == len(LISTED):
        return dict(zip(LISTED, stored, strict=True))
    return stored


ByLoss = Annotated[dict[str, NonNegativeFloat], BeforeValidator(_named)]


def rounded(value: float) -> float:
    return float(f"{value:.{DIGITS}g}")


class Score(Model):
    seed: int
    losses: ByLoss
    floors: ByLoss
    measures: dict[str, float | None]

    @field_validator("measures")
    @classmethod
    def _all_measures(cls, measures: dict[str, float | None]) -> dict[str, float | None]:
        if tuple(measures) not in (MEASURES, MEASURES[:-1]):
            raise ValueError(f"expected exactly {', '.join(MEASURES)}")
        return measures

    @field_validator("losses", "floors")
    @classmethod
    def _all_that_count(cls, stored: dict[str, float]) -> dict[str, float]:
        """One that was left out would count as 0."""
        for name, loss in DECLARED.items():
            if loss.weight and name not in stored:
                raise ValueError(f"{name} is missing")
        return stored

    @field_serializer("losses", "floors")
    def _for_a_hash(self, stored: dict[str, float], info: SerializationInfo) -> Any:
        return list(stored.values()) if info.context == "hash" else stored

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        measures = {key: outcome.measures[key] for key in MEASURES}
        return cls(
            seed=outcome.seed,
            losses=_by_name(outcome.losses.clip(0)),
            floors=_by_name(outcome.floors),
            measures={
                k: None if value is None else rounded(value) for k, value in measures.items()
            },
        )

    def outcome(self) -> Outcome:
        """A loss that is newer than the file has no floor, and so no part in a cost."""
        losses, floors = (
            [own.get(name, 0) for name in LOSSES] for own in (self.losses, self.floors)
        )
        return Outcome(self.seed, self.measures, np.array(losses, float), np.array(floors, float))

    def difference(self, truth: Self) -> str | None:
        """The first number that is not the truth's, in words."""
        theirs = truth._numbers()
        for name, value in self._numbers().items():
            if not agree(value, theirs.get(name)):
                return f"{name} is {value} in the file, but {theirs.get(name)} when rerun"
        return None

    def _numbers(self) -> dict[str, float | None]:
        losses = {f"the loss {name}": v for name, v in self.losses.items()}
        floors = {f"the floor of {name}": v for name, v in self.floors.items()}
        return {**losses, **floors, **self.measures}


def _by_name(values: np.ndarray) -> dict[str, float]:
    """The losses that the cost counts."""
    pairs = zip(DECLARED.items(), values, strict=True)
    return {name: rounded(value) for (name, loss), value in pairs if loss.weight}


def agree(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=3 * 10.0 ** (1 - DIGITS), abs_tol=1e-9)
