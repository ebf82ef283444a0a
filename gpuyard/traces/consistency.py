"""A log's times, checked against each other for a wrong origin, zone or unit."""

from collections.abc import Mapping

import polars as pl

from gpuyard.scenarios.durations import DAY, MINUTE
from gpuyard.scenarios.reading.dates import EARLIEST_DATE
from gpuyard.scenarios.reading.numbers import split_unit
from gpuyard.scenarios.reading.tables import InputTable

CLOCK_SKEW = MINUTE
MANY = 0.25  # of the rows: more than faults in single records explain
# A wrong unit is off by a factor of 24 or more, but few jobs use up their limit.
WRONG_LENGTH, WRONG_LIMIT = 10, 5


def check_times(
    table: InputTable, headings: Mapping[str, str], times: Mapping[str, pl.Series]
) -> None:
    """Refuse a column that the others contradict. `times` are in seconds, by our names, and
    `headings` has the column of `table` from which each was read."""
    for length, earlier, later in (
        ("recorded_wait", "submit", "start"),
        ("duration", "start", "end"),
    ):
        if earlier in headings and later in headings:
            between = times[later] - times[earlier]
            _check_order(table, headings[earlier], headings[later], between)
            # A recorded wait may count from when the job became eligible.
            if length in headings and (length == "duration" or "eligible" not in headings):
                _check_length(table, length, headings[length], times[length], between)
    for limit in ("estimate", "time_limit"):
        if limit in headings:
            _check_limit(table, limit, headings[limit], times[limit], times["duration"])


def overran(duration: pl.Series, limit: pl.Series) -> pl.Series:
    """Beyond the grace that a scheduler gives a job at its limit."""
    return duration > 1.1 * limit + 2 * MINUTE


def _check_order(table: InputTable, earlier: str, later: str, between: pl.Series) -> None:
    cause = f"is over ten years from its {earlier}; both must have one origin and one unit"
    table.refuse(between.abs() > EARLIEST_DATE, later, cause)
    backwards = between < -CLOCK_SKEW
    count, known = backwards.sum(), between.count()
    if count > max(MANY * known, 1) or count == known:
        cause = f"is before its {earlier}, as in {count:,} of {known:,} rows; the two columns may "
        table.refuse(backwards, later, cause + "be in different time zones, or swapped")


def _check_length(
    table: InputTable, name: str, column: str, stated: pl.Series, between: pl.Series
) -> None:
    both = (stated > 0) & (between > 0)
    wrong = both & ((stated > WRONG_LENGTH * between) | (between > WRONG_LENGTH * stated))
    if wrong.sum() > both.sum() / 2:
        row = wrong.arg_true()[0]
        cause = f"reads as {stated[row]:,} s, but the row's times are {between[row]:,} s apart"
        table.refuse(wrong, column, f"{cause}; {_advice(name, column)}")


def _check_limit(
    table: InputTable, name: str, column: str, limit: pl.Series, duration: pl.Series
) -> None:
    """Only bare numbers are in doubt: schedulers keep limits in minutes, hours or milliseconds."""
    both = (limit > 0) & (duration > 0)
    is_bare = not split_unit(column)[1] and not table.text(column).str.contains("[:a-zA-Z]").any()
    if not (is_bare and (count := int(both.sum()))):
        return
    over, far_over = (both & overran(duration, limit * times) for times in (1, WRONG_LIMIT))
    most_time = duration.filter(far_over).sum() >= duration.filter(both).sum() / 2
    if (far_over.sum() >= MANY * count and most_time) or int(over.sum()) >= max(0.9 * count, 3):
        cause = f"as seconds is far less than the job ran, as for {over.sum():,} of {count:,} jobs"
        table.refuse(over, column, f"{cause}; {_advice(name, column)}")
    if (limit >= 1000 * duration).filter(both).all() and (limit > 30 * DAY).filter(both).any():
        cause = "as seconds is a thousand times what the job ran, as is every other"
        table.refuse(both, column, f"{cause}; {_advice(name, column)}")


def _advice(name: str, column: str) -> str:
    return f"give its unit, as in --map {name}={column}:minutes, or leave it out with --map {name}="
