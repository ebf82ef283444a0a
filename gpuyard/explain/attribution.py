"""Which features made a network prefer one action to another."""

import numpy as np

from gpuyard.envs.spaces import Observation
from gpuyard.policies.policy import Scorer
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CANDIDATE_FEATURES

NAMES = list(CANDIDATE_FEATURES)
STOPS, MOST_NAMED = 4, 3


def contributions(policy: Scorer, observation: Observation, won: int, lost: int) -> np.ndarray:
    """Each feature's part in the gap between two actions' scores. Waiting is a row of zeros.

    A part is the effect of switching that feature alone, averaged along the straight line from
    the loser's row to the winner's. For a linear score that is exact.
    """
    winner, loser = (observation["candidates"][a - 1] * (a > 0) for a in (won, lost))
    line = loser + np.linspace(0, 1, STOPS)[:, None, None] * (winner - loser)
    switched = [
        np.where(np.eye(CANDIDATE_COLUMNS, dtype=bool), row, line) for row in (winner, loser)
    ]
    rows = np.concatenate(switched).reshape(-1, CANDIDATE_COLUMNS)
    probe = observation | {"candidates": rows, "action_mask": np.ones(1 + len(rows), np.int8)}
    with_winner, with_loser = policy.scores(probe)[1:].reshape(2, STOPS, CANDIDATE_COLUMNS)
    return (with_winner - with_loser).mean(axis=0)


def deciding(parts: np.ndarray) -> str:
    """The features that spoke most for the winner."""
    named = [index for index in np.argsort(-parts)[:MOST_NAMED] if parts[index] > 0.005]
    return (
        ", ".join(f"{NAMES[i]} ({parts[i]:+.2f})" for i in named) or "none: the scores were alike"
    )
