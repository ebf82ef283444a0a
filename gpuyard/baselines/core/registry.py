"""The baselines by name, and their settings, as in `slurm:age_weight=1000,backfill=false`."""

import functools
import importlib
import pkgutil
from pathlib import Path
from typing import Any, get_args

import numpy as np

from gpuyard.baselines.core.declaration import TRAITS, Baseline, Hook, Settings
from gpuyard.errors import InputError
from gpuyard.scenarios.documents import Document
from gpuyard.sim.jit.rows import inline_as

TUNED = "-tuned"


def _discover() -> dict[str, Baseline]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent.parent)])
    files = [module.name for module in modules if not module.ispkg]
    found = [importlib.import_module(f"gpuyard.baselines.{name}").BASELINE for name in files]
    return {baseline.name: baseline for baseline in found}


DECLARED = _discover()
# Every name that a user can give, with its description.
BASELINES = {name: baseline.description for name, baseline in DECLARED.items()} | {
    name + TUNED: f"{name} with the settings that a search found best"
    for name, baseline in DECLARED.items()
    if baseline.tuned
}
_FIELDS = {*TRAITS, *(name for each in DECLARED.values() for name in each.settings.model_fields)}
# One record serves all baselines, so that they share their machine code. `kind` says whose it is.
SETTINGS = np.dtype([("kind", np.int64), *((name, np.float64) for name in sorted(_FIELDS))])


def parse_baseline(name: str) -> tuple[Baseline, Settings]:
    """The baseline that a name stands for, and its checked settings."""
    short, _, listed = name.partition(":")
    baseline = DECLARED[short.removesuffix(TUNED)]
    tuned = _options(name, baseline.tuned or "") if short.endswith(TUNED) else {}
    return baseline, Document(name, tuned | _options(name, listed)).validate(baseline.settings)


def _options(name: str, listed: str) -> dict[str, str]:
    given: dict[str, str] = {}
    for option in filter(None, map(str.strip, listed.split(","))):
        key, equals, value = map(str.strip, option.partition("="))
        if not equals or key in given:
            raise InputError(f"{name}: write each option once, as KEY=VALUE, with commas between")
        given[key] = value
    return given


@functools.lru_cache(maxsize=256)
def settings_of(name: str) -> np.ndarray:
    """A baseline's settings, as the one record that its hooks read."""
    baseline, settings = parse_baseline(name)
    row = np.zeros(1, SETTINGS)
    row["kind"] = list(DECLARED).index(baseline.name)
    for key, value in (settings.model_dump() | settings.traits()).items():
        if isinstance(value, str):
            value = get_args(baseline.settings.model_fields[key].annotation).index(value)
        row[key] = value
    return row


def hook(name: str, default: Hook) -> Hook:
    """A kernel that calls the hook of the baseline that `o` is for, or else `default`."""
    chosen = default
    for kind, baseline in enumerate(DECLARED.values()):
        if own := getattr(baseline, name, None):
            chosen = _either(kind, own, chosen, f"{name}_{kind}")
    return chosen


def _either(kind: int, own: Hook, other: Hook, name: str) -> Hook:
    def call(s: Any, o: Any, *arguments: Any) -> Any:
        if o.kind == kind:
            return own(s, o, *arguments)
        return other(s, o, *arguments)

    return inline_as(name, call)
