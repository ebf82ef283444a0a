"""A method is one policy, or the policies that one recipe gave with several training seeds."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError
from gpuyard.policies import Policy, PolicyLike, load_policy
from gpuyard.policies.loader import CHECKPOINT_FILE, POLICY_FILE, is_ours
from gpuyard.policies.policy import Baseline
from gpuyard.policies.storage import has_finished

REFERENCE = "fair-share"
TRAINING_SEED = re.compile(r"seed-(\d+)(\.onnx|\.safetensors)?")


def training_seeds(source: PolicyLike) -> list[Path]:
    """The runs in a folder that `train --seeds` wrote, in order. Any other policy has none."""
    if not isinstance(source, str | os.PathLike) or is_ours(os.fspath(source)):
        return []
    if not os.path.isdir(source) or os.path.isfile(Path(source, POLICY_FILE)):
        return []
    runs = [path for path in Path(source).glob("seed-*") if training_seed_of(path) is not None]
    return sorted(runs, key=lambda path: (training_seed_of(path), path))


def training_seed_of(path: Path) -> int | None:
    """The N of a folder called `seed-N`, or of a policy file with that stem."""
    return int(match[1]) if (match := TRAINING_SEED.fullmatch(path.name)) else None


def load_methods(given: Any) -> dict[str, list[Policy]]:
    """Each method's policies by its name, which a dictionary gives and a list leaves to it."""
    named = given.items() if isinstance(given, Mapping) else [(None, s) for s in as_list(given)]
    methods: dict[str, list[Policy]] = {}
    for name, source in named:
        runs = training_seeds(source)
        _refuse_unfinished(runs)
        policies = [load_policy(each) for each in runs or [source]]
        if name is None:
            name = os.fspath(source) if runs else policies[0].name
        if name in methods:
            raise InputError(f"policies: two are called {name!r}")
        if name == REFERENCE and not (
            isinstance(policies[0], Baseline) and policies[0].name == name
        ):
            raise InputError(f"policies: the name {REFERENCE!r} is the reference's")
        methods[name] = policies
    return methods


def _refuse_unfinished(runs: list[Path]) -> None:
    """A seed that was stopped early would be averaged in as if it showed what the method does."""
    for run in runs:
        if os.path.isfile(run / CHECKPOINT_FILE) and not has_finished(run / CHECKPOINT_FILE):
            raise InputError(
                f"{run} has not finished training; run `gpuyard train --resume --out "
                f"{shlex.quote(str(run.parent))}`, or give the seeds that you want one by one"
            )


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
