"""`imitate`: learn a teacher's moves on the states that the learner itself reaches (DAgger)."""

from typing import NamedTuple

import numpy as np
import torch

from gpuyard.agents.actor import Actor
from gpuyard.agents.devices import upload
from gpuyard.envs import transitions
from gpuyard.envs.cluster import episode_of
from gpuyard.policies import load_policy
from gpuyard.policies.policy import Learned, live_rows
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.starts import new_actor
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.options import DEFAULT_MINUTES, NetworkOptions
from gpuyard.training.rollouts.batches import Choices, Decisions
from gpuyard.training.rollouts.device import policy_of
from gpuyard.training.rollouts.env_pool import EnvPool
from gpuyard.training.rollouts.tables import PackedRows, Tables, graph_tables, join

EPISODES, STEPS, REMEMBERED = 4, 1024, 8
EPOCHS, MINIBATCH = 2, 256
OTHER_START, START_INSTEAD, WARM_UP_RATE = 0.5, 0.1, 3e-3
# The rounds of a warm-up: one for every so many steps that the run will roughly have.
STEPS_A_ROUND, STEPS_A_MINUTE, ROUNDS = 500_000, 2_000_000, (2, 12)
CHANGES_HOLD = [list(CANDIDATE_FEATURES).index(name) for name in ("holds", "takes_over")]


class Lesson(NamedTuple):
    """The decisions of one update, and the teacher's action in each."""

    tables: Tables
    cluster: np.ndarray
    can_wait: np.ndarray
    labels: np.ndarray


def imitate_briefly(
    context: LearnerContext[NetworkOptions], actor: Actor
) -> tuple[int, dict[str, float]]:
    """The first update of a learner that has a teacher. It imitates loosely, so that the policy
    still sometimes picks another job than the teacher would, which it needs to find better moves.
    """
    imitation, options = Imitation(context, actor, loose=True), context.options
    budget = options.steps or (options.minutes or DEFAULT_MINUTES) * STEPS_A_MINUTE
    rounds = int(np.clip(budget / STEPS_A_ROUND, *ROUNDS))
    done = [imitation.update(number, number / rounds) for number in range(rounds)]
    return sum(steps for steps, _ in done), done[-1][1]


def _loosened(label: int, rows: np.ndarray, rng: np.random.Generator) -> int:
    """Now and then, some other start. The teacher's move stays the likeliest, and a policy that
    samples then tries other jobs, pools and victims, whose effects it can soon see."""
    starts = 1 + np.flatnonzero(~rows[:, CHANGES_HOLD].any(axis=1))
    chance = OTHER_START if label in starts else START_INSTEAD * (label == 0)
    return int(rng.choice(starts)) if len(starts) and rng.random() < chance else label


class Imitation:
    def __init__(
        self,
        context: LearnerContext[NetworkOptions],
        actor: Actor | None = None,
        loose: bool = False,
    ) -> None:
        self.context, self.loose = context, loose
        self.teacher = context.teacher or load_policy("fair-share")
        self.actor = actor or new_actor(context)
        self.optimizer = torch.optim.Adam(self.actor.parameters())
        self.envs = EnvPool(context.curriculum)
        self.memory: list[Lesson] = []

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        rng, device = self.context.rng(number), self.context.device
        # An untrained learner reaches no state worth learning, so the teacher drives at first.
        lesson, agreed = self._gather(None if number == 0 else self.actor.policy(), rng)
        self.memory = [*self.memory[1 - REMEMBERED :], lesson]
        remembered, *parts = zip(*self.memory, strict=True)
        cluster, can_wait, labels = map(np.concatenate, parts)
        decisions = Decisions(join(remembered), upload(cluster, device), device)
        batch = Choices(decisions, can_wait, labels)
        torch.manual_seed(int(rng.integers(2**62)))  # for dropout
        self.actor.train()
        rate = WARM_UP_RATE if self.loose else self.context.options.learning_rate
        self.optimizer.param_groups[0]["lr"] = rate * (1 - 0.9 * progress)
        for _ in range(EPOCHS):
            for minibatch in map(batch.select, batch.shuffled(MINIBATCH, rng)):
                loss = -minibatch.logprobs(self.actor(minibatch.obs)).mean()
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
        return len(agreed), {"imitation_loss": loss.item(), "agreement": float(agreed.mean())}

    def policy(self) -> Learned:
        return self.context.guarded(policy_of(self.actor, None))

    def state(self) -> Arrays:
        state = export_state(self.actor, self.optimizer)
        for at, (tables, *columns) in enumerate(self.memory):
            own = dict(zip(Lesson._fields[1:], columns, strict=True))
            for name, table in tables.items():
                own |= {f"{name}/rows": table.rows, f"{name}/counts": table.counts}
            state |= {f"memory/{at}/{key}": array for key, array in own.items()}
        return state

    def restore(self, state: Arrays) -> None:
        import_state(self.actor, self.optimizer, state)
        for prefix in (f"memory/{at}" for at in range(REMEMBERED)):
            if f"{prefix}/labels" in state:
                tables = {
                    name: PackedRows(
                        state[f"{prefix}/{name}/rows"], state[f"{prefix}/{name}/counts"]
                    )
                    for name in ("candidate", *self.actor.reads)
                }
                columns = (state[f"{prefix}/{key}"] for key in Lesson._fields[1:])
                self.memory.append(Lesson(tables, *columns))

    def _gather(
        self, learner: Learned | None, rng: np.random.Generator
    ) -> tuple[Lesson, np.ndarray]:
        """New decisions, and where the learner and the teacher agreed."""
        tables, steps = [], []
        for slot in self.envs.draw(EPISODES, rng):
            episode = episode_of(self.envs.episode(slot, rng))
            address = np.array([episode.run.state.address])
            for _ in range(STEPS):
                seen = episode.observation
                label = episode.legal(self.teacher.nearest_action(seen, episode.view))
                action = learner(seen, episode.view) if learner else label
                rows = live_rows(seen).copy()
                candidates = {"candidate": PackedRows(rows, np.array([len(rows)]))}
                tables.append(candidates | graph_tables(address, self.actor.reads))
                target = _loosened(label, rows, rng) if self.loose else label
                steps.append((seen["cluster"], seen["action_mask"][0] > 0, target, action == label))
                episode.step(action)
                if episode.status & transitions.DONE:
                    break
        *columns, agreed = map(np.array, zip(*steps, strict=True))
        return Lesson(join(tables), *columns), agreed
