"""A policy that looks ahead: it tries each move on redrawn futures, and lets fair share play on.

    gpuyard eval ai2-88 --policy examples/look_ahead.py:policy --seeds 0:2 --out runs/look-ahead

This is the rollout algorithm of Tesauro and Galperin (1996). It never sees the true future:
`view.fork(seed)` draws the arrivals to come and the jobs' durations again.
"""

import numpy as np

import gpuyard

ROLLOUT = gpuyard.load_policy("fair-share")
FUTURES, SECONDS, MOST_MOVES = 4, 7200, 3
MARGIN = 1  # in standard errors: how clearly a move must beat fair share's own


def moves_worth_trying(view: gpuyard.View, default: int) -> list[int]:
    """The starts of funded jobs that fair share passes over, longest waiting first."""
    offers = view.candidates
    jobs = view.jobs[view.jobs.job.searchsorted(offers.job)]
    wanted = np.flatnonzero(jobs.funded & (offers.verb != "hold") & ~offers.fair_share)
    return (1 + wanted[np.argsort(jobs.gpus[wanted], kind="stable")][:MOST_MOVES]).tolist()


def reward_rate(future, action: int) -> float:
    """Rollouts end at a decision, and so at different times. Compare them by the second."""
    _, first, *_, step = future.step(action)
    _, rest, *_, rollout = future.play(ROLLOUT, max(0, SECONDS - step["dt"]))
    return (first + rest) / max(1, step["dt"] + rollout["dt"])


def policy(obs: dict[str, np.ndarray], view: gpuyard.View) -> int:
    default = ROLLOUT(obs, view)
    others = moves_worth_trying(view, default)
    if not others:
        return default
    rates = np.empty((FUTURES, 1 + len(others)))
    for number in range(FUTURES):
        # Every move meets the same futures, so that luck cancels out of their differences.
        future = view.fork(seed=view.now * FUTURES + number, seconds=2 * SECONDS)
        rates[number] = [reward_rate(future.fork(), action) for action in (default, *others)]
    gains = rates[:, 1:] - rates[:, :1]
    assured = gains.mean(axis=0) - MARGIN * gains.std(axis=0) / np.sqrt(FUTURES - 1)
    return others[assured.argmax()] if assured.max() > 0 else default
