"""Rollouts whose actions come from PyTorch: many environments take each step together.

The environments are in two halves. While the network scores one half, the other takes its step on
all cores, writing its live candidates end to end into a buffer that a GPU can read in place.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from gpuyard.agents.actor import Actor, log_softmax
from gpuyard.agents.devices import pinned, precision, upload
from gpuyard.envs.transitions import MAX_CANDIDATES, act, reach_decision
from gpuyard.eval.workers import RayWorkers
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import state_at
from gpuyard.training.learner import LearnerContext
from gpuyard.training.rollouts.batches import Decisions
from gpuyard.training.rollouts.tables import Table, Tables, graph_tables, join
from gpuyard.training.rollouts.trajectory import Observations, Trajectory, finish, observe

ENVS_PER_THREAD = 32  # with fewer, handing the work over costs more than it saves
BEGIN, STOPPED = -1, -2  # in place of an action


class _Batch:
    """Some environments, and all that they have seen and done, by step and then by environment."""

    def __init__(
        self, runs: Sequence[Run], actor: Actor, steps: int, context: LearnerContext
    ) -> None:
        self.runs, self.actor, self.context, count = runs, actor, context, len(runs)
        for run in runs:
            run.make_room()
        self.addresses = np.array([run.state.address for run in runs])
        cores = 1 if isinstance(context.workers, RayWorkers) else context.workers.count
        threads = max(1, min(cores, count // ENVS_PER_THREAD))
        self.parts = [
            slice(count * k // threads, count * (k + 1) // threads) for k in range(threads)
        ]
        self.buffer = pinned((count * MAX_CANDIDATES, CANDIDATE_COLUMNS), context.device)
        self.obs = Observations.zeros(steps + 1, count)
        self.actions = np.full((steps + 1, count), BEGIN)  # row 0 is before the first step
        self.logprobs = np.zeros((steps, count), np.float32)
        self.history: list[Tables] = []  # for each step, a decision for each environment
        self.live: list[torch.Tensor] = []

    def step(self, step: int) -> None:
        """Take the last actions, and observe. Each thread fills its own part of the buffer."""
        tasks = [(step, part) for part in self.parts]
        call = self.context.workers.map if len(tasks) > 1 else itertools.starmap
        self.live, tables = map(list, zip(*call(self._step_part, tasks), strict=True))
        self.latest = join(tables)

    def _step_part(self, step: int, part: slice) -> tuple[torch.Tensor, Tables]:
        room = self.buffer[part.start * MAX_CANDIDATES : part.stop * MAX_CANDIDATES]
        addresses, obs = self.addresses[part], self._obs(step, part)
        rows = room[: _step(addresses, self.actions[step, part], room.numpy(), obs)]
        tables = {"candidate": Table(rows.numpy(), obs.counts)}
        return rows, tables | graph_tables(addresses, self.actor.reads)

    @torch.no_grad()
    def sample(self, step: int, rng: np.random.Generator) -> bool:
        """Draw the next actions, by the Gumbel trick. False if every environment has stopped."""
        obs, device = self._obs(step, slice(None)), self.context.device
        if not len(going := obs.counts.nonzero()[0]):
            return False
        self.history.append(self.latest)
        rows = torch.cat([rows.to(device, non_blocking=True) for rows in self.live])
        inputs = Decisions(self.latest, obs.cluster, device, candidate=rows).inputs(going)
        with precision(device, self.context.options.mixed_precision):
            scores = self.actor(inputs)
        counts, owner = obs.counts[going], inputs["candidate_batch"]
        column = 1 + np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        noise = rng.gumbel(size=(len(going), 1 + counts.max())).astype(np.float32)
        table = torch.full(noise.shape, -1e9, device=device)
        table[:, 0], table[owner, upload(column, device)] = log_softmax(
            scores.float(), owner, upload(obs.can_wait[going], device)
        )
        actions = (table + upload(noise, device)).argmax(dim=1, keepdim=True)
        drawn = torch.cat([actions.float(), table.gather(1, actions)], dim=1).T.cpu().numpy()
        self.actions[step + 1] = STOPPED
        self.actions[step + 1, going], self.logprobs[step, going] = drawn
        return True

    def trajectories(self) -> list[Trajectory]:
        tables, result = join(self.history or [self.latest]), []
        for env, run in enumerate(self.runs):
            steps = np.count_nonzero(self.obs.counts[: len(self.history), env])
            picked = env + len(self.runs) * np.arange(steps)
            own = {name: table.take(picked) for name, table in tables.items()}
            actions, logprobs = self.actions[1 : 1 + steps, env], self.logprobs[:steps, env]
            result.append(finish(run, own, self._obs(slice(None), env), actions, logprobs))
        return result

    def _obs(self, step: int | slice, env: int | slice) -> Observations:
        return Observations(*(column[step, env] for column in self.obs))


def play_on_device(
    runs: Sequence[Run],
    actor: Actor,
    steps: int,
    context: LearnerContext,
    rng: np.random.Generator,
) -> list[Trajectory]:
    """Up to `steps` decisions of each run. On a CPU the network has no core to spare for the
    environments, so there they are one batch."""
    half = len(runs) if context.device.type == "cpu" else -(-len(runs) // 2)
    batches = [
        _Batch(runs[at : at + half], actor, steps, context) for at in range(0, len(runs), half)
    ]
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
                if batch.sample(step, rng):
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
