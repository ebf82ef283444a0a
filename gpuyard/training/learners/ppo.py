"""`ppo`: clipped PPO over packed candidates.

Beyond the textbook it has two ideas: a critic head for each loss, discounted by simulated time, and
forks of one episode as each other's baseline.
"""

import functools
import itertools
import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from gpuyard.agents.copies import copy_of
from gpuyard.agents.critic import Critic
from gpuyard.agents.devices import upload
from gpuyard.errors import InputError
from gpuyard.policies.policy import Learned
from gpuyard.training.curriculum import SMALL_UNTIL
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.experience import CRITIC_INPUTS, Experience, Gatherer
from gpuyard.training.learners.imitate import imitate_briefly
from gpuyard.training.learners.starts import new_actor
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.options import PPOOptions
from gpuyard.training.rollouts.collector import Collector
from gpuyard.training.rollouts.device import policy_of
from gpuyard.training.rollouts.heads import HEADS

MAX_GRAD_NORM, MAX_LOGRATIO = 0.5, 10
# Multiples of `learning_rate`, and weight decay. The linear term's weights have far to go. The
# layers' gradients are mostly noise, under which Adam alone would let them wander ever further. But
# decay would also wear away what a start knows, so a run that has one goes without.
LINEAR, LAYERS, ONLY_LAYERS, CRITIC = (10, 0), (0.2, 1), (0.5, 0), (0.5, 0)
# Fractions of the budget. A new critic's errors would undo a trained actor, so it learns first.
ENTROPY_UNTIL, CRITIC_ALONE_UNTIL = 0.7, 0.04
# What is deployed is a moving average of the actor, which is steadier. Early on it is shorter.
AVERAGING, LEAST_AVERAGING = 0.98, 4
SHARD = 2048  # on a CPU, each thread takes this much of a minibatch
METRICS = ("policy_loss", "entropy", "approx_kl", "clipfrac")
PHASES = ("rollout_s", "advantages_s", "learning_s")


def _optimizer(
    actor: nn.Module, critic: nn.Module, decays: bool, device: torch.device
) -> torch.optim.Optimizer:
    layers = {name: own for name, own in actor.named_parameters() if own.requires_grad}
    linear = [layers.pop("network.linear")] if "network.linear" in layers else []
    groups = [
        (linear, LINEAR),
        ([*layers.values()], LAYERS if linear else ONLY_LAYERS),
        ([*critic.parameters()], CRITIC),
    ]
    return torch.optim.AdamW(
        [{"params": own, "lr_scale": lr, "weight_decay": k * decays} for own, (lr, k) in groups],
        eps=1e-7,
        fused=device.type in ("cpu", "cuda"),
    )


class PPO:
    def __init__(self, context: LearnerContext[PPOOptions]) -> None:
        self.context, self.options, self.device = context, context.options, context.device
        self.actor = new_actor(context)
        self.critic = Critic(CRITIC_INPUTS, len(HEADS)).to(self.device)
        self.average = copy_of(self.actor).requires_grad_(False)
        self.networks = nn.ModuleDict(
            {"actor": self.actor, "critic": self.critic, "average": self.average}
        )
        self.optimizer = _optimizer(self.actor, self.critic, not self.options.starts, self.device)
        self.weights: list[Tensor] = [own for own in self.actor.parameters() if own.requires_grad]
        self.collector, self.gatherer = Collector(context), Gatherer(context, self.critic)
        self.small = self.options.starts_small
        self.batch: Experience | None = None  # the last, which the critic has yet to learn from

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        if number == 0 and self.options.starts_by_imitating:
            result = imitate_briefly(self.context, self.actor)
            self.average.load_state_dict(self.actor.state_dict())
            return result
        rng, critic_rng = self.context.rng(number).spawn(2)
        self.small &= progress < SMALL_UNTIL
        self._set_learning_rates(progress)
        # Rollouts do not need the critic, so it learns from the last batch meanwhile. The actor
        # cannot do the same: from a batch that is one update old, it swings and then collapses.
        tasks, clock = [(self.batch, critic_rng)] if self.batch else [], [time.perf_counter()]
        fitted = self.context.threads.map(self._fit_critic, tasks)
        groups = self.collector.collect(self.actor, rng, self.small)
        metrics = next(fitted, {})
        clock.append(time.perf_counter())
        self.batch = self.gatherer.gather(groups)
        clock.append(time.perf_counter())
        if self.batch is not None:
            ent_coef = self.options.ent_coef * max(0, 1 - progress / ENTROPY_UNTIL)
            metrics |= self._improve_actor(self.batch, ent_coef, rng) | self.batch.metrics
            self._average(max(1 - AVERAGING, LEAST_AVERAGING / (LEAST_AVERAGING + number)))
        seconds = np.diff([*clock, time.perf_counter()]).tolist()
        steps = sum(each.decisions for group in groups for each in group.trajectories)
        return max(1, steps), metrics | dict(zip(PHASES, seconds, strict=True))

    def _set_learning_rates(self, progress: float) -> None:
        rate = self.options.learning_rate * (1 - 0.95 * progress)
        *actors, critics = self.optimizer.param_groups
        actor_waits = bool(self.options.starts) and progress < CRITIC_ALONE_UNTIL
        for group in actors:
            group["lr"] = 0 if actor_waits else group["lr_scale"] * rate
        critics["lr"] = critics["lr_scale"] * rate

    def _minibatches(self, batch: Experience, rng: np.random.Generator) -> Iterator[np.ndarray]:
        for _ in range(self.options.update_epochs):
            yield from batch.choices.shuffled(self.options.minibatch, rng)

    def _step(self, weights: list[Tensor], gradients: Sequence[Tensor]) -> None:
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
        nn.utils.clip_grad_norm_(weights, MAX_GRAD_NORM)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _fit_critic(self, batch: Experience, rng: np.random.Generator) -> dict[str, float]:
        weights: list[Tensor] = list(self.critic.parameters())
        losses = []
        for picked in self._minibatches(batch, rng):
            places = upload(picked, self.device)
            values = self.critic(batch.critic_inputs.index_select(0, places))
            loss = nn.functional.huber_loss(values, batch.returns.index_select(0, places))
            self._step(weights, torch.autograd.grad(loss, weights))
            losses.append(loss.detach())
        return {"value_loss": torch.stack(losses).mean().item()}

    def _improve_actor(
        self, batch: Experience, ent_coef: float, rng: np.random.Generator
    ) -> dict[str, float]:
        # A user's network may keep statistics of its batch, so it gets each minibatch whole.
        is_sharded = self.device.type == "cpu" and self.actor.is_ours
        torch.manual_seed(int(rng.integers(2**62)))  # for dropout
        self.actor.train()
        metrics: list[Tensor] = []
        for picked in self._minibatches(batch, rng):
            pairs = round(len(picked) / (2 * SHARD)) * is_sharded  # cores come in even numbers
            shards = np.array_split(picked, max(1, 2 * pairs))
            tasks = [(batch, shard, ent_coef, len(shard) / len(picked)) for shard in shards]
            spread = self.context.threads.map if len(tasks) > 1 else itertools.starmap
            gradients, own = zip(*spread(self._gradients, tasks), strict=True)
            self._step(
                self.weights,
                [functools.reduce(torch.add, each) for each in zip(*gradients, strict=True)],
            )
            metrics += own
        means = torch.stack(metrics).mean(dim=0).cpu().tolist()
        if not np.isfinite(means).all():
            raise InputError(f"{self.actor.name}: its loss is NaN; try a lower learning_rate")
        return dict(zip(METRICS, means, strict=True))

    def _gradients(
        self, batch: Experience, picked: np.ndarray, ent_coef: float, part: float
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Those of this `part` of a minibatch's loss, and its `METRICS`."""
        clip_coef, minibatch = self.options.clip_coef, batch.choices.select(picked)
        places = upload(picked, self.device)
        logprobs, entropy = minibatch.logprobs_and_entropy(self.actor(minibatch.obs))
        logratio = (logprobs - batch.logprobs.index_select(0, places)).clamp(max=MAX_LOGRATIO)
        ratio, advantages = logratio.exp(), batch.advantages.index_select(0, places)
        clipped = ratio.clamp(1 - clip_coef, 1 + clip_coef)
        policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
        loss = part * (policy_loss - ent_coef * entropy)
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        with torch.no_grad():
            approx_kl, clipfrac = (ratio - 1 - logratio).mean(), (ratio != clipped).float().mean()
            return gradients, torch.stack([policy_loss, entropy, approx_kl, clipfrac])

    @torch.no_grad()
    def _average(self, newest: float) -> None:
        for kept, now in zip(self.average.parameters(), self.actor.parameters(), strict=True):
            kept.lerp_(now, newest)
        for buffer, latest in zip(self.average.buffers(), self.actor.buffers(), strict=True):
            buffer.copy_(latest)

    def policy(self) -> Learned:
        return self.context.guarded(policy_of(self.average, self.options.seed))

    def state(self) -> Arrays:
        own = {"small": np.array(self.small), "spreads": self.gatherer.spreads.sums.copy()}
        return export_state(self.networks, self.optimizer) | own

    def restore(self, state: Arrays) -> None:
        heads = state.get("network/critic.4.bias")
        if heads is not None and len(heads) != len(HEADS):  # a loss has been added since
            afresh = ("optimiser/", "network/critic.")
            state = {key: array for key, array in state.items() if not key.startswith(afresh)}
        import_state(self.networks, self.optimizer, state)
        self.small = bool(state.get("small", False))
        self.gatherer.spreads.sums[:] = state.get("spreads", 0)
