"""Runs whose actions come from PyTorch, on any device: many of them take each step together.

A step is one compiled call, which acts in every run and packs the next candidates end to end, and
one call of the network. Several threads each step runs of their own, so while one waits for the
device the others have the cores.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from gpuyard.agents.actor import Actor
from gpuyard.agents.copies import copy_of
from gpuyard.agents.devices import upload
from gpuyard.envs.observations import graph_parts
from gpuyard.envs.transitions import MAX_CANDIDATES, act, reach_decision
from gpuyard.errors import InputError
from gpuyard.policies.network import graph_inputs
from gpuyard.policies.policy import Learned
from gpuyard.policies.sampling import GREEDY, choose_action, sample_action
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS, describe
from gpuyard.sim.run import Run
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import state_at
from gpuyard.training.rollouts.tables import Tables, join, tables_of
from gpuyard.training.rollouts.tape import Tape, Trajectory, is_full, record


class Stage(NamedTuple):
    """The decisions of the runs that have not stopped. `owner` says whose each of `rows` is."""

    forks: np.ndarray
    addresses: np.ndarray
    cluster: np.ndarray
    rows: np.ndarray
    owner: np.ndarray
    scores: np.ndarray  # room for one decision's


def play_on_device(
    runs: Sequence[Run], actor: Actor, tape: Tape, seed: int
) -> tuple[list[Trajectory], Tape]:
    """Sample actions until each run's pause. The tape comes back, since it may have grown."""
    began = [run.state.world.copy() for run in runs]
    tape.used[:] = 0
    tape, seen = _play(runs, actor, tape, np.random.default_rng(seed), GREEDY)
    tables, played = join(seen) if seen else {}, []
    for fork, run in enumerate(runs):
        own = tape.trajectory(fork, run, began[fork])
        own.tables.update({name: t.take(own.steps["number"][:-1]) for name, t in tables.items()})
        played.append(own)
    return played, tape


@dataclass(eq=False)
class OnDevice(Learned):
    """A network that is being trained, played where it is, with the draws of its file."""

    actor: Actor
    takes_batch = True

    def play_together(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self.take_charge(run)
        seed = GREEDY if self.sampling_seed is None else self.sampling_seed
        _play(runs, self.actor, Tape.blank(0, np.zeros(0, np.int64), False), None, seed)

    def storable(self) -> Learned:
        stored = self.actor.policy(self.sampling_seed)
        return dataclasses.replace(stored, guards=self.guards, predicts=self.predicts)


def policy_of(actor: Actor, sampling_seed: int | None) -> Learned:
    if actor.is_compiled:
        return actor.policy(sampling_seed)
    return OnDevice(actor.name, actor, sampling_seed=sampling_seed)


@torch.no_grad()
def _play(
    runs: Sequence[Run], actor: Actor, tape: Tape, rng: np.random.Generator | None, seed: int
) -> tuple[Tape, list[Tables]]:
    """With `rng` it draws from that, and records. Otherwise it draws as a policy with `seed`."""
    # A user's network may keep what it computes, and other threads play it too.
    actor, device = copy_of(actor).eval(), next(actor.parameters()).device
    count, room = len(runs), len(runs) * MAX_CANDIDATES
    stage = Stage(
        np.arange(count),
        np.array([run.state.address for run in runs]),
        np.empty((count, CLUSTER_COLUMNS), np.float32),
        np.empty((room, CANDIDATE_COLUMNS), np.float32),
        np.empty(room, np.int64),
        np.empty(1 + MAX_CANDIDATES, np.float32),
    )
    scores, uniforms, scored, needs_room = np.zeros(0, np.float32), np.zeros(0), 0, True
    seen: list[Tables] = []
    while True:
        if needs_room:
            tape = tape if rng is None else tape.with_room()
            for run in runs:
                run.make_room()
        first = scored - count
        count, rows, needs_room = _step(stage, count, scores, uniforms, seed, tape, first)
        if count == 0:
            return tape, seen
        graph = graph_parts(stage.addresses[:count], actor.reads)
        inputs = graph_inputs(graph, actor.reads) | {"cluster": stage.cluster[:count]}
        inputs |= {"candidate": stage.rows[:rows], "candidate_batch": stage.owner[:rows]}
        scores = actor({key: upload(x, device) for key, x in inputs.items()}).cpu().numpy()
        if not actor.is_ours and not np.isfinite(scores).all():
            raise InputError(f"{actor.name}: it gives a score of NaN, or of infinity")
        scores, scored = np.ascontiguousarray(scores), scored + count
        if rng is not None:
            uniforms = rng.random(count)
            seen.append(tables_of(graph, actor.reads))


@entry
def _step(
    stage: Stage,
    count: int,
    scores: np.ndarray,
    uniforms: np.ndarray,
    seed: int,
    tape: Tape,
    first_number: int,
) -> tuple[int, int, bool]:
    """Act on the `scores`, if there are any yet, and stage the next decisions. Returns how many
    runs go on, their candidates, and whether a log or the tape must grow."""
    first, needs_room = 0, False
    for at in range(count):
        s, fork = state_at(stage.addresses[at]), stage.forks[at]
        if len(scores) == 0:
            reach_decision(s, MAX_CANDIDATES)
            continue
        rows = stage.rows[first : first + s.world.candidate_count]
        stage.scores[0] = 0 if s.world.can_wait else -np.inf
        for index in range(len(rows)):
            stage.scores[1 + index] = scores[first + index]
        first += len(rows)
        if len(uniforms) == 0:
            action = choose_action(s, stage.scores, seed)
        else:
            action = sample_action(stage.scores, len(rows), uniforms[at])
            if record(s, tape, fork, rows, stage.cluster[at], stage.scores, action):
                tape.steps[fork, tape.used[fork, 0] - 1].number = first_number + at
                needs_room |= is_full(tape, fork)
        act(s, action, MAX_CANDIDATES)
    going = used = 0
    for at in range(count):
        s = state_at(stage.addresses[at])
        if s.world.candidate_count == 0:
            continue
        stage.forks[going], stage.addresses[going] = stage.forks[at], stage.addresses[at]
        describe(s, stage.rows[used:], stage.cluster[going])
        for index in range(s.world.candidate_count):
            stage.owner[used + index] = going
        going, used = going + 1, used + s.world.candidate_count
        needs_room |= log_is_full(s)
    return going, used, needs_room
