"""Generalised advantages, discounted by simulated time and not by step.

Decisions come in bursts at one instant and then not for an hour, while consequences follow the
clock. Each cost has its own head, since some show their consequences sooner than others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuyard.sim.jit.decorators import entry


class Fork(NamedTuple):
    """A row for each of its decisions, and one for the state in which it stopped."""

    hours: np.ndarray
    costs: np.ndarray  # so far, for each head
    values: np.ndarray  # of the rewards to come, for each head


def estimate_advantages(
    forks: Sequence[Fork], discount_hours: np.ndarray, credit_hours: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For the forks of one episode, which stop at one time: each decision's advantage, and its
    return for each head."""
    by_head = [
        gae(-np.diff(costs, axis=0), values, np.diff(hours), discount_hours, credit_hours)
        for hours, costs, values in forks
    ]
    returns = [fork.values[:-1] + own for fork, own in zip(forks, by_head, strict=True)]
    totals = [own.sum(axis=1) for own in by_head]
    return against_other_forks(totals, [fork.hours for fork in forks]), returns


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
    # Where a fork stops, it has no advantage left.
    curves = [(at, np.append(own, 0)) for at, own in zip(hours, advantages, strict=True)]
    result = []
    for fork, own in enumerate(advantages):
        others = [np.interp(hours[fork][:-1], *c) for at, c in enumerate(curves) if at != fork]
        result.append(own - np.mean(others, axis=0) if others else own)
    return result
