"""A stored checkpoint's arrays and counters, brought up to date."""

from typing import Any

import numpy as np

from gpuyard.policies.network import FEATURES
from gpuyard.policies.scorer import Weights
from gpuyard.training.learner import Arrays

KNOWN = {table: FEATURES[table] for table in ("candidate", "cluster")}
# The compiled network's arrays that have a row for each feature of a table.
BY_FEATURE = {"linear": "candidate", "candidate": "candidate", "cluster": "cluster"}
# A search's arrays that have a number for each of a candidate's features.
SEARCHED = {"es": ("start", "kept"), "ars": ("mean", "average", "units", "searched")}
# Where format 1 kept each learner's actor, and where it is now.
SB3_ACTORS = [f"{part}features_extractor.actor." for part in ("", "pi_", "vf_")]
ACTORS = {
    "ppo": {"0.": "actor.", "2.": "average."},
    "imitate": {"": ""},
    "maskable-ppo": dict(zip(SB3_ACTORS, SB3_ACTORS, strict=True)),
}


def migrate(state: Arrays, header: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    algo, stored, tally = header["options"]["algo"], header["features"], header["tally"]
    if header["format"] == 1:
        dropped = header["options"]["drop_features"]
        kept = {table: np.isin(names, dropped, invert=True) for table, names in stored.items()}
        read = {table: np.array(stored[table])[kept[table]].tolist() for table in stored}
        state, tally = _from_format_1(state, algo, kept), tally | {"features": FEATURES | read}
    if stored != KNOWN and state:
        state = _with_new_features(state, algo, stored)
    return state, tally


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
    if stored["cluster"] == KNOWN["cluster"] or algo == "imitate":
        return state
    afresh = ("optimiser/", "network/critic.", "network/mlp_extractor.", "network/value_net.")
    return {key: array for key, array in state.items() if not key.startswith(afresh)}
