"""The default reward: minus the growth of the cost."""

import weakref
from collections.abc import Sequence

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.metrics import Objective, Outcome, outcome_of
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seeds import DIVISOR_SEEDS
from gpuyard.sim.run import Run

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


def prices(scenario: Scenario, objective: Objective) -> np.ndarray:
    """What one hour or GPU-hour of each loss adds to the cost."""
    return objective.prices(divisors(scenario))
