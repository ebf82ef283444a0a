"""From scores to an action: the highest, or a draw from their softmax.

A policy that samples takes its random number from a hash of its seed and of what there is to
decide. So a run repeats exactly on any machine, a snapshot gets the simulator's decisions, and a
daemon that asks every few seconds gets no more tries at a move than the policy had in training: a
new draw comes only when the jobs change, or with the next tick.
"""

import math

import numpy as np

from gpuyard.sim.jit.decorators import entry, inline, kernel
from gpuyard.sim.tables.state import State, state_at

GREEDY = -1  # in place of a seed
WORD = 2**32


@inline
def _mix(digest: int, value: int) -> int:
    """A 32-bit hash in whole numbers that never overflow."""
    x = (digest + value % WORD + 0x9E3779B9) % WORD
    for _ in range(2):
        x = (x ^ x >> 16) * 0x45D9F3B % WORD
    return x ^ x >> 16


@kernel
def draw(s: State, seed: int) -> float:
    """A number in [0, 1) for this decision."""
    digest = _mix(_mix(0, seed), s.world.now // s.world.tick)
    for job_class in range(len(s.world.queued_gpus)):
        digest = _mix(digest, s.world.queued_gpus[job_class])
    for p in range(len(s.pools)):
        digest = _mix(digest, s.pools[p].free)
    for at in range(s.world.candidate_count):
        move = s.candidates[at]
        digest = _mix(_mix(digest, s.jobs[move.job].submit), 4 * move.pool + move.verb)
    return digest / WORD


@kernel
def best_action(scores: np.ndarray, count: int) -> int:
    """The first of the highest scores. A NaN never makes it an illegal wait."""
    best = 0 if scores[0] == 0 else 1
    for action in range(1, 1 + count):
        if scores[action] > scores[best]:
            best = action
    return best


@kernel
def sample_action(scores: np.ndarray, count: int, uniform: float) -> int:
    """Draw from the softmax with `uniform` in [0, 1).

    It works in doubles, so that the last bit of one library's `exp` does not change a schedule.
    """
    action = best_action(scores, count)
    top, total = np.float64(scores[action]), 0.0
    for at in range(1 + count):
        total += math.exp(scores[at] - top)
    left = uniform * total
    for at in range(1 + count):
        left -= math.exp(scores[at] - top)
        if left < 0:
            return at
    return action


@entry
def choose_action(s: State, scores: np.ndarray, seed: int) -> int:
    """`scores` has one for waiting, 0 or minus infinity, and then one for each candidate."""
    count = s.world.candidate_count
    if seed == GREEDY:
        return best_action(scores, count)
    return sample_action(scores, count, draw(s, seed))


@entry
def choose_actions(
    addresses: np.ndarray,
    scores: np.ndarray,
    seed: int,
    until: int,
    room: np.ndarray,
    actions: np.ndarray,
) -> bool:
    """For several runs, whose candidates' `scores` lie end to end. False if one has ended."""
    first = 0
    for at in range(len(addresses)):
        s = state_at(addresses[at])
        if s.world.done or s.world.now >= until:
            return False
        room[0] = 0 if s.world.can_wait else -np.inf
        for index in range(s.world.candidate_count):
            room[1 + index] = scores[first + index]
        actions[at] = choose_action(s, room, seed)
        first += s.world.candidate_count
    return True
