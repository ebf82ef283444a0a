"""Any table, through `--map`: which of its columns is which of ours."""

import dataclasses
from collections.abc import Mapping

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.jobs import COLUMNS, LENGTHS, REQUIRED, headings_of, read_column
from gpuyard.scenarios.reading.numbers import split_unit
from gpuyard.scenarios.reading.tables import EXPORT, LINE, InputTable, column_key, column_name
from gpuyard.traces.consistency import CLOCK_SKEW, check_times
from gpuyard.traces.log import NEVER_STARTED, NO_GPUS, STILL_RUNNING, UNFINISHED, Log
from gpuyard.traces.records import drop_repeats, join_runs, queue_from_eligible
from gpuyard.traces.slurm.sacct import UNKNOWN

MOMENTS = ("submit", "eligible", "start", "end")
# An import drops rows and moves time 0, after which these would point at the wrong things.
LINKED = ("after", "begin", "until", "service")
# The last two are "no limit" in Slurm's database.
NO_VALUE = ("-1", "-", "#n/a", "na", "nan", "nat", r"\n", "4294967294", "4294967295")
TARGETS = (*(name for name in COLUMNS if name not in LINKED), *MOMENTS[1:])
# Other logs use these headings for amounts: the time in the queue, and the work to be done.
AMBIGUOUS = ("queue", "workload")


def parse_map(mapping: Mapping[str, str]) -> dict[str, str]:
    for ours in mapping:
        if ours not in TARGETS:
            raise InputError(f"map: no column of ours is called {ours!r}; {suggest(ours, TARGETS)}")
    return {ours: column_name(theirs) for ours, theirs in mapping.items()}


def resolve_map(table: InputTable, mapping: Mapping[str, str]) -> tuple[InputTable, dict[str, str]]:
    """The table's own heading for each mapped column, or none for one that is to be left out.
    For `limit:minutes` the table gets a copy of that column, whose heading names the unit."""
    headings = {"": ""} | {column_key(name): name for name in table.columns}
    headings |= {name: name for name in table.columns}
    cells, resolved = table.cells, {}
    for ours, theirs in mapping.items():
        name, _, unit = theirs.rpartition(":")
        if theirs in headings or ours not in (*MOMENTS, *LENGTHS) or not name:
            name, unit = theirs, ""
        if (column := headings.get(name, headings.get(column_key(name)))) is None:
            hint = suggest(name, table.columns)
            raise InputError(f"{table.source}: no column {name!r}, to map to {ours}; {hint}")
        if unit and split_unit(f"_{unit}")[0]:
            raise InputError(f"map: {ours}: {unit!r} is not a unit of time, such as ms or minutes")
        resolved[ours] = f"{column}_({unit})" if unit else column
        if unit:
            cells = cells.with_columns(pl.col(column).alias(resolved[ours]))
    return dataclasses.replace(table, cells=cells), resolved


def lacks(table: InputTable, mapping: Mapping[str, str]) -> list[str]:
    """What is neither mapped nor there under our name."""
    known = {
        name for name, column in {**_named_as_ours(table, mapping), **mapping}.items() if column
    }
    known |= {"duration"} if {"start", "end"} <= known else set()
    return [name for name in ("submit", "duration", "gpus") if name not in known]


def read_mapped(table: InputTable, mapping: Mapping[str, str], running: bool) -> Log:
    """With `running`, a job that has a start and no end counts until the log's latest time."""
    adopted = _named_as_ours(table, mapping)
    amounts = [name for name in AMBIGUOUS if _has_amounts(table, adopted.get(name, ""))]
    names = {k: v for k, v in {**adopted, **mapping}.items() if v and k not in amounts}
    table = _without_unknowns(table, names)
    headings = [names.get(name, "") for name in MOMENTS]
    times = table.without_unset(*headings).moments(*headings)
    submit, eligible, start, end = times
    # Where a log counts from its own start, 0 means "no time" only in a job that came later.
    start, end = (time.set((time == 0) & (submit > CLOCK_SKEW), None) for time in (start, end))
    columns = {"submit": submit, "eligible": eligible, "start": start, "end": end}
    columns |= {"duration": end - start, "recorded_wait": start - submit}
    for name in (name for name in names if name not in (*MOMENTS, "id")):
        try:
            columns[name] = read_column(table, name, names[name])
        except InputError as error:
            if name in (*mapping, *REQUIRED):
                raise
            advice = f"if that column means something else, leave it out with --map {name}="
            raise InputError(f"{error}; {advice}") from None
    if table.doubts and "duration" in names:
        _refuse_days(table, names["duration"])
    gpus = columns["gpus"]  # `2,3` is more likely a list of GPUs than a number of them
    table.refuse((gpus > 1) & (gpus % 1 > 0), names["gpus"], "must be whole, or less than 1")
    check_times(table, names, columns)
    columns["duration"] = columns["duration"].fill_null(end - start)
    unfinished = columns["duration"].is_null() & start.is_not_null()
    columns["duration"] = columns["duration"].fill_null(pl.concat(times).max() - start)
    columns["id"] = _ids(table, names["id"], columns) if "id" in names else row_numbers(table)
    log = Log(pl.DataFrame(columns | {UNFINISHED: unfinished}))
    drop_repeats(log, ["id", "submit"])
    if "start" in names:
        log.drop(NEVER_STARTED, pl.col("start").is_null() & (pl.col("duration").fill_null(0) == 0))
    log.drop(NO_GPUS, pl.col("gpus").fill_null(0) == 0)
    log.drop("an end before its start", pl.col("duration") < 0)
    join_runs(log, ["id"], pl.col("submit") == pl.col("submit").shift())
    if not running:
        log.drop(STILL_RUNNING, pl.col(UNFINISHED))
    queue_from_eligible(log)
    _tell_columns(log, table, names, adopted, amounts)
    return log


def _without_unknowns(table: InputTable, mapping: Mapping[str, str]) -> InputTable:
    """With each log's ways to say "no value" read as empty cells, but for names."""
    numeric = (theirs for ours, theirs in mapping.items() if COLUMNS.get(ours) != pl.String)
    table = table.without((*UNKNOWN, *NO_VALUE), *numeric)
    return table.without(["0"], mapping.get("hosts", ""))  # those of a job that never started


def row_numbers(table: InputTable) -> pl.Series:
    return pl.int_range(table.cells.height, eager=True).cast(pl.String)


def _named_as_ours(table: InputTable, mapping: Mapping[str, str]) -> dict[str, str]:
    """A column that is mapped to another kind of thing, or with a unit, does not also mean what
    its name says."""
    kinds = COLUMNS | dict.fromkeys(MOMENTS, "moment")
    taken = {theirs for ours, theirs in mapping.items() if kinds.get(theirs) != kinds[ours]}
    taken |= _with_units(mapping)
    free = dataclasses.replace(table, cells=table.cells.drop(taken, strict=False))
    return headings_of(free, [name for name in TARGETS if name not in mapping], MOMENTS + LENGTHS)


def _with_units(mapping: Mapping[str, str]) -> set[str]:
    """The columns that `resolve_map` copied."""
    return {column.rpartition("_(")[0] for column in mapping.values()} - {""}


def _has_amounts(table: InputTable, column: str) -> bool:
    cells = table.without((*UNKNOWN, *NO_VALUE), column).text(column).drop_nulls()
    return len(cells) > 0 and cells.str.contains(r"^-?[0-9][0-9.,: -]*(?:m?s|secs?|mins?)?$").all()


def _tell_columns(
    log: Log,
    table: InputTable,
    names: Mapping[str, str],
    adopted: Mapping[str, str],
    amounts: list[str],
) -> None:
    if by_name := [column for name, column in adopted.items() if name in names]:
        log.assumptions.append(
            f"These columns mean what they do in a job table: {', '.join(by_name)}."
        )
    used = {*names.values(), *_with_units(names)}
    if unused := [column for column in table.columns if column not in used]:
        log.assumptions.append(
            f"These columns are not used, unless --map names them: {', '.join(unused):.300}."
        )
    for name in amounts:
        log.warnings.append(
            f"The column {name} has numbers, which may be amounts, so it is left out. If they are "
            f"names, use --map {name}={name}."
            + f" If they are waits, use --map recorded_wait={name}."
            * (name == "queue" and "start" not in names)
        )
    for name in [column for column in unused if column in LINKED][:1]:
        log.warnings.append(
            f"The column {name} is left out. If it has the earliest time at which each job "
            f"could start, use --map eligible={name}."
        )


def _ids(table: InputTable, column: str, columns: Mapping[str, pl.Series]) -> pl.Series:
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


def _refuse_days(table: InputTable, column: str) -> None:
    """Beside dates that became days, a spreadsheet turns lengths of time into days too."""
    if not split_unit(column)[1]:
        cause = "could be days or seconds; format the cells as times, or end the heading in _days"
        table.refuse(table.text(column).str.contains(r"^0[.,][0-9]+$"), column, cause)


def mapped_columns(table: InputTable, mapping: Mapping[str, str]) -> dict[str, pl.Series]:
    table = _without_unknowns(table, mapping)
    return {ours: read_column(table, ours, theirs) for ours, theirs in mapping.items()}
