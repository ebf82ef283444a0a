"""The one exception that gpuyard raises for a mistake in what it was given."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class InputError(ValueError):
    """A file, name or option is wrong. The message names the place and the cause."""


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
        remedy = f"in gpuyard's checkout, run: pip install '.[{extra}]'"
        raise InputError(f"this needs {error.name}, from the {extra} extra; {remedy}") from None
