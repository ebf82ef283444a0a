"""`imitate`: learn a teacher's moves on the states that the learner itself reaches (DAgger)."""

import numpy as np
import torch

from gpuyard.agents.devices import pick_device
from gpuyard.agents.networks import Actor
from gpuyard.envs import transitions
from gpuyard.envs.episode import Episode
from gpuyard.policies import load_policy
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.sim.observation.feature_names import CANDIDATE_FEATURES
from gpuyard.training.learner import Arrays, Setting
from gpuyard.training.learners.first_guess import first_guess
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.options import DEFAULT_MINUTES
from gpuyard.training.rollouts.batches import Batch
from gpuyard.training.rollouts.env_pool import Lanes

LANES, STEPS, REMEMBERED = 4, 1024, 8
EPOCHS, MINIBATCH, LEARNING_RATE = 2, 256, 5e-3
OTHER_START, START_INSTEAD = 0.5, 0.1
# The rounds of a warm-up: one for every so many steps that the run will roughly have.
STEPS_A_ROUND, STEPS_A_MINUTE, ROUNDS = 500_000, 2_000_000, (2, 12)
SOFTENING = 0.5  # changes no best move, and lets a policy that samples try others
CHANGES_HOLD = [list(CANDIDATE_FEATURES).index(name) for name in ("holds", "takes_over")]


def new_actor(setting: Setting) -> Actor:
    """The actor that a run starts from, on its device."""
    options, init = setting.options, setting.init
    torch.manual_seed(options.seed)
    actor = Actor((init and len(init.output)) or options.width, options.drop_features)
    if init is not None:
        actor.load(init)
    elif options.first_guess and not options.teacher and options.algo != "imitate":
        actor.load(Weights.of_linear(SOFTENING * first_guess()))
    return actor.to(pick_device(setting.device))


def warm_up(setting: Setting, actor: Actor) -> tuple[int, dict[str, float]]:
    """Imitate briefly and loosely, as the first update of a learner that has to explore."""
    imitation, options = Imitation(setting, actor, loose=True), setting.options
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
    def __init__(self, setting: Setting, actor: Actor | None = None, loose: bool = False) -> None:
        self.setting, self.loose = setting, loose
        self.teacher = load_policy(setting.options.teacher or "fair-share")
        self.actor = actor or new_actor(setting)
        self.optimiser = torch.optim.Adam(self.actor.parameters(), LEARNING_RATE)
        self.lanes = Lanes(setting.lessons)
        self.memory: list[list[np.ndarray]] = []

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        rng = self.setting.rng(number)
        # An untrained learner reaches no state worth learning, so the teacher drives at first.
        *examples, agreed = self._gather(None if number == 0 else self.weights(), rng)
        self.memory = [*self.memory[1 - REMEMBERED :], examples]
        rows, counts, cluster, can_wait, labels = map(
            np.concatenate, zip(*self.memory, strict=True)
        )
        batch = Batch(rows, counts, cluster, can_wait, labels, self.actor.linear.device)
        self.optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - 0.9 * progress)
        for _ in range(EPOCHS):
            for minibatch in batch.minibatches(MINIBATCH, rng):
                loss = -minibatch.log_probabilities(self.actor(minibatch.decisions)).mean()
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()
        return len(agreed), {"imitation_loss": loss.item(), "agreement": float(agreed.mean())}

    def weights(self) -> Weights:
        return self.actor.weights()

    def state(self) -> Arrays:
        return export_state(self.actor, self.optimiser)

    def restore(self, state: Arrays) -> None:
        import_state(self.actor, self.optimiser, state)

    def _gather(self, driver: Weights | None, rng: np.random.Generator) -> list[np.ndarray]:
        """Rows, counts, cluster rows, can_wait, the teacher's actions, and where both agreed."""
        rows, steps = [], []
        learner = Scorer("learner", driver) if driver else None
        for lane in range(LANES):
            episode = Episode(self.lanes.run_in(lane, rng)[1], transitions.MAX_CANDIDATES)
            for _ in range(STEPS):
                seen = episode.observation
                mask, label = seen["action_mask"], episode.legal(self.teacher(seen, episode.view))
                action = learner(seen) if learner else label
                rows.append(seen["candidates"][: mask[1:].sum()].copy())
                target = _loosened(label, rows[-1], rng) if self.loose else label
                steps.append((len(rows[-1]), seen["cluster"], mask[0] > 0, target, action == label))
                episode.step(action)
                if episode.status & transitions.DONE:
                    break
        return [np.concatenate(rows), *map(np.array, zip(*steps, strict=True))]
