"""Generalised advantages, discounted by simulated time and not by step.

Decisions come in bursts at one instant and then not for an hour, while consequences follow the
clock. Each cost has its own head, since some show their consequences sooner than others.
"""

from collections.abc import Sequence

import numpy as np

from gpuyard.sim.jit.decorators import entry


@entry
def _accumulate(deltas: np.ndarray, decays: np.ndarray) -> None:
    """In place, deltas[t] += decays[t] x deltas[t + 1], from the end back."""
    for step in range(len(deltas) - 2, -1, -1):
        for head in range(deltas.shape[1]):
            deltas[step, head] += decays[step, head] * deltas[step + 1, head]


def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    dt: np.ndarray,
    discount_hours: np.ndarray,
    credit_hours: np.ndarray,
) -> np.ndarray:
    """Steps x heads, with gamma = exp(-dt / discount_hours) and lambda = exp(-dt / credit_hours).

    `values` has one more row, for the state after the last step.
    """
    spans = np.maximum(dt[:, None] / discount_hours, 1e-9)
    gamma = np.exp(-spans)
    # A reward accrues all through its step, so a long step's is discounted too. Otherwise a move
    # after which nothing happens for hours would look worse than putting it off.
    deltas = rewards * -np.expm1(-spans) / spans + gamma * values[1:] - values[:-1]
    _accumulate(deltas, gamma * np.exp(-dt[:, None] / credit_hours))
    return deltas


def against_other_forks(
    advantages: Sequence[np.ndarray], hours: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Each fork's advantages, less the mean of the other forks' at the same simulated time.

    This is the input-dependent baseline of Mao et al. (ICLR 2019). It does not depend on the fork's
    own actions, so it takes out noise and adds no bias.
    """
    forks, result = list(zip(advantages, hours, strict=True)), []
    for own, times in forks:
        others = [np.interp(times, at, each, right=0) for each, at in forks if each is not own]
        result.append(own - np.mean(others, axis=0) if others else own)
    return result
