"""`imitate`: learn a teacher's moves on the states that the learner itself reaches (DAgger)."""

from typing import Any

import numpy as np
import torch

from gpuyard.agents.actor import Actor
from gpuyard.envs import transitions
from gpuyard.envs.episode import Episode
from gpuyard.policies import load_policy
from gpuyard.policies.policy import Learned, Scorer, live_rows
from gpuyard.policies.scorer import Weights
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.first_guess import first_guess
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.options import DEFAULT_MINUTES
from gpuyard.training.rollouts.batches import Batch, Decisions
from gpuyard.training.rollouts.env_pool import EnvPool
from gpuyard.training.rollouts.tables import Table, Tables, graph_tables, join

EPISODES, STEPS, REMEMBERED = 4, 1024, 8
EPOCHS, MINIBATCH = 2, 256
OTHER_START, START_INSTEAD = 0.5, 0.1
# The rounds of a warm-up: one for every so many steps that the run will roughly have.
STEPS_A_ROUND, STEPS_A_MINUTE, ROUNDS = 500_000, 2_000_000, (2, 12)
SOFTENING = 0.5  # changes no best move, and lets a policy that samples try others
CHANGES_HOLD = [list(CANDIDATE_FEATURES).index(name) for name in ("holds", "takes_over")]


def new_actor(context: LearnerContext) -> Actor:
    """The actor that a run starts from, on its device."""
    options, init = context.options, context.init
    torch.manual_seed(options.seed)
    width = context.stored_width or (init and init.architecture["width"]) or options.width
    actor = Actor(context.network, width, context.features)
    if init is not None:
        actor.load(init)
    elif options.first_guess and not options.teacher and options.algo != "imitate":
        actor.load(Scorer("first_guess", Weights.of_linear(SOFTENING * first_guess())))
    return actor.to(context.device)


def imitate_briefly(context: LearnerContext, actor: Actor) -> tuple[int, dict[str, float]]:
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
        self, context: LearnerContext, actor: Actor | None = None, loose: bool = False
    ) -> None:
        self.context, self.loose = context, loose
        self.teacher = context.teacher or load_policy("fair-share")
        self.actor = actor or new_actor(context)
        self.optimizer = torch.optim.Adam(self.actor.parameters())
        self.envs = EnvPool(context.curriculum)
        self.memory: list[tuple[Any, ...]] = []

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        rng = self.context.rng(number)
        # An untrained learner reaches no state worth learning, so the teacher drives at first.
        tables, (*columns, agreed) = self._gather(None if number == 0 else self.policy(), rng)
        self.memory = [*self.memory[1 - REMEMBERED :], (tables, *columns)]
        remembered, *parts = zip(*self.memory, strict=True)
        cluster, can_wait, labels = map(np.concatenate, parts)
        batch = Batch(Decisions(join(remembered), cluster, self.context.device), can_wait, labels)
        self.optimizer.param_groups[0]["lr"] = self.context.options.learning_rate * (
            1 - 0.9 * progress
        )
        for _ in range(EPOCHS):
            for minibatch in map(batch.select, batch.shuffled(MINIBATCH, rng)):
                loss = -minibatch.logprobs(self.actor(minibatch.obs)).mean()
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
        return len(agreed), {"imitation_loss": loss.item(), "agreement": float(agreed.mean())}

    def policy(self) -> Learned:
        return self.actor.policy()

    def state(self) -> Arrays:
        return export_state(self.actor, self.optimizer)

    def restore(self, state: Arrays) -> None:
        import_state(self.actor, self.optimizer, state)

    def _gather(
        self, learner: Learned | None, rng: np.random.Generator
    ) -> tuple[Tables, list[np.ndarray]]:
        """The decisions' tables. Then their cluster rows, can_wait, the teacher's actions, and
        where both agreed."""
        tables, steps = [], []
        for slot in self.envs.draw(EPISODES, rng):
            episode = Episode(self.envs.episode(slot, rng), transitions.MAX_CANDIDATES)
            address = np.array([episode.run.state.address])
            for _ in range(STEPS):
                seen = episode.observation
                label = episode.legal(self.teacher.action(seen, episode.view))
                action = learner(seen, episode.view) if learner else label
                rows = live_rows(seen).copy()
                candidates = {"candidate": Table(rows, np.array([len(rows)]))}
                tables.append(candidates | graph_tables(address, self.actor.reads))
                target = _loosened(label, rows, rng) if self.loose else label
                steps.append((seen["cluster"], seen["action_mask"][0] > 0, target, action == label))
                episode.step(action)
                if episode.status & transitions.DONE:
                    break
        return join(tables), [*map(np.array, zip(*steps, strict=True))]
