"""Generalised advantages, discounted by simulated time and not by step.

Decisions come in bursts at one instant and then not for an hour, while consequences follow the
clock. Each loss has its own head, since some show their consequences sooner than others.
"""

import numpy as np

from gpuyard.sim.jit.decorators import entry


@entry
def accumulate(errors: np.ndarray, decays: np.ndarray) -> None:
    """In place, errors[t] += decays[t] x errors[t + 1], from the end back."""
    for step in range(len(errors) - 2, -1, -1):
        for head in range(errors.shape[1]):
            errors[step, head] += decays[step, head] * errors[step + 1, head]


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    hours: np.ndarray,
    discount_hours: np.ndarray,
    credit_hours: np.ndarray,
) -> np.ndarray:
    """Steps x heads. `values` has one more row, for the state after the last step."""
    spans = np.maximum(hours[:, None] / discount_hours, 1e-9)
    discount = np.exp(-spans)
    # A reward accrues all through its step, so a long step's is discounted too. Otherwise a move
    # after which nothing happens for hours would look worse than putting it off.
    errors = rewards * -np.expm1(-spans) / spans + discount * values[1:] - values[:-1]
    accumulate(errors, discount * np.exp(-hours[:, None] / credit_hours))
    return errors
