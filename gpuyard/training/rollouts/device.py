"""Rollouts whose actions come from PyTorch: many environments take each step together.

The environments are in two halves. While the network scores one half, the other takes its step on
all cores, writing its live candidates end to end into a buffer that a GPU can read in place.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import nn

from gpuyard.agents.devices import pinned, precision, upload
from gpuyard.agents.networks import Decisions, log_softmax
from gpuyard.envs.transitions import MAX_CANDIDATES, act, reach_decision
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import state_at
from gpuyard.training.learner import LearnerContext
from gpuyard.training.rollouts.trajectory import Observations, Trajectory, finish, observe

ENVS_PER_THREAD = 32  # with fewer, handing the work over costs more than it saves
BEGIN, STOPPED = -1, -2  # in place of an action


class _Batch:
    """Some environments, and all that they have seen and done, by step and then by environment."""

    def __init__(self, runs: Sequence[Run], steps: int, context: LearnerContext) -> None:
        self.runs, self.context, count = runs, context, len(runs)
        for run in runs:
            run.make_room()
        self.addresses = np.array([run.state.address for run in runs])
        threads = max(1, min(context.workers.count, count // ENVS_PER_THREAD))
        self.parts = [
            slice(count * k // threads, count * (k + 1) // threads) for k in range(threads)
        ]
        self.buffer = pinned((count * MAX_CANDIDATES, CANDIDATE_COLUMNS), context.device)
        self.obs = Observations.zeros(steps + 1, count)
        self.actions = np.full((steps + 1, count), BEGIN)  # row 0 is before the first step
        self.logprobs = np.zeros((steps, count), np.float32)
        self.candidates: list[np.ndarray] = []
        self.live: list[torch.Tensor] = []

    def step(self, step: int) -> None:
        """Take the last actions, and observe. Each thread fills its own part of the buffer."""
        rooms = [
            self.buffer[p.start * MAX_CANDIDATES : p.stop * MAX_CANDIDATES] for p in self.parts
        ]
        tasks = [
            (self.addresses[part], self.actions[step, part], room.numpy(), self._obs(step, part))
            for part, room in zip(self.parts, rooms, strict=True)
        ]
        used = self.context.workers.map(_step, tasks) if len(tasks) > 1 else [_step(*tasks[0])]
        self.live = [room[:rows] for room, rows in zip(rooms, used, strict=True)]

    @torch.no_grad()
    def sample(self, step: int, actor: nn.Module, rng: np.random.Generator) -> bool:
        """Draw the next actions, by the Gumbel trick. False if every environment has stopped."""
        obs, device = self._obs(step, slice(None)), self.context.device
        if not obs.counts.any():
            return False
        self.candidates.append(np.concatenate([rows.numpy() for rows in self.live]))
        owner = np.repeat(np.arange(len(obs.counts)), obs.counts)
        column = 1 + np.arange(len(owner)) - (obs.counts.cumsum() - obs.counts)[owner]
        noise = rng.gumbel(size=(len(obs.counts), 1 + obs.counts.max())).astype(np.float32)
        rows = torch.cat([rows.to(device, non_blocking=True) for rows in self.live])
        decisions = Decisions(
            rows, *(upload(a, device) for a in (owner, obs.cluster, obs.can_wait))
        )
        with precision(device, self.context.options.mixed_precision):
            scores = actor(decisions)
        table = torch.full(noise.shape, -1e9, device=device)
        table[:, 0], table[decisions.owner, upload(column, device)] = log_softmax(
            scores.float(), decisions
        )
        actions = (table + upload(noise, device)).argmax(dim=1, keepdim=True)
        drawn = torch.cat([actions.float(), table.gather(1, actions)], dim=1).T.cpu().numpy()
        self.actions[step + 1] = np.where(obs.counts > 0, drawn[0], STOPPED)
        self.logprobs[step] = drawn[1]
        return True

    def trajectories(self) -> list[Trajectory]:
        counts = self.obs.counts[: len(self.candidates)]
        owner = np.repeat(np.tile(np.arange(len(self.runs)), len(counts)), counts.ravel())
        rows = np.concatenate([*self.candidates, self.buffer[:0].numpy()])
        by_env = np.split(rows[np.argsort(owner, kind="stable")], counts.sum(axis=0).cumsum()[:-1])
        return [
            finish(
                run,
                own,
                self._obs(slice(None), env),
                self.actions[1 : 1 + steps, env],
                self.logprobs[:steps, env],
            )
            for env, (run, own, steps) in enumerate(
                zip(self.runs, by_env, np.count_nonzero(counts, axis=0), strict=True)
            )
        ]

    def _obs(self, step: int | slice, env: int | slice) -> Observations:
        return Observations(*(column[step, env] for column in self.obs))


def play_on_device(
    runs: Sequence[Run],
    actor: nn.Module,
    steps: int,
    context: LearnerContext,
    rng: np.random.Generator,
) -> list[Trajectory]:
    """Up to `steps` decisions of each run. On a CPU the network has no core to spare for the
    environments, so there they are one batch."""
    half = len(runs) if context.device.type == "cpu" else -(-len(runs) // 2)
    batches = [_Batch(runs[at : at + half], steps, context) for at in range(0, len(runs), half)]
    with ThreadPoolExecutor(1) as thread:

        def start(batch: _Batch, step: int) -> Callable[[], None]:
            """Returns a function that waits until the step is taken."""
            if len(batches) == 1:
                return lambda: batch.step(step)
            return thread.submit(batch.step, step).result

        pending = {batch: start(batch, 0) for batch in batches}
        for step in range(steps):
            for batch in list(pending):
                pending.pop(batch)()
                if batch.sample(step, actor, rng):
                    pending[batch] = start(batch, step + 1)
        for wait in pending.values():
            wait()
    return [trajectory for batch in batches for trajectory in batch.trajectories()]


@entry
def _step(addresses: np.ndarray, actions: np.ndarray, rows: np.ndarray, obs: Observations) -> int:
    """Returns the rows used. An environment that cannot go on gets a count of 0."""
    used = 0
    for env in range(len(addresses)):
        s = state_at(addresses[env])
        if actions[env] == STOPPED:
            continue
        if actions[env] == BEGIN:
            reach_decision(s, MAX_CANDIDATES)
        else:
            act(s, actions[env], MAX_CANDIDATES)
        observe(s, rows[used:], obs, env)
        if s.world.done or log_is_full(s):
            obs.counts[env] = 0
        used += obs.counts[env]
    return used
