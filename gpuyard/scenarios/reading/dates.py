"""Dates as people, spreadsheets and schedulers spell them. One with no zone counts as UTC."""

import contextlib
import re
from datetime import UTC, datetime

import polars as pl

from gpuyard.scenarios.durations import DAY

SPELLING = "write dates as 2025-09-12T14:06:12"
LOOKS_LIKE_ONE = (
    r"[0-9][-/.][0-9]{1,2}[-/.][0-9]|(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)
MAX_DAYS = 40_000
TIME = (
    r"(?i)[\sT,]+(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?:(?<zone>[-+][0-9]{2}):?(?<more>[0-9]{2})?)?"
)
_PLAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
# A spreadsheet counts days from 30 December 1899. These are 1970, and the years 2000 to 2050.
SERIAL_EPOCH, SERIAL_DAYS = 25_569, (36_526, 54_789)
LONGEST_SERIAL_LOG = 2000
UNIX_TIMES = (946_684_800, 2_524_608_000)  # the same years
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")


def parse_dates(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Whole seconds since 1970, null for what is no date; and where day and month are in doubt."""
    nowhere = pl.repeat(False, len(texts), eager=True)
    usual = texts.str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False, cache=False).dt.epoch("s")
    if usual.null_count() == texts.null_count():
        return usual, nowhere
    hour, half, zone = pl.col("hour").cast(int), pl.col("half").str.to_lowercase(), pl.col("zone")
    ahead = zone.cast(int) * 60 + (zone.str.head(1) + pl.col("more")).cast(int).fill_null(0)
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    minutes = hours.fill_null(0) * 60 + pl.col("minute").cast(int).fill_null(0) - ahead.fill_null(0)
    seconds = pl.col("second").str.replace(",", ".").cast(float).fill_null(0).round().cast(int)
    in_day = pl.when(hour.fill_null(0) < 24).then(minutes * 60 + seconds)
    clock = texts.str.extract_groups(TIME).struct.unnest().select(in_day).to_series()
    days = texts.str.replace(TIME, " ")
    distinct = days.drop_nulls().unique(maintain_order=True).head(MAX_DAYS).to_list()
    readings = [{day: _midnight(day, order) for day in distinct} for order in ("%d %m", "%m %d")]
    unread = [list(reading.values()).count(None) for reading in readings]
    first, second = (days.replace_strict(r, default=None, return_dtype=pl.Int64) for r in readings)
    if unread[0] == unread[1]:
        return first + clock, (first != second).fill_null(False)
    return (first if unread[0] < unread[1] else second) + clock, nowhere


def are_serial_days(values: pl.Series) -> bool:
    """Whether numbers are likelier a spreadsheet's dates than seconds: as seconds, they would all
    fall within half an hour, some ten hours after time 0, and not on whole seconds."""
    if not values.is_between(*SERIAL_DAYS).all() or values.n_unique() < 2:
        return False
    span = values.sort().diff().sum()
    return span < LONGEST_SERIAL_LOG and (values != values.floor()).any()


def from_serial_days(days: pl.Series) -> pl.Series:
    return ((days - SERIAL_EPOCH) * DAY).round().cast(pl.Int64)


def ticks_per_second(values: pl.Series) -> int | None:
    """Where numbers are Unix times in milliseconds, microseconds or nanoseconds, that unit."""
    units = (10**3, 10**6, 10**9)
    return next((unit for unit in units if (values / unit).is_between(*UNIX_TIMES).all()), None)


def _midnight(day: str, order: str) -> int | None:
    """With dots between its parts, a date has its day first wherever it is written so."""
    order = "%d %m" if "." in day else order
    words = " ".join(re.findall(r"[^\s,./-]+", _WEEKDAY.sub("", day[:60])))
    for spelling in (*_PLAIN, f"{order} %Y", f"{order} %y"):
        with contextlib.suppress(ValueError):
            return int(datetime.strptime(words, spelling).replace(tzinfo=UTC).timestamp())
    return None
