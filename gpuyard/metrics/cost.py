"""The one number that ranks policies, and the gates that a ranked policy must pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Measures = dict[str, float | None]


@dataclass(frozen=True)
class Outcome:
    """What is kept of a run. The arrays are in the order of `LOSSES`."""

    seed: int
    measures: Measures
    losses: np.ndarray
    floors: np.ndarray  # keep a loss near zero from deciding; 0 for a class with no jobs


def cost_parts(runs: Sequence[Outcome], reference: Sequence[Outcome]) -> np.ndarray:
    """Each loss against fair share's on the same seeds. NaN for a class with no jobs."""
    return parts_of_sums(*(table.sum(axis=0) for table in loss_tables(runs, reference)))


def cost(runs: Sequence[Outcome], reference: Sequence[Outcome]) -> float:
    return float(np.nanmean(cost_parts(runs, reference)))


def loss_tables(
    runs: Sequence[Outcome], reference: Sequence[Outcome]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each seed: the policy's losses, fair share's, and the floors."""
    return (
        np.array([run.losses for run in runs]),
        np.array([run.losses for run in reference]),
        np.array([run.floors for run in reference]),
    )


def parts_of_sums(losses: np.ndarray, reference: np.ndarray, floors: np.ndarray) -> np.ndarray:
    return (losses + floors) / np.where(floors > 0, reference + floors, np.nan)


def mean_measures(runs: Sequence[Outcome]) -> Measures:
    """Each measure's mean over the seeds that have it."""
    means: Measures = {}
    for key in dict.fromkeys(key for run in runs for key in run.measures):
        values = [value for run in runs if (value := run.measures.get(key)) is not None]
        means[key] = float(np.mean(values)) if values else None
    return means


# measure: (factor, margin). The limit is fair share's mean x factor + margin.
FLOORS = {
    "owed_delivered": (1, -0.02),
    "occupancy": (1, -0.02),
    "work_done": (0.98, 0),
    "worst_team": (1, -0.05),
}
WAIT_FACTORS = {"wait_p90": 1.25, "wait_max": 2}


def gate_limits(reference: Measures, tick: int) -> dict[str, float]:
    terms = FLOORS | {key: (factor, tick) for key, factor in WAIT_FACTORS.items()}
    return {
        key: value * factor + margin
        for key, (factor, margin) in terms.items()
        if (value := reference[key]) is not None
    }


def failed_gates(means: Measures, reference: Measures, tick: int) -> list[str]:
    """The measures on which a policy falls too far behind fair share to be ranked."""
    return [
        key
        for key, limit in gate_limits(reference, tick).items()
        if (value := means[key]) is not None
        and (limit - value if key in FLOORS else value - limit) > 1e-12
    ]
