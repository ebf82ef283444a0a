"""The policy file: safetensors, with its description as JSON under the header's key `gpuyard`."""

import hashlib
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
from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES

# Format 2 adds `sampling_seed`. A greedy policy is still written as format 1, which every release
# reads, while a release that would play a sampling policy greedily refuses it.
FORMAT = 2
KEY = "gpuyard"
MAX_WIDTH = 1024


def tensor_bytes(tensors: Mapping[str, np.ndarray], header: dict[str, Any]) -> bytes:
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    metadata = {KEY: json.dumps(header | {"gpuyard": __version__, "sha256": _digest(arrays)})}
    return safetensors.numpy.save(arrays, metadata)


def _digest(tensors: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()


def check_format(path: Path, version: Any, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(f"{path}: format {version}; this gpuyard reads formats up to {newest}")


def read_sampling_seed(path: Path, header: Mapping[str, Any]) -> int | None:
    seed = header.get("sampling_seed")
    if seed is not None and not (type(seed) is int and 0 <= seed < 2**32):
        raise InputError(f"{path}: sampling_seed is {seed!r:.40}, not a whole number below 2**32")
    return seed


def read_tensors(path: Path, what: str, newest: int) -> tuple[dict[str, np.ndarray], Any]:
    """The tensors and the header of one of our files. `what` names its kind."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[KEY])
            if header["kind"] != what:
                raise InputError(f"{path}: this is a {header['kind']} file, not a {what} file")
            check_format(path, header["format"], newest)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: not a gpuyard {what} file, or a damaged one") from None
    if header.get("sha256", digest := _digest(tensors)) != digest:
        raise InputError(f"{path}: damaged: its weights do not match their checksum")
    return tensors, header


def save_policy(path: Path, policy: Scorer) -> None:
    write_all(path.parent, {path.name: policy_bytes(policy)})


def policy_bytes(policy: Scorer) -> bytes:
    return tensor_bytes(policy.weights._asdict(), policy_header(policy))


def policy_header(policy: Scorer) -> dict[str, Any]:
    return {
        "kind": "policy",
        "format": 1 if policy.sampling_seed is None else FORMAT,
        "sampling_seed": policy.sampling_seed,
        "features": {"candidate": list(CANDIDATE_FEATURES), "cluster": list(CLUSTER_FEATURES)},
        "architecture": {"name": "linear+relu", "width": len(policy.weights.output)},
        "training": policy.training,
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
        seed = read_sampling_seed(path, header)
        return Scorer(name, weights, {**header["training"]}, seed, inputs=(path,))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: a damaged policy file, at {error}") from None


def feature_positions(path: Path, names: list[str], known: list[str]) -> list[int]:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{path}: it needs the feature {unknown[0]!r}, from a newer gpuyard")
    return [known.index(name) for name in names]
