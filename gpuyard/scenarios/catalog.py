"""The built-in scenarios. Each is a YAML file in `builtin/`, and listing them needs no data."""

import re
from pathlib import Path

from gpuyard.scenarios.documents import read_document

BUILTIN = Path(__file__).parent / "builtin"
FOLDERS = {"generated": BUILTIN, "real-logs": BUILTIN / "real-logs"}


def natural_order(name: str) -> str:
    """A sort key that puts `ai2-88` before `ai2-256`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


def tracks() -> dict[str, list[str]]:
    """The names in each track: those with generated jobs, and those that replay a public log."""
    return {
        track: sorted((path.stem for path in folder.glob("*.yaml")), key=natural_order)
        for track, folder in FOLDERS.items()
    }


def builtin_names() -> list[str]:
    """The generated track, whose scenarios load with no download."""
    return tracks()["generated"]


def builtin_files() -> dict[str, Path]:
    names = tracks()
    return {name: FOLDERS[track] / f"{name}.yaml" for track in names for name in names[track]}


def descriptions() -> dict[str, str]:
    return {name: read_document(path).data["description"] for name, path in builtin_files().items()}
