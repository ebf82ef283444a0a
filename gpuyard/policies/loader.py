"""What a policy argument may be: a name, a policy file, `module:function`, or a function."""

import dataclasses
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpuyard.baselines import BASELINES
from gpuyard.errors import InputError, suggest
from gpuyard.policies.policy import Baseline, Function, Policy, Random
from gpuyard.policies.sb3_model import is_sb3_model, sb3_policy
from gpuyard.policies.storage import read_onnx, read_policy
from gpuyard.policies.user_code import folder_in_use, import_function

PolicyLike = Policy | str | os.PathLike[str] | Callable[..., Any]

POLICY_FILE, CHECKPOINT_FILE = "policy.safetensors", "checkpoint.safetensors"
SHIPPED = {
    "pretrained": "the default: tuned-experts, with specialists that PPO trained",
    "tuned-experts": "a hand-set mixture of experts, refined by random search",
    "learned-linear": "a linear score, learned from zero by PPO and then random search",
    "tuned-linear": "a hand-set linear score, refined by search across many clusters",
}


def policy_names() -> dict[str, str]:
    """The policies that have a name, and what each does."""
    return BASELINES | {"random": "any legal action, all equally likely"} | SHIPPED


def is_baseline(name: str) -> bool:
    """Its options have an `=`, which tells `slurm:age_weight=1` from a `module:function`."""
    kind, _, options = name.partition(":")
    return name in BASELINES or (kind in BASELINES and "=" in options)


def is_ours(name: str) -> bool:
    return name in policy_names() or is_baseline(name)


def load_policy(source: PolicyLike) -> Policy:
    """A policy that can be called as `policy(obs, view)`. A training folder stands for its file."""
    if isinstance(source, Policy):
        return source
    if is_sb3_model(source):
        return sb3_policy(source)
    if callable(source):
        return Function(getattr(source, "__name__", type(source).__name__), source)
    policy = _policy_named(os.fspath(source))
    if policy.inputs and policy.sha256 is None:
        with policy.inputs[0].open("rb") as file:
            policy.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return policy


def _policy_named(name: str) -> Policy:
    if is_baseline(name):
        return Baseline(name)
    if name == "random":
        return Random(name)
    if name in SHIPPED:
        return read_policy(Path(__file__).parent / "shipped" / f"{name}.safetensors", name)
    path = Path(name, POLICY_FILE) if os.path.isdir(name) else Path(name)
    if os.path.isfile(path):
        return (read_onnx if path.suffix.lower() == ".onnx" else read_policy)(path, name)
    module, _, function = name.rpartition(":")
    if module and all(part.isidentifier() for part in function.split(".")):
        found, file = import_function(name, module, function)
        found = sb3_policy(found) if is_sb3_model(found) else found
        policy = found if isinstance(found, Function) else Function(name, found)
        inputs = policy.inputs + ((file,) if file else ())
        return dataclasses.replace(policy, name=name, inputs=inputs, folder=folder_in_use())
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{path}: no such policy file")
    raise InputError(f"{name}: no such policy or file; {suggest(name, policy_names())}")
