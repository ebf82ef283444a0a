"""JSON that a scheduler's command printed."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from gpuyard.errors import InputError

T = TypeVar("T")
MAX_JSON_MB = 256
_SPACE = re.compile(r"[\s\ufeff]*")


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(?:\[\s*)?\{\s*["}]', text))


def parse_json(source: str, text: str) -> dict[str, Any]:
    """Documents that were joined into one file are read as one, with their lists joined. Bare
    objects of Kubernetes become `items`, bare jobs of Slurm `jobs`, and any others `rows`."""
    if len(text) > MAX_JSON_MB * 2**20:
        raise InputError(f"{source}: larger than the limit of {MAX_JSON_MB} MB for JSON")
    lists: dict[str, Any] = {}
    try:
        for document in _documents(text):
            for part in document if isinstance(document, list) else [document]:
                for key, items in _lists_in(part).items():
                    lists.setdefault(key, []).extend(items)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}: nested too deeply, or a number is too long") from None
    return lists


def _documents(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        document, at = decoder.raw_decode(text, at)
        yield document


def _lists_in(part: Any) -> dict[str, list[Any]]:
    if not isinstance(part, dict):
        return {}
    if isinstance(part.get("object"), dict):  # an event of a watch
        part = part["object"]
    if found := {key: part[key] for key in ("items", "jobs") if isinstance(part.get(key), list)}:
        # The API itself names the kind once, as in JobList, where kubectl names it in each item.
        if kind := str(part.get("kind", "")).removesuffix("List"):
            found["items"] = [
                {"kind": kind} | item if isinstance(item, dict) else item
                for item in found.get("items", ())
            ]
        return found
    is_slurms = "job_id" in part and isinstance(part.get("time"), dict)
    return {"items" if "metadata" in part else "jobs" if is_slurms else "rows": [part]}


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
