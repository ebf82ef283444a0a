"""Dates as people, spreadsheets and schedulers spell them. With no zone, they count as UTC."""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from gpuyard.scenarios.durations import DAY

SPELLING = "write dates as 2025-09-12T14:06:12"
LOOKS_LIKE_ONE = (
    r"[0-9][-/.][0-9]{1,2}[-/.][0-9]|(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)
# ISO 8601's form without marks between the parts, as in 20250912T140612.
COMPACT = (
    r"(?i)^(20[0-4][0-9])(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"
    r"(?:[t_ ]?([01][0-9]|2[0-3])([0-5][0-9])([0-5][0-9])?(z|[-+][0-9]{4})?)?$"
)
MAX_DAYS = 40_000
TIME = (
    r"(?i)[\sT,]+(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>z|utc|gmt)?"
    r"\s*(?:(?<zone>[-+][0-9]{2}):?(?<more>[0-9]{2})?(?:\s+[a-z]{3,4}$)?)?"
)
_ZONE_NAME = r":[0-9]{2}(?:\s*[AP]M)?\s+(?:[A-Z]{2,3}T|MSK|[A-Z][a-z]+/[A-Za-z_]+)\b"
_FULL_YEAR = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d")
_DAY_FIRST = (*_FULL_YEAR, "%d %m %Y", "%d %m %y", "%d %b %y")
_MONTH_FIRST = (*_FULL_YEAR, "%m %d %Y", "%m %d %y", "%d %b %y")
_YEAR_FIRST = (*_FULL_YEAR, "%y %m %d", "%y %b %d")
# A spreadsheet counts days from 30 December 1899. These are 1970, and the years 2000 to 2050.
SERIAL_EPOCH, SERIAL_DAYS = 25_569, (36_526, 54_789)
LONGEST_SERIAL_LOG = 2000
UNIX_TIMES = (946_684_800, 2_524_608_000)  # the same years
# No log counts so many seconds from its own start, and no job lasts them, so more is a date.
EARLIEST_DATE = int(datetime(1980, 1, 1, tzinfo=UTC).timestamp())
# What programs write among real dates for "no time": 1970 as a number, or as a date in any zone;
# the first or last day of their calendar; and the largest 32-bit numbers.
UNSET = (
    r"^(?:(?:-?0+|25569)(?:[.,]0+)?|-1|2147483647|429496729[45](?:000)?)$"
    r"|^0000-00-00|^2038-01-19.03:14:07"
    r"|(?:^| |^[0-9]+[/.-][0-9A-Za-z]+[/.-])(?:0001|1601|1753|1899|19(?:00|69|70)|2106|9999)"
    r"(?:$|[^0-9])"
    r"|^(?:0?1[/.-](?:0?1|Jan)[/.-]70|(?:12[/.-]31|31[/.-](?:12|Dec))[/.-]69|70-01-01)(?:$|\s)"
)
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")


def parse_dates(texts: pl.Series) -> tuple[pl.Series, dict[str, pl.Series]]:
    """Whole seconds since 1970; and for each reason to refuse a cell, where it holds."""
    usual = texts.str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False, cache=False).dt.epoch("s")
    # Polars would take the 26 of 26-02-13 for a year, hence the length.
    if usual.null_count() == texts.null_count() and (texts.str.len_bytes() == 19).all():
        return usual, {}
    hour, half, zone = pl.col("hour").cast(int), pl.col("half").str.to_lowercase(), pl.col("zone")
    ahead = zone.cast(int) * 60 + (zone.str.head(1) + pl.col("more")).cast(int).fill_null(0)
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    minutes = hours.fill_null(0) * 60 + pl.col("minute").cast(int).fill_null(0) - ahead.fill_null(0)
    seconds = pl.col("second").str.replace(",", ".").cast(float).fill_null(0).round().cast(int)
    in_day = pl.when(hour.fill_null(0) < 24).then(minutes * 60 + seconds)
    parts = texts.str.extract_groups(TIME).struct.unnest()
    zoned = parts["zone"].is_not_null() | parts["utc"].is_not_null()
    days = texts.str.replace(TIME, " ")
    readings = _readings(days.drop_nulls().unique(maintain_order=True).head(MAX_DAYS).to_list())
    midnights = {
        first: days.replace_strict(reading, default=None, return_dtype=pl.Int64)
        for first, reading in readings.items()
    }
    (likeliest, midnight), *rivals = midnights.items()
    values = midnight + parts.select(in_day).to_series()
    unread = values.is_null() & texts.is_not_null()
    named = unread & texts.str.contains(_ZONE_NAME) & ~zoned if unread.any() else unread
    return values, {
        "names its zone, and such names mean several; write the offset, as in +01:00": named,
        f"is not a date; {SPELLING}": unread,
        **{
            f"has its parts in an ambiguous order: it could have its {likeliest} or its {first} "
            f"first; {SPELLING}": midnight != other
            for first, other in rivals
        },
        "has no time zone, where other dates have one; give it to all or to none": (
            ~zoned & texts.is_not_null() & zoned.any()
        ),
    }


def _readings(days: list[str]) -> dict[str, dict[str, int | None]]:
    """Each day's midnight, by which part comes first, for the orders that read the most days."""
    orders = {"day": _DAY_FIRST, "month": _MONTH_FIRST, "year": _YEAR_FIRST}
    readings = {
        # With dots between its parts, a date never has its month first.
        first: {
            day: _midnight(day, _DAY_FIRST if first == "month" and "." in day else spellings)
            for day in days
        }
        for first, spellings in orders.items()
    }
    read = {first: [t for t in own.values() if t is not None] for first, own in readings.items()}
    most = max(map(len, read.values()))
    spans = {first: max(t, default=0) - min(t, default=0) for first, t in read.items()}
    kept = {first: readings[first] for first in orders if len(read[first]) == most}
    # A year of two digits usually comes last. It is as likely first where the parts are all numbers
    # between dashes, or where that brings the days closer together.
    dashed = any(re.search(r"[0-9]-[0-9]+-[0-9]", day) for day in days)
    if not dashed and any(spans[first] <= spans["year"] for first in kept.keys() - {"year"}):
        kept.pop("year", None)
    return kept


def spelt_out(compact: pl.Series) -> pl.Series:
    """Dates of the `COMPACT` form, with marks between their parts."""
    spelt = compact.str.replace(COMPACT, "${1}-${2}-${3}T${4}:${5}:${6}${7}")
    return spelt.str.replace("T::$", "").str.replace(":([^0-9]|$)", ":00${1}")


def are_serial_days(values: pl.Series) -> bool:
    """Whether numbers are likelier a spreadsheet's dates than seconds: as seconds, they would all
    fall within half an hour, some ten hours after time 0, and not on whole seconds."""
    if not values.is_between(*SERIAL_DAYS).all() or values.n_unique() < 2:
        return False
    span = values.sort().diff().sum()
    return span < LONGEST_SERIAL_LOG and (values != values.floor()).any()


def from_serial_days(days: pl.Series) -> pl.Series:
    return ((days - SERIAL_EPOCH) * DAY).round().cast(pl.Int64)


def strays(moments: pl.Series) -> pl.Series:
    """Where a time is decades before the others, which are Unix times."""
    are_unix_times = moments.is_between(*UNIX_TIMES).sum() >= moments.count() / 2
    return (moments < EARLIEST_DATE) & are_unix_times


def ticks_per_second(values: pl.Series) -> int | None:
    """Where numbers are Unix times in milliseconds, microseconds or nanoseconds, that unit."""
    units = (10**3, 10**6, 10**9)
    return next((unit for unit in units if (values / unit).is_between(*UNIX_TIMES).all()), None)


def _midnight(day: str, spellings: Sequence[str]) -> int | None:
    words = " ".join(re.findall(r"[^\s,./-]+", _WEEKDAY.sub("", day[:60])))
    for spelling in spellings:
        with contextlib.suppress(ValueError):
            return int(datetime.strptime(words, spelling).replace(tzinfo=UTC).timestamp())
    return None
