"""Names that were probably meant to be one."""

import unicodedata
from collections.abc import Iterable

TWINS = "{!r} and {!r} differ only in letter case, spacing or encoding"


def twins(names: Iterable[str]) -> tuple[str, str] | None:
    """The first two names that differ only in case, in spaces or in how a letter is encoded."""
    seen: dict[str, str] = {}
    for name in names:
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
        if (other := seen.setdefault(key, name)) != name:
            return other, name
    return None
