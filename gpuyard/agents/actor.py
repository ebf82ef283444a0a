"""The actor: any network, the features that it reads, and the policy that it is deployed as."""

from collections.abc import Collection
from pathlib import PurePath

import numpy as np
import torch
from torch import Tensor, nn

from gpuyard.agents.networks import NETWORKS, build_network
from gpuyard.agents.networks.mlp import MLP, Inputs
from gpuyard.errors import InputError, needs_extra
from gpuyard.policies.network import FEATURES, Features, Network, columns_of, with_their_nodes
from gpuyard.policies.policy import Learned, Scorer
from gpuyard.policies.scorer import Weights

# The parameters of an `MLP` that have a row for each feature of a table.
BY_FEATURE = {"linear": "candidate", "candidate": "candidate", "cluster": "cluster"}


# A masked move's score is brought up to this. Minus infinity would make the entropy NaN.
LEAST_SCORE = -1e4


def features_without(dropped: Collection[str]) -> Features:
    """Only a candidate's and the cluster's features can be dropped. A new policy never reads
    `priority`, whose scale is a site's own, and has `priority_rank` for it."""
    return {
        table: [
            name
            for name in names
            if name != "priority" and not (name in dropped and table in BY_FEATURE.values())
        ]
        for table, names in FEATURES.items()
    }


def log_softmax(scores: Tensor, owner: Tensor, can_wait: Tensor) -> tuple[Tensor, Tensor]:
    """The log probabilities of waiting in each decision, and of each candidate."""
    wait = torch.where(can_wait, 0.0, -1e9)
    top = wait.scatter_reduce(0, owner, scores.detach(), "amax")
    spread = (scores - top.index_select(0, owner)).exp()
    total = top + (wait - top).exp().index_add(0, owner, spread).log()
    return wait - total, scores - total.index_select(0, owner)


class Actor(nn.Module):
    """The network is given only `features`, so that it is unaffected when others are added."""

    def __init__(self, name: str, width: int, features: Features = FEATURES) -> None:
        super().__init__()
        # A policy's file has the name, so a user's folders are left out of it.
        self.name, self.width, self.features = PurePath(name).name, width, features
        self.network = build_network(name, {t: len(names) for t, names in features.items()}, width)
        self.reads = with_their_nodes(getattr(self.network, "reads", ()))
        self.columns, self.is_compiled = columns_of(features), type(self.network) is MLP
        for table, columns in self.columns.items():
            self.register_buffer(f"{table}_columns", torch.from_numpy(columns), persistent=False)
        self.is_ours = name in NETWORKS  # and so keeps no state from one call to the next
        self._model = b""

    def forward(self, obs: Inputs) -> Tensor:
        """Each candidate's score. A table has all the features, or only those that it reads."""
        narrowed = {
            table: obs[table].index_select(1, self.get_buffer(f"{table}_columns"))
            for table, columns in self.columns.items()
            if table in obs and obs[table].shape[1] != len(columns)
        }
        if self.is_ours:
            return self.network({**obs, **narrowed})
        try:
            # A user's network may write to its inputs.
            scores = self.network({key: x.clone() for key, x in obs.items()} | narrowed)
            return scores.reshape(len(obs["candidate"])).float().clamp(min=LEAST_SCORE)
        except Exception as error:  # the user's network may raise anything
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"{self.name}: forward(obs) fails: {cause}") from error

    def check(self) -> None:
        """Refuse a network that could not be saved as a policy for want of scores or of ONNX."""
        if not self.is_compiled:
            with needs_extra("onnx"):
                from gpuyard.agents.tracing import checked_scores
            checked_scores(self.network.eval(), self.name, self.features, self.reads)

    def policy(self, sampling_seed: int | None = None) -> Learned:
        """A copy that runs without torch."""
        if self.is_compiled:
            return Scorer(self.name, self.weights(), sampling_seed=sampling_seed)
        with needs_extra("onnx"):
            from gpuyard.agents import tracing
        described = self.network, self.name, self.features, self.reads
        self._model = tracing.current_model(self._model, *described)
        architecture = {"name": self.name, "width": self.width, "reads": list(self.reads)}
        return Network(
            self.name, self._model, self.features, architecture, sampling_seed=sampling_seed
        )

    def weights(self) -> Weights:
        """An `MLP`'s, for the compiled scorer. A feature that it does not read weighs 0."""
        weights = Weights.zeros(self.width)
        for name, array in weights._asdict().items():
            array[self._rows(name)] = self.network.get_parameter(name).detach().cpu().numpy()
        return weights

    def load(self, policy: Learned) -> None:
        """Start from a policy. What it lacks, as a linear score does layers, stays as it is."""
        if isinstance(policy, Scorer) and isinstance(self.network, MLP):
            names = Weights._fields if len(policy.weights.output) else ("linear",)
            stored = {name: getattr(policy.weights, name)[self._rows(name)] for name in names}
        elif isinstance(policy, Network) and policy.architecture["name"] == self.name:
            with needs_extra("onnx"):
                from gpuyard.agents.tracing import weights_in
            stored = weights_in(policy.model)
        else:
            raise InputError(
                f"init: {policy.name} is the network {policy.architecture['name']}, and this run "
                f"trains {self.name}; give the same --network, or imitate it with --teacher"
            )
        try:
            tensors = {name: torch.from_numpy(np.array(array)) for name, array in stored.items()}
            self.network.load_state_dict(tensors, strict=False)
        except RuntimeError:
            raise InputError(f"init: the weights of {policy.name} do not fit {self.name}") from None

    def _rows(self, parameter: str) -> np.ndarray | slice:
        return self.columns.get(BY_FEATURE.get(parameter, ""), slice(None))
