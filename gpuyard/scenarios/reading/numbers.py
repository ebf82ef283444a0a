"""Numbers and lengths of time as people and spreadsheets write them, a column at a time."""

import re
from collections.abc import Iterable

import polars as pl

from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, WEEK

_SPACES = "[ '\u00a0\u2009\u202f\u2019]"
# One mark before three digits: 1,500 is one and a half in Berlin, and fifteen hundred in Boston.
_IN_DOUBT = r"^[-+]?[1-9][0-9]{{0,2}}[{}][0-9]{{3}}$"
_GROUPED = r"^[-+]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2}})*(?:{group}[0-9]{{3}})+(?:{mark}[0-9]*)?$"
_OTHER = {".": ",", ",": "."}

_AMOUNT = r"([0-9]+\.?[0-9]*|\.[0-9]+)\s*"
_UNITS = {
    "w(?:eeks?)?": WEEK,
    "d(?:ays?)?": DAY,
    "h(?:ours?|rs?)?": HOUR,
    "m(?:inutes?|ins?)?": MINUTE,
    "s(?:econds?|ecs?)?": 1,
}
# ISO 8601's months, and a capital M after a number that could count them.
MONTHS = r"^(?:[Pp](?:[0-9]+[Yy])?[0-9]+[Mm].*|(?:[1-9]|1[0-2])\s*M)$"
_IN_UNITS = "^p?" + "".join(rf"(?:t?{_AMOUNT}{unit},?\s*)?" for unit in _UNITS) + "$"
_CLOCK = (
    r"^(?:(?<days>[0-9]{1,6})(?:[-.]|\s*d(?:ays?)?,?\s+))?(?<hours>[0-9]{1,9}):"
    r"(?<minutes>[0-5][0-9]):(?<seconds>[0-5][0-9](?:\.[0-9]+)?)\s*(?<half>[ap]m)?$"
)
_HEADING_UNITS = {
    "ns|nanos(?:econds)?": 1e-9,
    "us|\u00b5s|usecs?|micros(?:econds)?": 1e-6,
    "ms|msecs?|millis(?:econds)?": 0.001,
    "(?<=.)s|secs?|seconds": 1,
    "(?<=.)m|mins?|minutes": MINUTE,
    "h|hrs?|hours": HOUR,
    "(?<=.)d|days": DAY,
    "weeks": WEEK,
}
# What may come before a unit. A heading such as `RuntimeHours` has lost its capitals by now.
_BEFORE_UNIT = r"(?:^|_in_|_?[(\[]|_|(?:(?<=time)|(?<=duration)|(?<=limit)|(?<=wait))(?=..))"


def in_doubt(text: pl.Series, mark: str) -> pl.Series:
    """Where `mark` could be a decimal mark, or could set off thousands."""
    return text.str.contains(_IN_DOUBT.format(mark))


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The mark that these columns' numbers show to be the decimal one, if they agree on it."""
    shown = set()
    for text in columns:
        if not text.str.contains(r"^[-+]?[0-9.,]+\s*[a-z]?$").all():
            continue
        for mark, other in _OTHER.items():
            clear = text.filter(~in_doubt(text, mark + other))
            decimal = clear.str.contains(rf"^[-+]?[0-9]*[{mark}][0-9]+\s*[a-z]?$")
            grouped = _is_grouped(clear, f"[{other}]", f"[{mark}]")
            shown |= {mark} if (decimal | grouped).any() else set()
    return shown.pop() if len(shown) == 1 else None


def points_may_group(text: pl.Series) -> bool:
    """Whether a column reads like 86.400, 3.600, 450. A format that writes the zeros of the
    decimal 86.400 would also write 450.000."""
    pointed = text.filter(text.str.contains(".", literal=True))
    whole = text.filter(text.str.contains("^[0-9]+$"))
    padded = in_doubt(pointed, ".").all() and pointed.str.ends_with("0").any()
    return padded and len(whole) > 0 and (whole.str.len_bytes() <= 3).all()


def with_decimal_points(text: pl.Series, mark: str) -> pl.Series:
    """Without the marks between thousands. `mark` is the decimal one where a cell is in doubt."""
    text = text.str.replace("\u2212", "-", literal=True)
    groups = {
        _SPACES: _is_grouped(text, _SPACES, "[.,]"),
        ",": _is_grouped(text, ",", "[.]") & ~(in_doubt(text, ",") & (mark == ",")),
        "[.]": _is_grouped(text, "[.]", ",") & ~(in_doubt(text, ".") & (mark == ".")),
    }
    for group, grouped in groups.items():
        if grouped.any():
            text = text.str.replace_all(group, "").zip_with(grouped.fill_null(False), text)
    return text.str.replace(r"([0-9]),([0-9])", "$1.$2")


def _is_grouped(text: pl.Series, group: str, mark: str) -> pl.Series:
    return text.str.contains(_GROUPED.format(group=group, mark=mark))


def spelt_seconds(text: pl.Series) -> pl.Series:
    """Times such as `90m`, `1h 30 min`, `PT90M`, `1-02:30:00` and `1 day, 2:30:00`; else null."""
    text = text.str.to_lowercase()
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    days, hours, minutes, seconds = (pl.col(name).cast(float) for name in parts.columns[:4])
    # A spreadsheet takes a short time for a time of day, so half an hour becomes 12:30:00 AM.
    half = pl.col("half")
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "pm"))
    total = days.fill_null(0) * DAY + hours * HOUR + minutes * MINUTE + seconds
    values = parts.select(total).to_series()
    if values.null_count() == text.null_count():
        return values
    parts = text.str.extract_groups(_IN_UNITS).struct.unnest()
    amounts = [pl.nth(at).cast(float) * unit for at, unit in enumerate(_UNITS.values())]
    given = pl.any_horizontal(pl.all().is_not_null())
    return values.fill_null(parts.select(pl.when(given).then(pl.sum_horizontal(amounts)))[:, 0])


def split_unit(column: str) -> tuple[str, float | None]:
    """A heading without the unit of time that it names, and the seconds in that unit. For
    `runtime_(h)` and `hours_run` that is an hour."""
    for names, seconds in _HEADING_UNITS.items():
        if found := re.search(rf"{_BEFORE_UNIT}(?:{names})[)\]]?$", column):
            return column[: found.start()], seconds
    first, _, rest = column.partition("_")
    return (rest, split_unit(first)[1]) if first in ("minutes", "hours") else (column, None)
