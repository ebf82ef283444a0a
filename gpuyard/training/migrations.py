"""A stored run's options, arrays and counters, brought up to date."""

from typing import Any

import numpy as np

from gpuyard.policies.network import FEATURES
from gpuyard.policies.sampling import GREEDY
from gpuyard.policies.scorer import Weights
from gpuyard.training.learner import Arrays
from gpuyard.training.options import LEARNERS_WITH, OPTIONS_OF

KNOWN = {table: FEATURES[table] for table in ("candidate", "cluster")}
# The compiled network's arrays that have a row for each feature of a table.
BY_FEATURE = {"linear": "candidate", "candidate": "candidate", "cluster": "cluster"}
# A search's arrays that have a row for each of a candidate's features.
SEARCHED = {"es": ("start", "kept"), "ars": ("mean", "average", "units", "searched")}
# Where format 1 kept each learner's actor, and where it is now.
SB3_ACTORS = [f"{part}features_extractor.actor." for part in ("", "pi_", "vf_")]
ACTORS = {
    "ppo": {"0.": "actor.", "2.": "average."},
    "imitate": {"": ""},
    "maskable-ppo": dict(zip(SB3_ACTORS, SB3_ACTORS, strict=True)),
}


def options_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 lists every learner's options, and some that no longer exist. Those that did nothing
    in the run are left out."""
    algo = stored.get("algo", "ppo")
    if not (isinstance(algo, str) and algo in OPTIONS_OF):
        return stored
    idle = {name for name, learners in LEARNERS_WITH.items() if algo not in learners}
    idle |= {"anchor", "mixed_precision"}
    if stored.get("init") and algo != "imitate":
        idle |= {"teacher", "first_guess"}
    if stored.get("teacher") and "teacher" not in idle:
        idle.add("first_guess")
    if stored.get("network", "mlp") != "mlp":
        idle.add("inference")
    if stored.get("measure", "cost") != "cost":
        idle.add("weights")
    options = {name: value for name, value in stored.items() if name not in idle}
    if algo == "maskable-ppo":  # it took a tenth of the rate, and sized its own batches
        options.pop("minibatch", None)
        if isinstance(options.get("rollout"), int):
            options["rollout"] = min(options["rollout"], 256)
        if isinstance(options.get("learning_rate"), float):
            options["learning_rate"] /= 10
    return options


def migrate(state: Arrays, header: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], Arrays]:
    """A checkpoint's options, counters and arrays."""
    options, stored, tally = header["options"], header["features"], header["tally"]
    algo = options["algo"]
    if header["format"] == 1:
        dropped = header["options"]["drop_features"]
        kept = {table: np.isin(names, dropped, invert=True) for table, names in stored.items()}
        read = {table: np.array(stored[table])[kept[table]].tolist() for table in stored}
        state, tally = _from_format_1(state, algo, kept), tally | {"features": FEATURES | read}
    if header["format"] < 3:
        options = options_from_format_1(options) | {"guards": [], "predicts": False}
        if options.get("init") == "pretrained":  # which then had no layers
            options["init"] = "learned-linear"
        state = state and _from_format_2(state, algo)
        curve = [
            {("gate_miss" if key == "score" else key): value for key, value in row.items()}
            | {"gate_miss": float("nan")}
            for row in tally["curve"]
        ]
        tally = tally | {"curve": curve}
    if stored != KNOWN and state:
        state = _with_new_features(state, algo, stored)
    return options, tally, state


def _from_format_1(state: Arrays, algo: str, kept: dict[str, np.ndarray]) -> Arrays:
    """An actor had weights for dropped features too, and PPO's critic had other heads."""
    if algo == "es":
        return state | {"kept": np.ones(len(state["start"]), bool)}
    moved = {}
    for old, new in ACTORS[algo].items():
        for name in Weights._fields:
            rows = kept.get(BY_FEATURE.get(name, ""), slice(None))
            moved[f"network/{new}network.{name}"] = state[f"network/{old}{name}"][rows]
    if algo == "ppo":
        return moved
    is_whole = all(rows.all() for rows in kept.values())
    return moved | {key: a for key, a in state.items() if is_whole or "optimiser/" not in key}


def _from_format_2(state: Arrays, algo: str) -> Arrays:
    """PPO's critic had other inputs and heads, and a search's policy was always greedy."""
    gone = ("multipliers", *(("optimiser/", "network/critic.") if algo == "ppo" else ()))
    state = {key: array for key, array in state.items() if not key.startswith(gone)}
    return state | ({"sampling_seed": np.array(GREEDY)} if algo in SEARCHED else {})


def _with_new_features(state: Arrays, algo: str, stored: dict[str, list[str]]) -> Arrays:
    """An actor goes on without them. A critic reads them, so it and the optimiser start afresh."""
    if algo in SEARCHED:
        places = [KNOWN["candidate"].index(name) for name in stored["candidate"]]
        widened = {
            key: np.zeros(len(KNOWN["candidate"]), state[key].dtype) for key in SEARCHED[algo]
        }
        for key, array in widened.items():
            array[places] = state[key]
        return state | widened
    if algo == "imitate":  # what it remembers lacks their columns
        return {key: array for key, array in state.items() if not key.startswith("memory/")}
    if stored["cluster"] == KNOWN["cluster"]:
        return state
    afresh = ("optimiser/", "network/critic.", "network/mlp_extractor.", "network/value_net.")
    return {key: array for key, array in state.items() if not key.startswith(afresh)}
