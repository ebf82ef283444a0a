"""A stored checkpoint's arrays, brought up to date."""

from typing import Any

import numpy as np

from gpuyard.policies.scorer import Weights
from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES
from gpuyard.training.learner import Arrays

# The arrays, by the last part of their names, that have a row for each feature of a kind.
BY_FEATURE = {
    "linear": "candidate",
    "candidate": "candidate",
    "start": "candidate",
    "kept": "candidate",
    "cluster": "cluster",
}
KNOWN = {"candidate": list(CANDIDATE_FEATURES), "cluster": list(CLUSTER_FEATURES)}


def migrate(state: Arrays, header: dict[str, Any]) -> Arrays:
    if header["format"] == 1:
        state = _from_format_1(state, header["options"]["algo"])
    return state if header["features"] == KNOWN else _with_new_features(state, header["features"])


def _from_format_1(state: Arrays, algo: str) -> Arrays:
    """PPO's critic had other heads then, so it and the optimiser start afresh."""
    if algo == "es":
        return state | {"kept": np.ones(len(state["start"]), bool)}
    if algo != "ppo":
        return state
    return {
        f"network/{network}.{name}": state[f"network/{number}.{name}"]
        for number, network in ((0, "actor"), (2, "average"))
        for name in Weights._fields
    }


def _with_new_features(state: Arrays, stored: dict[str, list[str]]) -> Arrays:
    """A new feature starts with weights of 0. Critics and optimisers start afresh."""
    widened = {}
    for key, array in state.items():
        name = key.rpartition(".")[2].removeprefix("network/")
        if kind := BY_FEATURE.get(name):
            widened[key] = np.zeros((len(KNOWN[kind]), *array.shape[1:]), array.dtype)
            widened[key][[KNOWN[kind].index(feature) for feature in stored[kind]]] = array
        elif name in Weights._fields or "/" not in key:
            widened[key] = array
    return widened
