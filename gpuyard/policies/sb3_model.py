"""A Stable-Baselines3 model as a policy. Whoever has one has imported it, and torch, already."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.policies.batches import BatchFunction
from gpuyard.policies.policy import OBSERVED, choose
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS


@dataclass(eq=False)
class SB3Policy(BatchFunction):
    """`module` takes a decision's `candidates` and `cluster`, as one for `export_onnx` does."""

    module: Any = field(default=None, kw_only=True)
    sampling_seed: int | None = field(default=None, kw_only=True)


def is_sb3_model(value: Any) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and isinstance(value, base.BaseAlgorithm)


def sb3_policy(model: Any) -> SB3Policy:
    """It plays as it trained: a policy gradient samples and DQN does not, and the guards and the
    predictions are those of its environment. It never takes an illegal action."""
    import torch

    name, parts = type(model).__name__, getattr(model.observation_space, "spaces", {})
    if set(parts) != OBSERVED or getattr(model.get_vec_normalize_env(), "norm_obs", False):
        raise InputError(
            f"{name}: it must be trained on the default observation, not normalised; for any "
            "other, give a function policy(obs, view) that calls the model"
        )
    is_dqn, places = hasattr(model.policy, "q_net"), int(model.action_space.n) - 1
    if not is_dqn and (
        not hasattr(model.policy, "mlp_extractor") or hasattr(model.policy, "lstm_actor")
    ):
        raise InputError(f"{name}: give a function policy(obs, view) that calls the model")

    class Scores(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            policy, self.is_dqn = model.policy, is_dqn
            own = policy.q_net if is_dqn else policy
            self.features = own.features_extractor if is_dqn else own.pi_features_extractor
            layers = [own.q_net] if is_dqn else [own.mlp_extractor.policy_net, own.action_net]
            self.layers = torch.nn.Sequential(*layers)

        def of_batch(self, rows: Any, cluster: Any, mask: Any) -> Any:
            seen = {"candidates": rows.flatten(1), "cluster": cluster, "action_mask": mask}
            return self.layers(self.features(seen))

        def forward(self, candidates: Any, cluster: Any) -> Any:
            """A file is not told whether waiting is legal, which it nearly always is."""
            count = candidates.shape[0]
            rows = torch.cat([candidates, candidates.new_zeros(places, CANDIDATE_COLUMNS)])
            own = torch.arange(places, device=rows.device)
            mask = torch.cat([rows.new_ones(1), (own < count).to(rows.dtype)])
            scores = self.of_batch(rows.index_select(0, own)[None], cluster[None], mask[None])[0]
            scores = torch.cat([scores, scores.new_full((1,), -1e9)])  # for rows that it cannot see
            return scores.index_select(
                0, torch.arange(1 + count, device=rows.device).clamp(max=1 + places)
            )

    module, seed = Scores(), None if is_dqn else 0

    def decide(observation: Observation, views: Sequence[View]) -> list[int]:
        model.policy.set_training_mode(False)
        rows, mask = observation["candidates"][:, :places], observation["action_mask"]
        missing = places - rows.shape[1]
        rows, seen = (
            np.pad(rows, ((0, 0), (0, missing), (0, 0))),
            np.pad(mask[:, : 1 + places], ((0, 0), (0, missing))),
        )
        with torch.no_grad():
            inputs = (
                torch.tensor(x, device=model.device).float()
                for x in (rows, observation["cluster"], seen)
            )
            scores = np.full(mask.shape, -np.inf, np.float32)
            scores[:, : 1 + places] = module.of_batch(*inputs).cpu().numpy()[:, : mask.shape[1]]
        scores = np.where(mask > 0, scores - scores[:, :1], -np.inf)
        return [choose(own, view, seed) for own, view in zip(scores, views, strict=True)]

    envs = model.get_env()
    guards, predicts = (
        (envs.get_attr(key, 0)[0] for key in ("guards", "predicts")) if envs else ((), False)
    )
    return SB3Policy(
        name, decide, module=module, sampling_seed=seed, guards=guards, predicts=predicts
    )
