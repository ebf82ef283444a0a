"""The answer that a page or a command opens with."""

from collections.abc import Sequence
from typing import NamedTuple


class Verdict(NamedTuple):
    """`points` back the headline. `warnings` say why not to trust it, and are shown first."""

    headline: str
    points: Sequence[str] = ()
    warnings: Sequence[str] = ()
