"""Durations as people write them: seconds, or `90s`, `15m`, `8h`, `7d`."""

import math
import re
from typing import Annotated

from pydantic import BeforeValidator, Field

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
LONGEST = 36_500 * DAY
UNITS = {"": 1, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY}
PATTERN = r"^([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)\s*([smhd]?)$"
SPELLING = "write seconds, or a number and a unit as in 90s, 15m, 8h, 7d"
HOURS_OR_MINUTES = "could be hours or minutes; write it as H:MM:SS, or as in 8h or 8m"
MINUTES_OR_MONTHS = "could be minutes or months; write it as in 1m or 30d"


def parse_duration(value: object) -> int:
    """Whole seconds, rounded up, so that a short time never turns into none."""
    text = str(value).strip()
    if clock := re.fullmatch(r"([0-9]{1,9}):([0-5][0-9])(?::([0-5][0-9]))?", text):
        if clock[3] is None:
            raise ValueError(f"{value!r} {HOURS_OR_MINUTES}")
        text = str(int(clock[1]) * HOUR + int(clock[2]) * MINUTE + int(clock[3]))
    if not (match := re.match(PATTERN, re.sub(r"(?<=[0-9])_(?=[0-9])", "", text.lower()))):
        raise ValueError(f"{value!r} is not a duration; {SPELLING}")
    if text.endswith("M"):
        raise ValueError(f"{value!r} {MINUTES_OR_MONTHS}")
    seconds = float(match[1]) * UNITS[match[2]]
    if seconds < 0:
        raise ValueError(f"{value!r} is negative, and a time cannot be")
    if seconds > LONGEST:
        raise ValueError(f"{value!r} is past the limit of 100 years")
    return math.ceil(round(seconds, 6))


def spoken(seconds: float) -> str:
    """A duration for people to read."""
    if seconds < 2 * MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 2 * HOUR:
        return f"{seconds / MINUTE:.1f} min"
    return f"{seconds / HOUR:.1f} h"


def moment(seconds: int) -> str:
    """A time in a run, for people to read."""
    days, rest = divmod(seconds, DAY)
    return f"day {days:<2} {rest // HOUR:02}:{rest // MINUTE % 60:02}:{rest % MINUTE:02}"


Duration = Annotated[int, BeforeValidator(parse_duration)]
Span = Annotated[Duration, Field(gt=0)]
