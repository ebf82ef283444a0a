"""JSON that a scheduler's command printed."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from gpuyard.errors import InputError

T = TypeVar("T")
MAX_JSON_MB = 256


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*["}]', text))


def parse_json(source: str, text: str) -> dict[str, Any]:
    if len(text) > MAX_JSON_MB * 2**20:
        raise InputError(f"{source}: larger than the limit of {MAX_JSON_MB} MB for JSON")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}: nested too deeply, or a number is too long") from None
    return document if isinstance(document, dict) else {}


def each_of(source: str, document: dict[str, Any], key: str, read: Callable[[Any], T]) -> list[T]:
    """`read` of each item in a list, with the place of one that is not as its maker writes them."""
    if not isinstance(document.get(key), list):
        raise InputError(f"{source}: it has no list called {key!r}")
    rows: list[T] = []
    try:
        for item in document[key]:
            rows.append(read(item))
    except KeyError as error:
        raise InputError(f"{source}: {key}[{len(rows)}]: it has no {error}") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        cause = error if type(error) is ValueError else "a value has the wrong type"
        raise InputError(f"{source}: {key}[{len(rows)}]: {cause}") from None
    return rows
