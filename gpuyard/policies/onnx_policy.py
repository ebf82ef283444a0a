"""A policy in an ONNX file, run by onnxruntime.

Inputs: `candidates` (the live ones x features) and `cluster`. Output: a score for each candidate;
waiting scores 0. The metadata's key `gpuyard` lists the features, as a policy file's header does.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.files import read_bytes
from gpuyard.policies.network import Network, open_session
from gpuyard.policies.policy import Function, choose, live_rows
from gpuyard.policies.storage import (
    FORMAT,
    KEY,
    check_format,
    check_seal,
    feature_positions,
    read_guards,
    read_network,
    read_sampling_seed,
)

MAX_MB = 64


@dataclass(eq=False)
class OnnxPolicy(Function):
    training: dict[str, Any] = field(default_factory=dict)
    repeatable = True


def read_onnx(path: Path, name: str) -> OnnxPolicy | Network:
    """A `Network` that was exported comes back as one."""
    content = read_bytes(path, MAX_MB)
    try:
        session = open_session(content)
        header = json.loads(session.get_modelmeta().custom_metadata_map[KEY])
        check_format(path, header["format"], FORMAT)
        check_seal(path, content, header)
        training = {**header.get("training", {})}
        is_network = "reads" in header.get("architecture", ())
        columns, totals = (
            np.array(feature_positions(path, header, table), int)
            for table in ("candidate", "cluster")
        )
    except InputError:
        raise
    except Exception:  # onnxruntime's errors share no other base
        raise InputError(f"{path}: not an ONNX model with gpuyard's feature list") from None
    if is_network:
        return read_network(path, name, content, header)
    sampling_seed = read_sampling_seed(path, header)

    def decide(observation: Observation, view: View) -> int:
        mask = observation["action_mask"]
        rows = live_rows(observation).take(columns, axis=1)
        if not len(rows):
            return 0
        inputs = {"candidates": rows, "cluster": observation["cluster"].take(totals)}
        try:
            scores = session.run(None, inputs)[0].reshape(len(rows))
        except Exception as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path}: it gives no score for each candidate: {cause}") from None
        if np.isnan(scores).any():
            raise InputError(f"{path}: it gives a score of NaN")
        return choose(np.insert(scores, 0, 0 if mask[0] else -np.inf), view, sampling_seed)

    return OnnxPolicy(name, decide, training, inputs=(path,), **read_guards(path, header))
