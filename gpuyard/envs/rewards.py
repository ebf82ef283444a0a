"""The default reward: minus the growth of the cost."""

import weakref
from collections.abc import Mapping, Sequence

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
        _known[scenario] = divisors_from([fair_share_outcome(scenario, seed) for seed in seeds])
    return _known[scenario]


def divisors_from(runs: Sequence[Outcome]) -> np.ndarray:
    floors = np.mean([run.floors for run in runs], axis=0)
    return np.where(floors > 0, np.mean([run.losses for run in runs], axis=0) + floors, np.nan)


def prices(scenario: Scenario, weights: Mapping[str, float] | None = None) -> np.ndarray:
    """What one hour or GPU-hour of each loss adds to the cost. Weights default to 1 each."""
    return prices_from(divisors(scenario), weights)


def prices_from(scale: np.ndarray, weights: Mapping[str, float] | None) -> np.ndarray:
    given = weight_of_each_loss(weights) * ~np.isnan(scale)
    return np.nan_to_num(given / scale) / (given.sum() or 1)


def weight_of_each_loss(weights: Mapping[str, float] | None) -> np.ndarray:
    for name, weight in (weights or {}).items():
        if name not in LOSSES:
            raise InputError(f"weights: no loss is called {name!r}; {suggest(name, LOSSES)}")
        if not 0 <= weight < np.inf:
            raise InputError(f"weights: {name} must be a number of 0 or more, not {weight}")
    return np.array([(weights or {}).get(name, 1.0) for name in LOSSES])
