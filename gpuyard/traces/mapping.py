"""Any table, through `--map`: which of its columns is which of ours."""

from collections.abc import Mapping

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.jobs import COLUMNS, read_column
from gpuyard.scenarios.tables import Table, column_name
from gpuyard.traces.log import Log
from gpuyard.traces.public import ids_in, row_numbers
from gpuyard.traces.slurm.sacct import UNKNOWN

MOMENTS = ("submit", "start", "end")
# An import drops rows and moves time 0, after which these would point at the wrong things.
LINKED = ("after", "begin", "until", "service")
TARGETS = (*(name for name in COLUMNS if name not in LINKED), "start", "end")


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


def read_mapped(table: Table, mapping: Mapping[str, str]) -> Log:
    names = {name: name for name in TARGETS if name in table.columns} | dict(mapping)
    numeric = (names[n] for n in names if COLUMNS.get(n) != pl.String)
    table = table.without((*UNKNOWN, "-1"), *dict.fromkeys(numeric))
    submit, start, end = table.moments(*(names.get(name, "") for name in MOMENTS))
    columns = {"submit": submit, "duration": end - start, "recorded_wait": start - submit}
    columns |= mapped_columns(table, {k: v for k, v in names.items() if k not in (*MOMENTS, "id")})
    columns["id"] = ids_in(table, names["id"]) if "id" in names else row_numbers(table)
    return Log(pl.DataFrame(columns), "a table of jobs")


def mapped_columns(table: Table, mapping: Mapping[str, str]) -> dict[str, pl.Series]:
    return {ours: read_column(table, ours, theirs) for ours, theirs in mapping.items()}
