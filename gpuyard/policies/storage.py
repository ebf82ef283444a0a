"""The policy file: safetensors, with its description as JSON under the header's key `gpuyard`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from gpuyard import __version__
from gpuyard.errors import InputError
from gpuyard.files import write_all
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.sim.observation.feature_names import CANDIDATE_FEATURES, CLUSTER_FEATURES

FORMAT = 1
KEY = "gpuyard"
MAX_WIDTH = 1024


def tensor_bytes(tensors: Mapping[str, np.ndarray], header: dict[str, Any]) -> bytes:
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    metadata = {KEY: json.dumps(header | {"gpuyard": __version__})}
    return safetensors.numpy.save(arrays, metadata)


def read_tensors(path: Path, what: str, version: int) -> tuple[dict[str, np.ndarray], Any]:
    """The tensors and the header of one of our files. `what` names its kind."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[KEY])
            if header["kind"] != what:
                raise InputError(f"{path}: this is a {header['kind']} file, not a {what} file")
            if header["format"] != version:
                raise InputError(
                    f"{path}: format {header['format']}; this gpuyard reads format {version}"
                )
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: not a gpuyard {what} file, or a damaged one") from None


def save_policy(path: Path, weights: Weights, training: dict[str, Any]) -> None:
    write_all(path.parent, {path.name: policy_bytes(weights, training)})


def policy_bytes(weights: Weights, training: dict[str, Any]) -> bytes:
    return tensor_bytes(weights._asdict(), policy_header(weights, training))


def policy_header(weights: Weights, training: dict[str, Any]) -> dict[str, Any]:
    return {
        "kind": "policy",
        "format": FORMAT,
        "features": {"candidate": list(CANDIDATE_FEATURES), "cluster": list(CLUSTER_FEATURES)},
        "architecture": {"name": "linear+relu", "width": len(weights.output)},
        "training": training,
    }


def read_policy(path: Path, name: str) -> Scorer:
    """Features are matched by name, so a policy still loads after others have been added."""
    tensors, header = read_tensors(path, "policy", FORMAT)
    try:
        width = header["architecture"]["width"]
        if not 0 <= width <= MAX_WIDTH:
            raise InputError(f"{path}: a width of {width} is past the limit of {MAX_WIDTH}")
        weights = Weights.zeros(width)
        rows = feature_positions(path, header["features"]["candidate"], list(CANDIDATE_FEATURES))
        cluster = feature_positions(path, header["features"]["cluster"], list(CLUSTER_FEATURES))
        positions = {"linear": rows, "candidate": rows, "cluster": cluster}
        for part, array in weights._asdict().items():
            where = positions.get(part, slice(None))
            if tensors[part].shape != array[where].shape:
                raise InputError(f"{path}: {part} does not have the shape that the header gives")
            array[where] = tensors[part]
            if not np.isfinite(array).all():
                raise InputError(f"{path}: {part} has values that are not finite")
        return Scorer(name, weights, {**header["training"]}, inputs=(path,))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: a damaged policy file, at {error}") from None


def feature_positions(path: Path, names: list[str], known: list[str]) -> list[int]:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{path}: it needs the feature {unknown[0]!r}, from a newer gpuyard")
    return [known.index(name) for name in names]
