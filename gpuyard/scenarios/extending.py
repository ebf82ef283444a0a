"""`extends: NAME`: a scenario that starts from another, and changes it with its own keys."""

import os
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.catalog import builtin_files
from gpuyard.scenarios.datasets.sources import DATASETS
from gpuyard.scenarios.documents import Document, read_document

SOURCES = {"jobs", "log", "generate"}  # of a workload, which has one of them
# Their keys are names or sizes, and a mix of two such tables would be nobody's.
REPLACED_WHOLE = {"budgets", "sizes", "unallocated_sizes", "split", "teams", "gpu_types"}
REPLACED_WHOLE |= {"workloads", "gpu_memory_gb"}
# They describe one file, and would be untrue of a changed one.
NOT_INHERITED = ("description", "calibration")
MOST_FILES = 20


def path_of(name: str, folder: Path = Path()) -> Path:
    """Of a built-in name, a file, or the folder of a `scenario.yaml`."""
    builtin, path = builtin_files(), folder / name
    # `gpuyard import --out philly` makes a folder with a real log's name, and then that is meant.
    if name in builtin and not (name in DATASETS and os.path.isfile(path / "scenario.yaml")):
        return builtin[name]
    if os.path.isdir(path):
        return path / "scenario.yaml"
    if not path.suffix and not os.path.exists(path):
        raise InputError(f"{name}: no such file or built-in scenario; {suggest(name, builtin)}")
    return path


def extended(document: Document, path: Path | None) -> tuple[Document, tuple[Path, ...]]:
    """The document with all that it inherits, and the files that this came from."""
    data, parents = document.data, list[Path]()
    folder = path.parent if path else Path()
    while isinstance(data, dict) and "extends" in data:
        try:
            if len(parents) == MOST_FILES:
                raise InputError(f"it goes round in a circle, or through over {MOST_FILES} files")
            parents.append(path_of(str(data["extends"]), folder))
            base, folder = read_document(parents[-1]).data, parents[-1].parent
            if not isinstance(base, dict):
                raise InputError(f"{parents[-1]} is not a scenario")
        except InputError as error:
            raise document.error(("extends",), str(error)) from None
        base = {key: value for key, value in base.items() if key not in NOT_INHERITED}
        workload = base.get("workload")
        if isinstance(workload, dict) and isinstance(workload.get("jobs"), str):
            workload["jobs"] = str((folder / workload["jobs"]).absolute())
        data = _merged(base, {key: value for key, value in data.items() if key != "extends"})
    return Document(document.source, data, document.lines), tuple(parents)


def _merged(base: dict[Any, Any], own: dict[Any, Any]) -> dict[Any, Any]:
    """Keys with values merge, level by level. Anything else replaces what was there."""
    replaced = SOURCES - own.keys() if own.keys() & SOURCES else set()
    merged = {key: value for key, value in base.items() if key not in replaced}
    for key, value in own.items():
        is_section = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merges = is_section and key not in REPLACED_WHOLE
        merged[key] = _merged(merged[key], value) if merges else value
    return merged
