"""`ppo`: masked PPO over packed candidates."""

import copy

import numpy as np
import torch
from torch import nn

from gpuyard.agents.devices import precision, upload
from gpuyard.agents.networks import Decisions, critic_network
from gpuyard.envs.transitions import TIME
from gpuyard.eval.workers import RayWorkers
from gpuyard.policies.scorer import Weights
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.observation.feature_names import CLUSTER_FEATURES
from gpuyard.sim.observation.features import CLUSTER_COLUMNS
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.learner import Arrays, Setting
from gpuyard.training.learners.advantages import advantages
from gpuyard.training.learners.imitate import CHANGES_HOLD, new_actor, warm_up
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.rollouts.batches import Batch
from gpuyard.training.rollouts.critic_features import OUTLOOK
from gpuyard.training.rollouts.device import collect_on_device
from gpuyard.training.rollouts.env_pool import GANG_WAIT, HOST_JOB_WAIT, Lanes, Rollout

# The cost counts large jobs by their GPUs, so it would let the smallest of them wait, and the gates
# do not. Two more heads, in training only, price that: a large job on one host as this much of a
# small job; and a gang as this many more GPUs, plus each day of the longest wait.
HOST_JOB_PRICE, GANG_GPUS, AGE_PRICE = 0.7, 20, 0.02
HEADS = len(LOSSES) + 2
# For each head: its fraction of `discount_hours` and of `credit_hours`, and its weight. Most losses
# follow a move at once, and looking further only adds noise. The two slow heads are mostly noise,
# which at full weight would drown the others' signal.
DISCOUNT = np.array([0.25, 0.1, 0.1, 0.1, 1, 0.1, 1])
CREDIT = np.array([0.25, 0.05, 0.125, 0.125, 0.5, 0.125, 0.5])
TRUST = np.array([1, 1, 1, 1, 0.2, 1, 0.2])
LINEAR_PACE = 5  # the linear weights have much further to go than the layers'
TARGET_HOURS = 2.0
CLIP, MAX_GRADIENT, AVERAGING = 0.2, 0.5, 0.9
CRITIC_ONLY_UPDATES = 3
MARGIN, FLOOR_PULL, START_PULL = 3.0, 100, 0.5
LONGEST_WAIT = list(CLUSTER_FEATURES).index("longest_wait")
UNDERSERVED = [list(CLUSTER_FEATURES).index(name) for name in ("underserved", "falling_behind")]
# A team that is kept waiting while it is ahead for the week shows no loss until days later, past
# any head's horizon. In training, this much of that time counts at once.
AT_RISK = 0.25


def _unsquashed(feature: np.ndarray) -> np.ndarray:
    """In units of what the feature is half at."""
    return np.minimum(feature, 0.95) / (1 - np.minimum(feature, 0.95))


class PPO:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.options = setting, setting.options
        self.actor = new_actor(setting)
        self.device = self.actor.linear.device
        self.critic = critic_network(CLUSTER_COLUMNS + OUTLOOK + len(LOSSES), HEADS).to(self.device)
        # What is deployed is a moving average of the actor, which is steadier than the actor.
        self.average = copy.deepcopy(self.actor).requires_grad_(False)
        self.origin = copy.deepcopy(self.average)
        self.networks = nn.ModuleList([self.actor, self.critic, self.average, self.origin])
        rest = [value for name, value in self.actor.named_parameters() if name != "linear"]
        groups = [[self.actor.linear], [*rest, *self.critic.parameters()]]
        self.optimiser = torch.optim.Adam([{"params": group} for group in groups], eps=1e-6)
        self.lanes = Lanes(setting.lessons)
        # Ray's workers have their own environments, and so score them in the engine.
        wanted = self.options.inference
        self.infer_on_device = not isinstance(setting.workers, RayWorkers) and (
            wanted == "device" or (wanted == "auto" and self.device.type != "cpu")
        )

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        if number == 0 and self.setting.init is None and self.options.teacher:
            return self._imitate()
        rng = self.setting.rng(number)
        rollouts = [rollout for rollout in self._collect(rng) if len(rollout.stretch.counts)]
        if not rollouts:
            return 1, {}
        inputs, advantage, targets = self._estimate(rollouts)
        stretches = [rollout.stretch for rollout in rollouts]
        rows, counts, can_wait, actions, old = (
            np.concatenate([stretch[field] for stretch in stretches]) for field in range(5)
        )
        cluster = np.concatenate([stretch.cluster[:-1] for stretch in stretches])
        batch = Batch(rows, counts, cluster, can_wait, actions, self.device)
        data = [upload(array, self.device) for array in (old, advantage, inputs, targets)]
        for group, pace in zip(self.optimiser.param_groups, (LINEAR_PACE, 1), strict=True):
            group["lr"] = pace * self.options.learning_rate * (1 - 0.9 * progress)
        losses = self.learn(batch, data, rng, train_actor=number > CRITIC_ONLY_UPDATES)
        cost = sum(-self._rewards(rollout)[:, : len(LOSSES)].sum() for rollout in rollouts)
        hours = sum(np.ptp(stretch.totals[:, TIME]) for stretch in stretches) / HOUR
        return len(batch), {
            "value_loss": losses[0].item(),
            "kl": losses[1].item(),
            "entropy": -float(old.mean()),
            "sampled_cost": cost / max(hours, 1e-9),
        }

    def learn(
        self, batch: Batch, data: list[torch.Tensor], rng: np.random.Generator, train_actor: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """One epoch. Returns the last minibatch's value loss and change of policy."""
        change = torch.zeros((), device=self.device)
        for minibatch in batch.minibatches(self.options.minibatch, rng):
            old, advantage, inputs, targets = (x.index_select(0, minibatch.picked) for x in data)
            loss = value_loss = nn.functional.huber_loss(self.critic(inputs), targets)
            if train_actor:
                with precision(self.device, self.options.mixed_precision):
                    scores = self.actor(minibatch.decisions)
                    drift = self._drift(minibatch.decisions, scores)
                shift = minibatch.log_probabilities(scores) - old
                ratio = shift.exp()
                gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
                loss = loss - gain.mean() + self.options.anchor * drift
                change = (ratio - 1 - shift).mean().detach()
            self.optimiser.zero_grad()
            loss.backward()
            for network in (self.actor, self.critic) if train_actor else (self.critic,):
                nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT)
            self.optimiser.step()
        with torch.no_grad():
            for average, now in zip(
                self.average.parameters(), self.actor.parameters(), strict=True
            ):
                average.lerp_(now, 1 - AVERAGING)
        return value_loss.detach(), change

    def _drift(self, decisions: Decisions, scores: torch.Tensor) -> torch.Tensor:
        """Sampling tries a move again at every decision, so almost any score makes it soon enough,
        and nothing would stop that score from drifting to where the deployed, greedy policy never
        makes it. So holds stay near their first scores, and starts stay above waiting."""
        first = self.origin(decisions)
        holds, takes_over = (decisions.rows[:, at] for at in CHANGES_HOLD)
        # Ending a gang's hold pays at once and costs for hours, so that score may fall freely,
        # and not rise.
        moved = (scores - first).square() * (holds + takes_over * (scores > first) + START_PULL)
        sunk = (first.clamp(max=MARGIN) - scores).relu() * (1 - holds) * (1 - takes_over)
        return (moved + FLOOR_PULL * sunk.square()).mean()

    def weights(self) -> Weights:
        return self.average.weights()

    def state(self) -> Arrays:
        return export_state(self.networks, self.optimiser)

    def restore(self, state: Arrays) -> None:
        import_state(self.networks, self.optimiser, state)

    def _imitate(self) -> tuple[int, dict[str, float]]:
        result = warm_up(self.setting, self.actor)
        for follower in (self.average, self.origin):
            follower.load_state_dict(self.actor.state_dict())
        return result

    def _collect(self, rng: np.random.Generator) -> list[Rollout]:
        if self.infer_on_device:
            return collect_on_device(self.lanes, self.actor, self.setting, rng)
        weights, seeds = self.actor.weights(), rng.integers(2**62, size=self.options.envs).tolist()
        tasks = ((lane, weights, self.options.rollout, seed) for lane, seed in enumerate(seeds))
        return list(self.setting.workers.map(self.lanes.collect, tasks))

    def _rewards(self, rollout: Rollout) -> np.ndarray:
        stretch, growth = rollout.stretch, np.diff(rollout.stretch.totals, axis=0)
        days_waited = _unsquashed(stretch.cluster[1:, LONGEST_WAIT])
        prices = self.setting.lessons[rollout.lesson].prices
        small, large = prices[-2:]
        brief = HOST_JOB_PRICE * small * growth[:, HOST_JOB_WAIT]
        long = GANG_GPUS * large * growth[:, GANG_WAIT] + AGE_PRICE * days_waited * growth[:, TIME]
        penalties = self.options.wait_penalty * np.column_stack([brief, long]) / HOUR
        gpus = self.setting.lessons[rollout.lesson].scenario.spec.gpus
        underserved, behind = (
            _unsquashed(stretch.cluster[:, at]) * gpus / 20 for at in UNDERSERVED
        )
        spending = (underserved - behind)[:-1] * (stretch.actions == 0)
        growth[:, 0] += AT_RISK * spending * growth[:, TIME] / HOUR
        return -np.column_stack([growth[:, :TIME] * prices, penalties])

    def _critic_inputs(self, rollout: Rollout) -> np.ndarray:
        """The critic is also told the lesson's prices, which set the scale of its rewards."""
        stretch, lesson = rollout.stretch, self.setting.lessons[rollout.lesson]
        usual = np.array([0.05, 0.015, 2, 0.5, 0.001])
        prices = np.log((lesson.prices / usual) * lesson.scenario.spec.gpus / 256 + 0.05) / 2
        prices = np.broadcast_to(prices, (len(stretch.cluster), len(prices)))
        return np.concatenate(
            [4 * stretch.cluster - 1, 2 * stretch.outlook - 1, prices], 1, dtype=np.float32
        )

    def _estimate(self, rollouts: list[Rollout]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every decision: the critic's inputs, the advantage, and the critic's targets."""
        discount, credit = (
            self.options.discount_hours * DISCOUNT,
            self.options.credit_hours * CREDIT,
        )
        scale = discount / len(LOSSES)  # a head's value is about this under fair share
        inputs = [self._critic_inputs(rollout) for rollout in rollouts]
        with torch.no_grad():
            predicted = self.critic(upload(np.concatenate(inputs), self.device)).cpu().numpy()
        ends = np.cumsum([len(rows) for rows in inputs])
        gains, targets = [], []
        for rollout, values in zip(rollouts, np.split(predicted * scale, ends), strict=False):
            values[-1] *= not rollout.terminated
            rewards, hours = self._rewards(rollout), np.diff(rollout.stretch.totals[:, TIME]) / HOUR
            gain = advantages(rewards, values, hours, discount, credit) @ TRUST
            gains.append((gain - gain.mean()) / (gain.std() + 1e-8))
            later = advantages(rewards, values, hours, discount, np.full(HEADS, TARGET_HOURS))
            targets.append((values[:-1] + later) / scale)
        return (
            np.concatenate([rows[:-1] for rows in inputs]),
            np.concatenate(gains, dtype=np.float32),
            np.concatenate(targets, dtype=np.float32),
        )
