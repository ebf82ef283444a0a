"""`maskable-ppo`: Stable-Baselines3's masked PPO with our network, as a well-known yardstick.

It discounts by step, with one value head, and steps its environments in this process.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize
from torch import Tensor, nn

from gpuyard.agents.actor import Actor
from gpuyard.envs.sb3 import SB3VecEnv
from gpuyard.policies.policy import Learned
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.observation.features import CLUSTER_COLUMNS
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.imitate import imitate_briefly
from gpuyard.training.learners.starts import new_actor
from gpuyard.training.learners.torch_state import export_state, import_state
from gpuyard.training.options import MaskableOptions
from gpuyard.training.rollouts.batches import Decisions
from gpuyard.training.rollouts.device import policy_of
from gpuyard.training.rollouts.tables import PackedRows, Tables, graph_tables, join

MAX_CANDIDATES, VALUE_WIDTH = 64, 64
STEP_NUMBERS = 2**20  # they wrap around, since SB3 holds them in single precision


class WithGraphs(VecEnvWrapper):
    """SB3 stores only observations of a fixed size. So the tables that a network `reads` are kept
    here, and the observation has each decision's number among them."""

    def __init__(self, env: SB3VecEnv, reads: Sequence[str]) -> None:
        self.batch, self.reads = env.batch, reads
        self.steps: dict[int, Tables] = {}
        self.joined: Tables = {}
        parts: Any = env.observation_space
        super().__init__(env, spaces.Dict(dict(parts) | {"decision": spaces.Box(0, np.inf, (2,))}))

    def reset(self) -> Any:
        return self._numbered(self.venv.reset())

    def step_wait(self) -> Any:
        observation, rewards, ended, infos = self.venv.step_wait()
        for at in ended.nonzero()[0]:  # a last observation has no candidates to score
            infos[at]["terminal_observation"]["decision"] = np.zeros(2, np.float32)
        return self._numbered(observation), rewards, ended, infos

    def forget(self) -> None:
        """Keep only the last step, from which the next rollout begins."""
        self.steps = dict(list(self.steps.items())[-1:])

    def tables(self, decisions: np.ndarray) -> tuple[Tables, np.ndarray]:
        """Tables that have these decisions, and where in them they are."""
        step, env = decisions.astype(np.int64).T
        if step.min() == step.max():
            return self.steps[step[0]], env
        self.joined = self.joined or join(list(self.steps.values()))
        return self.joined, (step - next(iter(self.steps))) % STEP_NUMBERS * self.num_envs + env

    def _numbered(self, observation: Any) -> Any:
        step = (next(reversed(self.steps), 0) + 1) % STEP_NUMBERS
        live = observation["action_mask"][:, 1:] > 0
        rows = observation["candidates"].reshape(*live.shape, -1)[live]
        addresses = np.array([each.run.state.address for each in self.batch._episodes()])
        candidates = {"candidate": PackedRows(rows, live.sum(axis=1))}
        self.steps[step], self.joined = candidates | graph_tables(addresses, self.reads), {}
        numbers = [(step, env) for env in range(self.num_envs)]
        return observation | {"decision": np.array(numbers, np.float32)}


class Scores(BaseFeaturesExtractor):
    """Each action's score, and then the cluster's row for the critic."""

    def __init__(self, observation_space: Any, actor: Actor, env: WithGraphs) -> None:
        super().__init__(observation_space, 1 + MAX_CANDIDATES + CLUSTER_COLUMNS)
        self.actor, self.env = actor, env

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        mask, cluster = observation["action_mask"] > 0, observation["cluster"]
        owner, place = mask[:, 1:].nonzero(as_tuple=True)
        scores = cluster.new_zeros(mask.shape)
        if len(owner):
            tables, picked = self.env.tables(observation["decision"].cpu().numpy())
            own = {name: table.take(picked) for name, table in tables.items()}
            decisions = Decisions(own, cluster, cluster.device)
            scored = self.actor(decisions.inputs(np.arange(len(picked))))
            scores = scores.index_put((owner, 1 + place), scored)
        return torch.cat([scores, cluster], 1)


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
    def __init__(self, context: LearnerContext[MaskableOptions]) -> None:
        self.context, options = context, context.options
        self.actor = new_actor(context)
        scenarios = [each.without_warmup() for each in context.curriculum.scenarios]
        env = SB3VecEnv(
            options.envs,
            scenarios,
            max_candidates=MAX_CANDIDATES,
            objective=options.objective,
            weights=options.weights,
            warm_up_with=None,
            guards=options.guards,
            predicts=options.predicts,
        )
        self.env = WithGraphs(env, self.actor.reads)
        self.model = MaskablePPO(
            CandidatePolicy,
            VecNormalize(self.env, norm_obs=False, epsilon=1e-16),
            learning_rate=options.learning_rate,
            n_steps=options.rollout,
            batch_size=options.minibatch,
            n_epochs=options.update_epochs,
            clip_range=options.clip_coef,
            device=context.device,
            policy_kwargs={
                "features_extractor_class": Scores,
                "features_extractor_kwargs": {"actor": self.actor, "env": self.env},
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
            np.random.seed(first)  # from which Stable-Baselines3 draws its minibatches
        steps = self.model.n_steps * options.envs
        self.env.forget()
        self.model.learn(steps, reset_num_timesteps=False, log_interval=10**9)
        logged = self.model.logger.name_to_value
        return steps, {name: float(logged[f"train/{name}"]) for name in ("value_loss", "approx_kl")}

    def policy(self) -> Learned:
        return self.context.guarded(policy_of(self.actor, self.context.options.seed))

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
