"""Any table, through `--map`: which of its columns is which of ours."""

from collections.abc import Mapping

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.jobs import COLUMNS, read_column
from gpuyard.scenarios.reading.numbers import unit_of
from gpuyard.scenarios.reading.tables import EXPORT, LINE, Table, column_name
from gpuyard.traces.log import NEVER_STARTED, NO_GPUS, STILL_RUNNING, UNFINISHED, Log
from gpuyard.traces.public import row_numbers
from gpuyard.traces.records import drop_repeats, join_runs, queue_from_eligible
from gpuyard.traces.slurm.sacct import UNKNOWN

MOMENTS = ("submit", "eligible", "start", "end")
# An import drops rows and moves time 0, after which these would point at the wrong things.
LINKED = ("after", "begin", "until", "service")
NO_VALUE = ("-1", "-", "#n/a", "na", "nan", "nat")
TARGETS = (*(name for name in COLUMNS if name not in LINKED), *MOMENTS[1:])


def parse_map(mapping: Mapping[str, str]) -> dict[str, str]:
    for ours in mapping:
        if ours not in TARGETS:
            raise InputError(f"map: no column of ours is called {ours!r}; {suggest(ours, TARGETS)}")
    return {ours: column_name(theirs) for ours, theirs in mapping.items()}


def check_map(table: Table, mapping: Mapping[str, str]) -> None:
    for ours, theirs in mapping.items():
        if theirs not in table.columns:
            hint = suggest(theirs, table.columns)
            raise InputError(f"{table.source}: no column {theirs!r}, to map to {ours}; {hint}")


def lacks(table: Table, mapping: Mapping[str, str]) -> list[str]:
    """What is neither mapped nor there under our name."""
    known = {*table.columns, *mapping}
    known |= {"duration"} if {"start", "end"} <= known else set()
    return [name for name in ("submit", "duration", "gpus") if name not in known]


def read_mapped(table: Table, mapping: Mapping[str, str], running: bool) -> Log:
    """With `running`, a job that has a start and no end counts until the log's latest time."""
    names = {name: name for name in TARGETS if name in table.columns} | dict(mapping)
    numeric = (names[n] for n in names if COLUMNS.get(n) != pl.String)
    table = table.without((*UNKNOWN, *NO_VALUE), *dict.fromkeys(numeric))
    times = table.moments(*(names.get(name, "") for name in MOMENTS))
    submit, eligible, start, end = times
    columns = {"submit": submit, "eligible": eligible, "start": start}
    columns |= {"duration": end - start, "recorded_wait": start - submit}
    columns |= mapped_columns(table, {k: v for k, v in names.items() if k not in (*MOMENTS, "id")})
    if table.doubts and "duration" in names:
        _refuse_days(table, names["duration"])
    unfinished = columns["duration"].is_null() & start.is_not_null()
    columns["duration"] = columns["duration"].fill_null(pl.concat(times).max() - start)
    columns["id"] = _ids(table, names["id"], columns) if "id" in names else row_numbers(table)
    log = Log(pl.DataFrame(columns | {UNFINISHED: unfinished}), "a table of jobs")
    drop_repeats(log, ["id", "submit"])
    if "start" in names:
        log.drop(NEVER_STARTED, pl.col("start").is_null() & pl.col("duration").is_null())
    log.drop(NO_GPUS, pl.col("gpus").fill_null(0) == 0)
    join_runs(log, ["id"], pl.col("submit") == pl.col("submit").shift())
    if not running:
        log.drop(STILL_RUNNING, pl.col(UNFINISHED))
    queue_from_eligible(log)
    if unused := [name for name in LINKED if name in table.columns and name not in names.values()]:
        log.warnings.append(
            f"The column {unused[0]} is left out. If it has the earliest time at which each job "
            f"could start, use --map eligible={unused[0]}."
        )
    return log


def _ids(table: Table, column: str, columns: Mapping[str, pl.Series]) -> pl.Series:
    """Rows of one export that differ but for their id and times could be one job or several."""
    table.require([column])
    ids = table.text(column)
    if ids.is_duplicated().any():
        run = pl.DataFrame({"id": ids, "submit": columns["submit"], "start": columns["start"]})
        run = run.with_columns(table.text(EXPORT).alias(EXPORT))
        differs = table.cells.drop(LINE).to_struct().is_first_distinct()
        cause = "is a duplicate: an earlier row has the same id and times, but other cells"
        table.refuse(differs & ~run.to_struct().is_first_distinct(), column, cause)
    return ids


def _refuse_days(table: Table, column: str) -> None:
    """Beside dates that became days, a spreadsheet turns lengths of time into days too."""
    if unit_of(column) == 1:
        cause = "could be days or seconds; format the cells as times, or end the heading in _days"
        table.refuse(table.text(column).str.contains(r"^0[.,][0-9]+$"), column, cause)


def mapped_columns(table: Table, mapping: Mapping[str, str]) -> dict[str, pl.Series]:
    return {ours: read_column(table, ours, theirs) for ours, theirs in mapping.items()}
