"""The policy file: safetensors, with its description as JSON under the header's key `gpuyard`."""

import contextlib
import hashlib
import json
import operator
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from gpuyard import __version__
from gpuyard.envs.guards import GUARDS, check_guards
from gpuyard.errors import InputError
from gpuyard.files import read_bytes, write_all
from gpuyard.policies.network import FEATURES, TABLES, Network, open_session
from gpuyard.policies.policy import Learned, Scorer
from gpuyard.policies.scorer import Weights

# Format 2 adds `sampling_seed`, and networks other than the compiled one. Format 3 adds `guards`
# and `predicts`, and its checksum covers the whole file.
FORMAT = 3
KEY = "gpuyard"
MODEL = "onnx"  # the tensor that holds a network's ONNX model, as bytes
MAX_WIDTH, MAX_ONNX_MB = 1024, 64
UNSEALED = "-" * 64  # stands where the checksum goes, while that is worked out


def tensor_bytes(tensors: Mapping[str, np.ndarray], header: dict[str, Any]) -> bytes:
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    return sealed(safetensors.numpy.save(arrays, {KEY: header_text(header)}))


def header_text(header: Mapping[str, Any]) -> str:
    return json.dumps({"sha256": None, **header} | {"sha256": UNSEALED, "gpuyard": __version__})


def sealed(content: bytes) -> bytes:
    """A file that holds a `header_text`, with the checksum of all of it filled in."""
    return content.replace(UNSEALED.encode(), hashlib.sha256(content).hexdigest().encode(), 1)


def check_seal(path: Path, content: bytes, header: Mapping[str, Any]) -> None:
    """A file that someone else's tool wrote need not have a checksum."""
    stated = str(header.get("sha256", "")).encode(errors="replace")
    if stated and sealed(content.replace(stated, UNSEALED.encode(), 1)) != content:
        raise InputError(f"{path}: damaged: it does not match its checksum")


def check_format(path: Path, version: Any, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(f"{path}: format {version}; this gpuyard reads formats up to {newest}")


def read_sampling_seed(path: Path, header: Mapping[str, Any]) -> int | None:
    seed = header.get("sampling_seed")
    if seed is not None and not (type(seed) is int and 0 <= seed < 2**32):
        raise InputError(f"{path}: sampling_seed is {seed!r:.40}, not a whole number below 2**32")
    return seed


def read_guards(path: Path, header: Mapping[str, Any]) -> dict[str, Any]:
    """A policy's `guards` and `predicts`."""
    guards, predicts = header.get("guards", []), header.get("predicts", False)
    if not (isinstance(guards, list) and isinstance(predicts, bool)):
        raise InputError(f"{path}: guards must be a list, and predicts true or false")
    if unknown := [name for name in guards if name not in GUARDS]:
        raise InputError(f"{path}: it needs the guard {unknown[0]!r:.40}, from a newer gpuyard")
    return {"guards": check_guards(guards), "predicts": predicts}


def read_tensors(path: Path, what: str, newest: int) -> tuple[dict[str, np.ndarray], Any]:
    """The tensors and the header of one of our files. `what` names its kind."""
    try:
        safetensors.safe_open(path, "numpy")  # refuses any other file before it is read in full
        content = path.read_bytes()
        length = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"][KEY])
        if header["kind"] != what:
            raise InputError(f"{path}: this is a {header['kind']} file, not a {what} file")
        check_format(path, header["format"], newest)
        tensors = safetensors.numpy.load(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise InputError(f"{path}: not a gpuyard {what} file, or a damaged one") from None
    if header["format"] >= 3:
        check_seal(path, content, header)
    elif "sha256" in header:
        arrays = b"".join(tensors[name].tobytes() for name in sorted(tensors))
        if header["sha256"] != hashlib.sha256(arrays).hexdigest():
            raise InputError(f"{path}: damaged: its weights do not match their checksum")
    return {name: array.copy() for name, array in tensors.items()}, header


def has_finished(checkpoint: Path) -> bool:
    """Whether a run has spent its budget. Before format 3, only its last validation tells."""
    header = read_tensors(checkpoint, "checkpoint", FORMAT)[1]
    with _whole(checkpoint):
        curve = header["tally"]["curve"]
        return header.get("finished", bool(curve) and curve[-1]["fraction"] >= 1)


def save_policy(path: Path, policy: Learned) -> None:
    write_all(path.parent, {path.name: policy_bytes(policy)})


def policy_bytes(policy: Learned) -> bytes:
    if isinstance(policy, Scorer):
        return tensor_bytes(policy.weights._asdict(), policy_header(policy))
    assert isinstance(policy, Network)
    return tensor_bytes({MODEL: np.frombuffer(policy.model, np.uint8)}, policy_header(policy))


def policy_header(policy: Learned) -> dict[str, Any]:
    compiled = {table: FEATURES[table] for table in ("candidate", "cluster")}
    return {
        "kind": "policy",
        "format": FORMAT,
        "sampling_seed": policy.sampling_seed,
        "guards": list(policy.guards),
        "predicts": policy.predicts,
        "features": getattr(policy, "features", compiled),
        "architecture": policy.architecture,
        "training": policy.training,
    }


def read_policy(path: Path, name: str) -> Learned:
    """Features are matched by name, so a policy still loads after others have been added."""
    tensors, header = read_tensors(path, "policy", FORMAT)
    if MODEL in tensors:
        return read_network(path, name, tensors[MODEL].tobytes(), header)
    with _whole(path):
        width = _width(path, header)
        weights = Weights.zeros(width)
        rows, cluster = (feature_positions(path, header, t) for t in ("candidate", "cluster"))
        positions = {"linear": rows, "candidate": rows, "cluster": cluster}
        for part, array in weights._asdict().items():
            where = positions.get(part, slice(None))
            if tensors[part].shape != array[where].shape:
                raise InputError(f"{path}: {part} does not have the shape that the header gives")
            array[where] = tensors[part]
            if not np.isfinite(array).all():
                raise InputError(f"{path}: {part} has values that are not finite")
        return Scorer(name, weights, **_provenance(path, header))


def read_onnx(path: Path, name: str) -> Network:
    """Its metadata has what a policy file's header does, under the same key."""
    content = read_bytes(path, MAX_ONNX_MB)
    try:
        header = json.loads(open_session(content).get_modelmeta().custom_metadata_map[KEY])
        check_format(path, header["format"], FORMAT)
    except InputError:
        raise
    except Exception:  # onnxruntime's errors share no other base
        raise InputError(f"{path}: not an ONNX model with gpuyard's feature list") from None
    check_seal(path, content, header)
    return read_network(path, name, content, {"training": {}} | header)


def read_network(path: Path, name: str, model: bytes, header: Mapping[str, Any]) -> Network:
    with _whole(path):
        described = header.get("architecture", {})
        if unknown := [table for table in described.get("reads", ()) if table not in TABLES]:
            raise InputError(f"{path}: it needs the table {unknown[0]!r}, from a newer gpuyard")
        features = {
            table: [FEATURES[table][at] for at in feature_positions(path, header, table)]
            for table in (FEATURES if "reads" in described else ("candidate", "cluster"))
        }
        architecture: dict[str, Any] = {"name": str(described.get("name", "")), "width": 0}
        if "reads" in described:
            architecture |= {"width": _width(path, header), "reads": list(described["reads"])}
        network = Network(name, model, features, architecture, **_provenance(path, header))
    try:
        network.session  # noqa: B018
    except InputError:
        raise
    except Exception:  # onnxruntime's errors share no other base
        raise InputError(f"{path}: its network is not an ONNX model that can be run") from None
    return network


def feature_positions(path: Path, header: Mapping[str, Any], table: str) -> list[int]:
    names, known = header["features"][table], FEATURES[table]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{path}: it needs the feature {unknown[0]!r}, from a newer gpuyard")
    return [known.index(name) for name in names]


def _width(path: Path, header: Mapping[str, Any]) -> int:
    width = operator.index(header["architecture"]["width"])
    if not 0 <= width <= MAX_WIDTH:
        raise InputError(f"{path}: a width of {width} is past the limit of {MAX_WIDTH}")
    return width


def _provenance(path: Path, header: Mapping[str, Any]) -> dict[str, Any]:
    seed = read_sampling_seed(path, header)
    described = {"training": {**header["training"]}, "sampling_seed": seed, "inputs": (path,)}
    return described | read_guards(path, header)


@contextlib.contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: a damaged policy file, at {error}") from None
