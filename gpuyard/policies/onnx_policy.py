"""A policy in an ONNX file, run by onnxruntime.

Inputs: `candidates` (the live ones x features) and `cluster`. Output: a score for each candidate;
waiting scores 0. The metadata's key `gpuyard` lists the features, as a policy file's header does.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gpuyard.drafts import temporary_folder
from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError, needs_extra
from gpuyard.files import read_bytes
from gpuyard.policies.policy import Function, choose
from gpuyard.policies.storage import (
    FORMAT,
    KEY,
    check_format,
    feature_positions,
    read_sampling_seed,
)
from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES

MAX_MB = 64


@dataclass(eq=False)
class OnnxPolicy(Function):
    training: dict[str, Any] = field(default_factory=dict)
    repeatable = True


def read_onnx(path: Path, name: str) -> OnnxPolicy:
    with needs_extra("onnx"):
        import onnxruntime
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    content = read_bytes(path, MAX_MB)
    try:
        # Alone in a folder, so that the graph finds no further files to take weights from.
        with temporary_folder() as folder:
            (alone := Path(folder, "policy.onnx")).write_bytes(content)
            session = onnxruntime.InferenceSession(alone, options, ["CPUExecutionProvider"])
        header = json.loads(session.get_modelmeta().custom_metadata_map[KEY])
        version, training = header["format"], {**header.get("training", {})}
        names = list(header["features"]["candidate"]), list(header["features"]["cluster"])
    except Exception:  # onnxruntime's errors share no other base
        raise InputError(f"{path}: not an ONNX model with gpuyard's feature list") from None
    check_format(path, version, FORMAT)
    sampling_seed = read_sampling_seed(path, header)
    columns = np.array(feature_positions(path, names[0], list(CANDIDATE_FEATURES)), int)
    totals = np.array(feature_positions(path, names[1], list(CLUSTER_FEATURES)), int)

    def decide(observation: Observation, view: View) -> int:
        mask = observation["action_mask"]
        rows = observation["candidates"][: np.count_nonzero(mask[1:])].take(columns, axis=1)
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

    return OnnxPolicy(name, decide, training, inputs=(path,))
