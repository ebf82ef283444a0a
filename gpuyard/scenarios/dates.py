"""Dates as people, spreadsheets and schedulers spell them. One with no zone counts as UTC."""

import contextlib
import re
from datetime import UTC, datetime

import polars as pl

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


def _midnight(day: str, order: str) -> int | None:
    """With dots between its parts, a date has its day first wherever it is written so."""
    order = "%d %m" if "." in day else order
    words = " ".join(re.findall(r"[^\s,./-]+", _WEEKDAY.sub("", day[:60])))
    for spelling in (*_PLAIN, f"{order} %Y", f"{order} %y"):
        with contextlib.suppress(ValueError):
            return int(datetime.strptime(words, spelling).replace(tzinfo=UTC).timestamp())
    return None
