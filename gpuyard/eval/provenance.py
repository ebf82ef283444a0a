"""What a result records so that it can be repeated: versions, and hashes of what went into it."""

import hashlib
import json
import platform
from collections.abc import Iterable
from importlib.metadata import version

import polars as pl

from gpuyard import __version__
from gpuyard.scenarios.spec import Spec

LIBRARIES = ("numpy", "numba", "polars")  # those that can change a job table or a schedule
HASH_DIGITS = 16
WORDS = ("description", "assumptions", "counted_in")  # keys that change no run


def versions() -> dict[str, str]:
    ours = {"gpuyard": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}


def data_hash(spec: Spec, jobs: pl.DataFrame) -> str:
    """A hash of the cluster, its rules and one job table, wherever their files lie.

    Defaults and empty columns are left out, so a new option that is not used changes no hash.
    """
    rules = spec.model_dump(exclude={*WORDS, "workload"}, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps(rules, sort_keys=True).encode())
    used = [column for column in jobs if column.null_count() < len(column)]
    digest.update(jobs.select(used).write_csv().encode())
    return digest.hexdigest()[:HASH_DIGITS]


def combined_hash(hashes: Iterable[str]) -> str:
    """One hash for the data of several runs."""
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:HASH_DIGITS]
