"""`maskable-ppo`: Stable-Baselines3's masked PPO with our network, as a well-known yardstick.

It discounts by step, with one value head, and steps its environments in this process.
"""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from gpuyard.agents.networks import Actor, Decisions
from gpuyard.envs.sb3 import SB3VecEnv
from gpuyard.policies.policy import Scorer
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.imitate import imitate_briefly, new_actor
from gpuyard.training.learners.torch_state import export_state, import_state

# It stores every observation with its padding, so its rollouts are kept short.
MAX_CANDIDATES, LONGEST_ROLLOUT, VALUE_WIDTH = 64, 256, 64


class Scores(BaseFeaturesExtractor):
    """Each action's score, and then the cluster's row for the critic."""

    def __init__(self, observation_space: Any, actor: Actor) -> None:
        super().__init__(observation_space, 1 + MAX_CANDIDATES + CLUSTER_COLUMNS)
        self.actor = actor

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        mask, cluster = observation["action_mask"] > 0, observation["cluster"]
        owner, place = mask[:, 1:].nonzero(as_tuple=True)
        rows = observation["candidates"].view(-1, MAX_CANDIDATES, CANDIDATE_COLUMNS)[owner, place]
        scores = self.actor(Decisions(rows, owner, cluster, mask[:, 0]))
        return torch.cat(
            [cluster.new_zeros(mask.shape).index_put((owner, 1 + place), scores), cluster], 1
        )


class Heads(nn.Module):
    latent_dim_pi, latent_dim_vf = 1 + MAX_CANDIDATES, VALUE_WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.value = nn.Sequential(
            nn.Linear(CLUSTER_COLUMNS, VALUE_WIDTH),
            nn.Tanh(),
            nn.Linear(VALUE_WIDTH, VALUE_WIDTH),
            nn.Tanh(),
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: Tensor) -> Tensor:
        return features[:, : 1 + MAX_CANDIDATES]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self.value(features[:, 1 + MAX_CANDIDATES :].detach())


class CandidatePolicy(MaskableMultiInputActorCriticPolicy):
    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor: Any = Heads()

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Identity()  # the scores are the logits already
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5)


class MaskablePPOLearner:
    def __init__(self, context: LearnerContext) -> None:
        self.context, options = context, context.options
        self.actor = new_actor(context)
        scenarios = [each.without_warmup() for each in context.curriculum.scenarios]
        self.env = SB3VecEnv(
            options.envs, scenarios, max_candidates=MAX_CANDIDATES, weights=options.weights
        )
        rollout = min(options.rollout, LONGEST_ROLLOUT)
        self.model = MaskablePPO(
            CandidatePolicy,
            VecNormalize(self.env, norm_obs=False, epsilon=1e-16),
            learning_rate=options.learning_rate / 10,
            n_steps=rollout,
            batch_size=rollout * max(1, options.envs // 4),
            n_epochs=2,
            device=context.device,
            policy_kwargs={
                "features_extractor_class": Scores,
                "features_extractor_kwargs": {"actor": self.actor},
                "ortho_init": False,
            },
        )
        self.model.set_logger(Logger(None, []))
        self.started = False

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        options = self.context.options
        if number == 0 and options.starts_by_imitating:
            return imitate_briefly(self.context, self.actor)
        if not self.started:
            self.started = True
            first = int(self.context.rng(number).integers(TRAINING_SEEDS - options.envs))
            self.env.seed(first)
            torch.manual_seed(first)
        steps = self.model.n_steps * options.envs
        self.model.learn(steps, reset_num_timesteps=False, log_interval=10**9)
        logged = self.model.logger.name_to_value
        return steps, {name: float(logged[f"train/{name}"]) for name in ("value_loss", "approx_kl")}

    def policy(self) -> Scorer:
        seed = self.context.options.seed
        return Scorer("maskable-ppo", self.actor.weights(), sampling_seed=seed)

    def state(self) -> Arrays:
        scale = self._reward_scale()
        moments = {"reward_scale": np.array([scale.mean, scale.var, scale.count])}
        return export_state(self.model.policy, self.model.policy.optimizer) | moments

    def restore(self, state: Arrays) -> None:
        import_state(self.model.policy, self.model.policy.optimizer, state)
        scale = self._reward_scale()
        scale.mean, scale.var, scale.count = state["reward_scale"]

    def _reward_scale(self) -> Any:
        normaliser: Any = self.model.get_vec_normalize_env()
        return normaliser.ret_rms
