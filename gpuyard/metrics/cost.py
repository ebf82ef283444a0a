"""The one number that ranks policies, and the gates that a policy must pass to get credit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.accounting.losses import DECLARED

Measures = dict[str, float | None]
WEIGHTS = np.array([loss.weight for loss in DECLARED.values()], float)


@dataclass(frozen=True)
class Outcome:
    """What is kept of a run. The arrays are in the order of `LOSSES`."""

    seed: int
    measures: Measures
    losses: np.ndarray
    floors: np.ndarray  # keep a loss near zero from deciding; 0 for a class with no jobs
    # For each team, the GPU-hours that it was owed, got of those, and got in all.
    teams: dict[str, tuple[float, float, float]] = field(default_factory=dict)


def cost_parts(runs: Sequence[Outcome], reference: Sequence[Outcome]) -> np.ndarray:
    """Each loss against fair share's on the same seeds. NaN for a class with no jobs."""
    return parts_of_sums(*(table.sum(axis=0) for table in loss_tables(runs, reference)))


def cost(
    runs: Sequence[Outcome], reference: Sequence[Outcome], weights: np.ndarray = WEIGHTS
) -> float:
    return float(mean_part(cost_parts(runs, reference), weights))


def mean_part(parts: np.ndarray, weights: np.ndarray = WEIGHTS) -> np.ndarray:
    """The weighted mean along the last axis, leaving out a class with no jobs."""
    counted = (weights * ~np.isnan(parts)).sum(axis=-1)
    return np.nansum(parts * weights, axis=-1) / np.where(counted > 0, counted, 1)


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


# How far below fair share's mean a measure may be: (as a fraction of it, plus this much).
SHORTFALLS = {
    "owed_delivered": (0, 0.02),
    "occupancy": (0, 0.02),
    "work_done": (0.02, 0),
    "worst_team": (0, 0.05),
    "gang_work_done": (0.5, 0),
}
# The same for how much longer a wait may be. None is one tick.
DELAYS = {"wait_p90": (0.25, None), "wait_max": (1, None), "large_wait_p90": (0.25, HOUR)}


@dataclass(frozen=True)
class Gate:
    """A limit on one measure, set by the `reference` policy's value of it."""

    value: float
    reference: float
    limit: float
    excess: float  # how far past the limit, in units of the gate's allowance; 0 or less passes

    @property
    def passed(self) -> bool:
        return self.excess <= 0

    @property
    def miss(self) -> float:
        """How far past the limit, in the measure's own unit."""
        return 0 if self.passed else abs(self.value - self.limit)


def gates(means: Measures, reference: Measures, tick: int) -> dict[str, Gate]:
    """The gates by measure. One that has nothing to measure passes, and is left out."""
    allowances = SHORTFALLS | {key: (part, more or tick) for key, (part, more) in DELAYS.items()}
    found = {}
    for key, (fraction, margin) in allowances.items():
        ours, theirs = means.get(key), reference.get(key)
        if ours is not None and theirs is not None:
            allowed = max(theirs * fraction + margin, 1e-12) * (-1 if key in SHORTFALLS else 1)
            excess = round((ours - theirs) / allowed - 1, 9)
            found[key] = Gate(ours, theirs, theirs + allowed, excess)
    return found


def failed_gates(means: Measures, reference: Measures, tick: int) -> list[str]:
    """The measures on which a policy falls too far behind fair share to get credit."""
    return [key for key, gate in gates(means, reference, tick).items() if not gate.passed]
