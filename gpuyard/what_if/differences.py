"""Where two scenarios' settings differ."""

from collections.abc import Iterator
from typing import Any


def differences(ours: Any, theirs: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The key, as `--set` names it, and both values. One that is not set is None."""
    if ours == theirs:
        return
    pairs = _parts(ours, theirs)
    for step, one, other in pairs:
        yield from differences(one, other, f"{path}.{step}".removeprefix("."))
    if not pairs:
        yield path, ours, theirs


def spelled(value: Any) -> str:
    """As it would be typed."""
    if isinstance(value, bool):
        return str(value).lower()
    return "none" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _parts(ours: Any, theirs: Any) -> list[tuple[Any, Any, Any]]:
    if all(isinstance(each, dict | None) for each in (ours, theirs)):
        ours, theirs = ours or {}, theirs or {}
        return [(key, ours.get(key), theirs.get(key)) for key in ours | theirs]
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return [
            (one.get("name", at) if isinstance(one, dict) else at, one, other)
            for at, (one, other) in enumerate(zip(ours, theirs, strict=True))
        ]
    return []
