"""A learned policy's network, in compiled code: a linear term plus two ReLU layers.

One network scores every candidate from its row and the cluster's. Waiting scores 0.
"""

from typing import NamedTuple, Self

import numpy as np

from gpuyard.envs.transitions import act, reach_decision
from gpuyard.policies.sampling import choose_action, sample_action
from gpuyard.sim.jit.decorators import entry, inline, kernel, numeric
from gpuyard.sim.jit.instructions import LANES, add, scaled, store
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS, describe
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import State

DECISIONS_PER_CALL = 20_000  # Python sees Ctrl-C only between calls


class Weights(NamedTuple):
    """Float32 arrays, matrices as inputs x outputs. A width of 0 is a linear score."""

    linear: np.ndarray
    candidate: np.ndarray
    cluster: np.ndarray
    first_bias: np.ndarray
    hidden: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray

    @classmethod
    def zeros(cls, width: int = 0) -> Self:
        shapes = (
            CANDIDATE_COLUMNS,
            (CANDIDATE_COLUMNS, width),
            (CLUSTER_COLUMNS, width),
            width,
            (width, width),
            width,
            width,
        )
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))

    @classmethod
    def of_linear(cls, linear: np.ndarray) -> Self:
        return cls.zeros()._replace(linear=np.array(linear, np.float32))


class Scratch(NamedTuple):
    """Room for one decision, since kernels cannot allocate."""

    rows: np.ndarray
    cluster: np.ndarray
    scores: np.ndarray
    layers: np.ndarray

    @classmethod
    def make(cls, weights: Weights, max_candidates: int) -> Self:
        shapes = (
            (max_candidates, CANDIDATE_COLUMNS),
            CLUSTER_COLUMNS,
            1 + max_candidates,
            (3, len(weights.output)),
        )
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


@inline
def _dense(
    inputs: np.ndarray, matrix: np.ndarray, bias: np.ndarray, out: np.ndarray, sparse: bool
) -> None:
    """out = bias + inputs @ matrix. It adds four inputs at a time, in the same order on any
    processor. Most sections of a `sparse` row do not describe its move, and are 0."""
    wide, whole = len(out) // LANES * LANES, len(inputs) // 4 * 4
    for k in range(0, wide, LANES):
        total = scaled(bias, k, 1)
        for i in range(0, whole, 4):
            a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
            if not (sparse and (a == 0) & (b == 0) & (c == 0) & (d == 0)):
                part = add(scaled(matrix[i], k, a), scaled(matrix[i + 1], k, b))
                part = add(add(part, scaled(matrix[i + 2], k, c)), scaled(matrix[i + 3], k, d))
                total = add(total, part)
        for i in range(whole, len(inputs)):
            total = add(total, scaled(matrix[i], k, inputs[i]))
        store(out, k, total)
    if wide < len(out):
        _dense_from(wide, inputs, matrix, bias, out)


@kernel
def _dense_from(
    start: int, inputs: np.ndarray, matrix: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """The same for the last outputs, which are too few to fill the lanes."""
    rest, whole = out[start:], len(inputs) // 4 * 4
    for k in range(len(rest)):
        rest[k] = bias[start + k]
    for i in range(0, whole, 4):
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        if (a == 0) & (b == 0) & (c == 0) & (d == 0):
            continue
        first, second = matrix[i, start:], matrix[i + 1, start:]
        third, fourth = matrix[i + 2, start:], matrix[i + 3, start:]
        for k in range(len(rest)):
            rest[k] += a * first[k] + b * second[k] + c * third[k] + d * fourth[k]
    for i in range(whole, len(inputs)):
        for k in range(len(rest)):
            rest[k] += inputs[i] * matrix[i, start + k]


@numeric
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    """In doubles, so that the order in which a processor adds is lost when a score is rounded."""
    total = 0.0
    for k in range(len(left)):
        total += np.float64(left[k]) * np.float64(right[k])
    return total


@kernel
def _rectify(values: np.ndarray) -> None:
    for k in range(len(values)):
        values[k] = max(values[k], np.float32(0))


@entry
def score(
    weights: Weights, rows: np.ndarray, cluster: np.ndarray, can_wait: bool, scratch: Scratch
) -> None:
    """Write each action's score in `scratch.scores`."""
    shared, first, second = scratch.layers[0], scratch.layers[1], scratch.layers[2]
    scratch.scores[0] = 0 if can_wait else -np.inf
    _dense(cluster, weights.cluster, weights.first_bias, shared, False)
    for at in range(len(rows)):
        total = _dot(rows[at], weights.linear)
        if len(shared) > 0:
            _dense(rows[at], weights.candidate, shared, first, True)
            _rectify(first)
            _dense(first, weights.hidden, weights.second_bias, second, False)
            _rectify(second)
            total += _dot(second, weights.output)
        scratch.scores[1 + at] = total


@entry
def play(
    s: State, weights: Weights, scratch: Scratch, seed: int, uniforms: np.ndarray, until: int
) -> None:
    """Play up to `DECISIONS_PER_CALL` decisions, and none from the time `until`.

    Any `uniforms` take the place of `seed`'s draws.
    """
    world, max_candidates = s.world, len(scratch.rows)
    reach_decision(s, max_candidates)
    for decision in range(DECISIONS_PER_CALL):
        if world.done or world.now >= until or log_is_full(s):
            return
        describe(s, scratch.rows, scratch.cluster)
        count = world.candidate_count
        score(weights, scratch.rows[:count], scratch.cluster, world.can_wait, scratch)
        if len(uniforms):
            action = sample_action(scratch.scores, count, uniforms[decision])
        else:
            action = choose_action(s, scratch.scores, seed)
        act(s, action, max_candidates)
