"""Names that were probably meant to be one."""

import unicodedata
from collections.abc import Iterable

TWINS = "{!r} and {!r} differ only in letter case or spacing"


def twins(names: Iterable[str]) -> tuple[str, str] | None:
    """The first two names that differ only in case, in spaces or in how an accent is encoded."""
    seen: dict[str, str] = {}
    for name in names:
        key = " ".join(unicodedata.normalize("NFC", name).casefold().split())
        if (other := seen.setdefault(key, name)) != name:
            return other, name
    return None
