"""`ppo`: clipped PPO over packed candidates.

Beyond the textbook it has three ideas: a critic head for each cost, discounted by simulated time;
forks of one episode as each other's baseline; and Lagrange multipliers for the gates.
"""

import copy

import numpy as np
import torch
from torch import nn

from gpuyard.agents.critic import critic_network
from gpuyard.agents.devices import precision, upload
from gpuyard.eval.workers import RayWorkers
from gpuyard.policies.policy import Learned
from gpuyard.sim.observation.features import CLUSTER_COLUMNS
from gpuyard.training.curriculum import SMALL_UNTIL
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.advantages import against_other_forks, gae
from gpuyard.training.learners.imitate import imitate_briefly, new_actor
from gpuyard.training.learners.multipliers import Multipliers
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.rollouts.batches import Batch
from gpuyard.training.rollouts.critic_features import CRITIC_COLUMNS
from gpuyard.training.rollouts.device import play_on_device
from gpuyard.training.rollouts.env_pool import EnvPool, Group
from gpuyard.training.rollouts.trajectory import COSTS, Trajectory

# For each of `COSTS`: its multiple of `discount_hours` and of `credit_hours`. Waste and waits that
# are counted by the job follow a move soon, so looking further would add noise. Only the other two
# need the critic, whose errors would reward putting a start off.
DISCOUNT = np.array([1, 1 / 6, 1 / 6, 1 / 6, 2, 1 / 6])
CREDIT = np.array([1 / 2, 1 / 4, 1 / 4, 1 / 4, 2, 1 / 4])
SHOWS_LATE = DISCOUNT >= 1
CLIP_COEF, MAX_GRAD_NORM, MAX_ADVANTAGE = 0.2, 0.5, 8
# Multiples of `learning_rate`, and weight decay. The linear term's weights have far to go. The
# layers' gradients are mostly noise, under which Adam alone would let them wander ever further.
LINEAR, LAYERS, CRITIC = (10, 0), (0.2, 1), (1, 0)
ENTROPY_UNTIL = 0.7
AVERAGING = 0.9  # what is deployed is a moving average of the actor, which is steadier


def _optimizer(actor: nn.Module, critic: nn.Module) -> torch.optim.Optimizer:
    layers = dict(actor.named_parameters())
    linear = [layers.pop("network.linear")] if "network.linear" in layers else []
    groups = [
        # A network with no linear term has only its layers to learn with.
        (linear, LINEAR),
        ([*layers.values()], LAYERS if linear else CRITIC),
        ([*critic.parameters()], CRITIC),
    ]
    return torch.optim.AdamW(
        [{"params": own, "pace": pace, "weight_decay": decay} for own, (pace, decay) in groups],
        eps=1e-6,
    )


class PPO:
    def __init__(self, context: LearnerContext) -> None:
        self.context, self.options, self.device = context, context.options, context.device
        self.actor = new_actor(context)
        inputs = CLUSTER_COLUMNS + CRITIC_COLUMNS + len(COSTS)
        self.critic = critic_network(inputs, len(COSTS)).to(self.device)
        self.average = copy.deepcopy(self.actor).requires_grad_(False)
        self.networks = nn.ModuleDict(
            {"actor": self.actor, "critic": self.critic, "average": self.average}
        )
        self.optimizer = _optimizer(self.actor, self.critic)
        self.multipliers = Multipliers(len(context.curriculum.scenarios), self.options.wait_penalty)
        self.envs = EnvPool(context.curriculum)
        self.small = self.options.starts_small

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        if number == 0 and self.options.starts_by_imitating:
            result = imitate_briefly(self.context, self.actor)
            self.average.load_state_dict(self.actor.state_dict())
            return result
        rng = self.context.rng(number)
        self.small &= progress < SMALL_UNTIL
        for params in self.optimizer.param_groups:
            params["lr"] = params["pace"] * self.options.learning_rate * (1 - 0.9 * progress)
        ent_coef = self.options.ent_coef * max(0, 1 - progress / ENTROPY_UNTIL)

        groups = self._rollout(rng)
        for group in groups:
            self.multipliers.update(group.scenario, group.gate_excess)
        trajectories = [each for group in groups for each in group.trajectories]
        batch = Batch.of(trajectories, self.device)
        if not len(batch.actions):
            return 1, {}
        b_inputs, b_advantages, b_returns = (upload(a, self.device) for a in self._estimate(groups))
        b_logprobs = upload(np.concatenate([each.logprobs for each in trajectories]), self.device)
        minibatches = batch.shuffled(self.options.minibatch, rng)
        if self.options.mixed_precision:  # or rounding alone would take the ratio away from 1
            with torch.no_grad():
                for indices in minibatches:
                    b_logprobs[upload(indices, self.device)] = self._evaluate(batch, indices)[0]

        for indices in minibatches:
            mb = upload(indices, self.device)
            logprobs, entropy = self._evaluate(batch, indices)
            logratio = logprobs - b_logprobs[mb]
            ratio, advantages = logratio.exp(), b_advantages[mb]
            clipped = ratio.clamp(1 - CLIP_COEF, 1 + CLIP_COEF)
            pg_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
            v_loss = nn.functional.huber_loss(self.critic(b_inputs[mb]), b_returns[mb])
            self.optimizer.zero_grad()
            (pg_loss - ent_coef * entropy + v_loss).backward()
            for network in (self.actor, self.critic):
                nn.utils.clip_grad_norm_(network.parameters(), MAX_GRAD_NORM)
            self.optimizer.step()

        with torch.no_grad():
            for kept, now in zip(self.average.parameters(), self.actor.parameters(), strict=True):
                kept.lerp_(now, max(1 - AVERAGING, 1 / (1 + number)))
            for buffer, latest in zip(self.average.buffers(), self.actor.buffers(), strict=True):
                buffer.copy_(latest)
        return len(batch.actions), self.multipliers.figures() | {
            "value_loss": v_loss.item(),
            "approx_kl": (ratio - 1 - logratio).mean().item(),
            "entropy": -b_logprobs.mean().item(),
        }

    def _evaluate(self, batch: Batch, indices: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        minibatch = batch.select(indices)
        with precision(self.device, self.options.mixed_precision):
            scores = self.actor(minibatch.obs)
        return minibatch.logprobs_and_entropy(scores.float())

    def _rollout(self, rng: np.random.Generator) -> list[Group]:
        options, workers = self.options, self.context.workers
        forks = min(options.forks, options.envs)
        slots = self.envs.draw(options.envs // forks, rng, self.small)
        in_engine = options.inference != "device" or isinstance(workers, RayWorkers)
        if in_engine and self.actor.is_compiled:
            weights, seeds = self.actor.weights(), rng.integers(2**62, size=len(slots)).tolist()
            tasks = ((slot, weights, forks, options.rollout, seeds.pop()) for slot in slots)
            return list(workers.map(self.envs.play_in_engine, tasks))
        runs = [run for slot in slots for run in self.envs.forks(slot, forks, rng)]
        played = play_on_device(runs, self.actor, options.rollout, self.context, rng)
        return [
            self.envs.group(slot, played[at * forks :][:forks]) for at, slot in enumerate(slots)
        ]

    def _estimate(self, groups: list[Group]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every decision: the critic's inputs, the advantage, and the critic's targets."""
        curriculum = self.context.curriculum
        inputs, advantages, returns, scenarios = [], [], [], []
        for group in groups:
            practice = curriculum.scenarios[group.scenario]
            discount = self.options.discount_hours * practice.time_scale * DISCOUNT
            credit = self.options.credit_hours * practice.time_scale * CREDIT
            scale = discount / len(COSTS)  # a head's value is about this under fair share
            weights = curriculum.weights + self.multipliers.added_weights(group.scenario)
            trajectories, own = [each for each in group.trajectories if len(each.actions)], []
            by_critic = SHOWS_LATE | (len(trajectories) == 1)
            shared_until = min((each.obs.hours[-1] for each in trajectories), default=0)
            for trajectory in trajectories:
                seen = self._critic_inputs(trajectory, group.scenario)
                with torch.no_grad():
                    values = self.critic(upload(seen, self.device)).cpu().numpy() * scale
                values *= by_critic
                values[-1] *= not trajectory.terminated
                rewards = -np.diff(trajectory.obs.costs, axis=0) * practice.prices
                rewards *= by_critic | (trajectory.obs.hours[1:, None] <= shared_until)
                by_head = gae(rewards, values, np.diff(trajectory.obs.hours), discount, credit)
                inputs.append(seen[:-1])
                returns.append((values[:-1] + by_head) / scale)
                own.append(by_head @ weights)
                scenarios.append(np.full(len(by_head), group.scenario))
            advantages += against_other_forks(own, [each.obs.hours[:-1] for each in trajectories])
        # A move matters less on a larger cluster, so each scenario is normalised by itself.
        advantage, scenario = np.concatenate(advantages), np.concatenate(scenarios)
        for number in np.unique(scenario):
            part = advantage[scenario == number]
            advantage[scenario == number] = (part - part.mean()) / (part.std() + 1e-8)
        advantage = advantage.clip(-MAX_ADVANTAGE, MAX_ADVANTAGE).astype(np.float32)
        return np.concatenate(inputs), advantage, np.concatenate(returns, dtype=np.float32)

    def _critic_inputs(self, trajectory: Trajectory, scenario: int) -> np.ndarray:
        """The critic is also told the scenario's prices, which set the scale of its rewards."""
        obs, prices = trajectory.obs, self.context.curriculum.relative_prices[scenario]
        columns = [
            4 * obs.cluster - 1,
            2 * obs.critic_features - 1,
            np.tile(prices, (len(obs.hours), 1)),
        ]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def policy(self) -> Learned:
        return self.average.policy(sampling_seed=self.options.seed)

    def state(self) -> Arrays:
        own = {"multipliers": self.multipliers.values, "small": np.array(self.small)}
        return export_state(self.networks, self.optimizer) | own

    def restore(self, state: Arrays) -> None:
        import_state(self.networks, self.optimizer, state)
        self.multipliers.values = state.get("multipliers", self.multipliers.values)
        self.small = bool(state.get("small", False))
