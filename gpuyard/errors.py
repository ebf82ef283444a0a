"""The one exception, and the one warning, for a mistake in what gpuyard was given."""

import contextlib
import difflib
import importlib.metadata
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path


class InputError(ValueError):
    """A file, name or option is wrong. The message names the place and the cause."""


class InputWarning(UserWarning):
    """A file was read, but perhaps not as its author meant it."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: its likely meaning, or the choices."""
    names = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.7):
        return f"did you mean {names[close[0]]!r}?"
    listed = list(names.values())
    return "choose from " + ", ".join(listed[:30]) + (", ..." if len(listed) > 30 else "")


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = shlex.join([sys.executable, "-m", "pip", "install", *_requirements(extra)])
        raise InputError(f"this needs {error.name}, of the {extra} extra; run: {remedy}") from None


def _requirements(extra: str) -> list[str]:
    """The extra's own packages, since gpuyard is on no index and its source may be gone."""
    try:
        declared = importlib.metadata.requires("gpuyard") or []
    except importlib.metadata.PackageNotFoundError:  # it runs from a clone, and is not installed
        return [f"{Path(__file__).parents[1]}[{extra}]"]
    parts = (requirement.partition(";") for requirement in declared)
    return [name.strip() for name, _, marker in parts if re.search(rf"extra == .{extra}\b", marker)]
