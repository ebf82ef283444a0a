"""Which features made a network prefer one action to another."""

import numpy as np

from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.policies.policy import Learned
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CANDIDATE_FEATURES

NAMES = list(CANDIDATE_FEATURES)
STOPS, MOST_NAMED = 4, 3


def contributions(
    policy: Learned, observation: Observation, view: View, won: int, lost: int
) -> np.ndarray:
    """Each feature's part in the gap between two actions' scores. Waiting is a row of zeros.

    A part is the effect of switching that feature alone, averaged along the straight line from
    the loser's row to the winner's. For a linear score that is exact. What a network sees of the
    other candidates, the hosts and the teams is left as it is.
    """
    winner, loser = (observation["candidates"][a - 1] * (a > 0) for a in (won, lost))
    line = loser + np.linspace(0, 1, STOPS)[:, None, None] * (winner - loser)
    differ, parts = winner != loser, np.zeros(CANDIDATE_COLUMNS)
    switches = np.eye(CANDIDATE_COLUMNS, dtype=bool)[differ]
    rows = np.concatenate([np.where(switches, row, line) for row in (winner, loser)])
    scores = policy.scores_in_place(
        observation, view, won or lost, rows.reshape(-1, CANDIDATE_COLUMNS)
    )
    with_winner, with_loser = scores.reshape(2, STOPS, len(switches))
    parts[differ] = (with_winner - with_loser).mean(axis=0)
    return parts


def deciding(parts: np.ndarray) -> str:
    """The features that spoke most for the winner."""
    named = [index for index in np.argsort(-parts)[:MOST_NAMED] if parts[index] > 0.005]
    return (
        ", ".join(f"{NAMES[i]} ({parts[i]:+.2f})" for i in named) or "none: the scores were alike"
    )
