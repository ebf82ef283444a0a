"""The default reward: minus the growth of the cost."""

import weakref
from collections.abc import Mapping

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.errors import InputError, suggest
from gpuyard.metrics import Outcome, outcome_of
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seeds import DIVISOR_SEEDS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import LOSSES

_known: weakref.WeakKeyDictionary[Scenario, np.ndarray] = weakref.WeakKeyDictionary()


def fair_share_outcome(scenario: Scenario, seed: int) -> Outcome:
    run = Run.start(scenario, seed)
    play_baseline(run, "fair-share")
    return outcome_of(run)


def divisors(scenario: Scenario) -> np.ndarray:
    """Fair share's mean loss plus its floor, on the reserved seeds. NaN for an empty class."""
    if scenario not in _known:
        seeds = DIVISOR_SEEDS if scenario.is_seeded else DIVISOR_SEEDS[:1]
        runs = [fair_share_outcome(scenario, seed) for seed in seeds]
        floors = np.mean([run.floors for run in runs], axis=0)
        losses = np.mean([run.losses for run in runs], axis=0)
        _known[scenario] = np.where(floors > 0, losses + floors, np.nan)
    return _known[scenario]


def prices(scenario: Scenario, weights: Mapping[str, float] | None = None) -> np.ndarray:
    """What one hour or GPU-hour of each loss adds to the cost. Weights default to 1 each."""
    for name, weight in (weights or {}).items():
        if name not in LOSSES:
            raise InputError(f"weights: no loss is called {name!r}; {suggest(name, LOSSES)}")
        if not 0 <= weight < np.inf:
            raise InputError(f"weights: {name} must be a number of 0 or more, not {weight}")
    scale = divisors(scenario)
    given = np.array([(weights or {}).get(name, 1.0) for name in LOSSES]) * ~np.isnan(scale)
    return np.nan_to_num(given / scale) / (given.sum() or 1)
