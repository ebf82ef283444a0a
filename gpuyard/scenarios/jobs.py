"""The job table: its columns, their defaults, and what makes a row wrong."""

import difflib
import math
import re
import warnings
from collections.abc import Collection, Mapping

import polars as pl

from gpuyard.errors import InputError, InputWarning, suggest
from gpuyard.scenarios.cluster import GPU_MEMORY_GB, MAX_GPUS
from gpuyard.scenarios.dependencies import refuse_bad_links
from gpuyard.scenarios.reading.dates import strays
from gpuyard.scenarios.reading.names import TWINS, twins
from gpuyard.scenarios.reading.numbers import split_unit
from gpuyard.scenarios.reading.tables import InputTable, column_key
from gpuyard.scenarios.rules import Rules

MAX_JOBS = 10_000_000
MAX_PRIORITY = 2**32
DEFAULT_TEAM = "default"
KINDS = ("batch", "debug", "interactive", "inference")
REQUIRED = ("id", "submit", "duration", "gpus")
MOMENTS = ("submit", "begin", "until")
LENGTHS = ("duration", "estimate", "min_runtime", "patience", "recorded_wait", "time_limit")
COLUMNS = {
    "id": pl.String,
    "submit": pl.Int64,
    "duration": pl.Int64,
    "gpus": pl.Float64,
    "team": pl.String,
    "user": pl.String,
    "workload": pl.String,
    "min_runtime": pl.Int64,
    "estimate": pl.Int64,
    "priority": pl.Int64,
    "resumable": pl.Boolean,
    "kind": pl.String,
    "gpu_types": pl.String,
    "hosts": pl.Int64,
    "gpu_memory_gb": pl.Float64,
    "cpus": pl.Float64,
    "memory_gb": pl.Float64,
    "tolerations": pl.String,
    "patience": pl.Int64,
    "queue": pl.String,
    "qos": pl.String,
    "recorded_wait": pl.Int64,
    "gpu_memory_used_gb": pl.Float64,
    "busy": pl.Float64,
    "preemptible": pl.Boolean,
    "after": pl.String,
    "begin": pl.Int64,
    "time_limit": pl.Int64,
    "until": pl.Int64,
    "service": pl.String,
}
_SCHEMA = list(COLUMNS.items())
# A column of the user's with such a name would tell a policy of a job's future, or hide the view's.
TELLS_THE_FUTURE = re.compile(
    r"(^|[^a-z])(start|end|finish|elapsed|wait|exit|wall_?time|run_?time|completion|jct)|duration"
)
IN_THE_VIEW = {
    *("job", "status", "job_class", "funded", "estimated_end", "slice", "protection", "pool"),
    *("queued_since", "first_start", "preemptions", "hold_pool", "protected_until", "measured"),
}
MOST_OWN_COLUMNS = 100
TRUTH = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
TRUTH |= {"on": True, "off": False}


def whole_or_slice(gpus: float) -> float:
    if gpus > 1 and gpus != int(gpus):
        raise ValueError(f"{gpus:g} GPUs must be whole, or less than 1")
    return gpus


def own_columns(jobs: pl.DataFrame) -> list[str]:
    """The table's numeric columns that mean nothing to gpuyard, and that a policy may read."""
    return [
        name for name, kind in jobs.schema.items() if name not in COLUMNS and kind == pl.Float64
    ]


def with_all_columns(jobs: pl.DataFrame) -> pl.DataFrame:
    if list(jobs.schema.items()) == _SCHEMA:
        return jobs
    ours = (
        (pl.col(name) if name in jobs.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in COLUMNS.items()
    )
    return jobs.select(*ours, *map(pl.selectors.by_name, own_columns(jobs)))


def complete(jobs: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Every column, typed, with the defaults filled in, in order of submit time and then row."""
    defaults = {
        "team": DEFAULT_TEAM,
        "min_runtime": rules.max_min_runtime,
        "priority": 0,
        "resumable": pl.col("kind").ne_missing("interactive") | rules.restorable_state,
        "kind": "batch",
    }
    typed = with_all_columns(jobs)
    gaps = [pl.col(name).fill_null(to) for name, to in defaults.items() if typed[name].has_nulls()]
    filled = typed.with_columns(gaps) if gaps else typed
    return filled if filled["submit"].is_sorted() else filled.sort("submit", maintain_order=True)


def parse_jobs(
    table: InputTable,
    teams: Collection[str] | None,
    gpu_types: Collection[str],
    services: Collection[str] = (),
) -> pl.DataFrame:
    """Check every cell. `teams` are those in the budgets, and `gpu_types` those in the cluster."""
    headings = headings_of(table, COLUMNS, (*MOMENTS, *LENGTHS))
    table.require([headings.get(name, name) for name in REQUIRED])
    own = _own_columns(table, headings)
    if not 0 < table.cells.height <= MAX_JOBS:
        raise InputError(f"{table.source}: {table.cells.height:,} jobs; give 1 to {MAX_JOBS:,}")
    columns = {k: read_column(table, k, name) for k, name in headings.items() if k not in MOMENTS}
    jobs = with_all_columns(pl.DataFrame(columns | _moments(table, headings) | own))
    table = table.renamed({heading: name for name, heading in headings.items()})
    gpus = jobs["gpus"]
    table.refuse(~jobs["id"].is_first_distinct(), "id", "is a duplicate: an earlier job has it")
    table.refuse(jobs["duration"] == 0, "duration", "must be more than 0")
    table.refuse(gpus == 0, "gpus", "must be more than 0")
    table.refuse((gpus > 1) & (gpus != gpus.floor()), "gpus", "must be whole, or less than 1")
    table.refuse(jobs["hosts"] > gpus.ceil(), "hosts", "is more than the job's GPUs")
    table.refuse(jobs["time_limit"] == 0, "time_limit", "must be more than 0; leave it empty")
    table.refuse(jobs["until"] <= jobs["submit"], "until", "is not after the job is submitted")
    opted_out = ~jobs["preemptible"] & (jobs["min_runtime"] == 0)
    table.refuse(opted_out, "preemptible", "is for a funded job, and its min_runtime is 0")
    table.refuse(~jobs["service"].is_in(list(services)), "service", "is not in `services`")
    if jobs["after"].count():
        refuse_bad_links(table, jobs)
    _refuse_unknown_types(table, jobs["gpu_types"], [*gpu_types, *GPU_MEMORY_GB])
    if teams is None:
        named = jobs["team"].fill_null(DEFAULT_TEAM)
        if pair := twins(named.unique(maintain_order=True)):
            advice = "spell them alike, or list both in `budgets`"
            table.refuse(named == pair[1], "team", lambda _: f"{TWINS.format(*pair)}; {advice}")
    else:
        table.refuse(
            ~jobs["team"].fill_null(DEFAULT_TEAM).is_in(list(teams)),
            "team",
            lambda team: (
                f"{team or DEFAULT_TEAM!r} is not a team in the budgets; " + suggest(team, teams)
            ),
        )
    return jobs


def read_column(table: InputTable, name: str, heading: str | None = None) -> pl.Series:
    """One of the job table's columns, from the column of `table` with that `heading`."""
    column = name if heading is None else heading
    match name:
        case "gpu_types":
            return _listed(table.text(column)).str.to_uppercase()
        case "busy":
            return table.number(column, high=1)
        case "tolerations" | "after":
            return _listed(table.text(column))
        case "gpus":
            return table.number(column, high=MAX_GPUS)
        case "hosts":
            return table.whole(column, 1, MAX_GPUS)
        case "priority":
            return table.whole(column, -MAX_PRIORITY, MAX_PRIORITY)
        case "kind":
            return table.choice(column, {kind: kind for kind in KINDS}, pl.String())
    if COLUMNS[name] == pl.Boolean:
        return table.choice(column, TRUTH, pl.Boolean())
    return {pl.String: table.text, pl.Float64: table.number, pl.Int64: table.seconds}[
        COLUMNS[name]
    ](column)


def headings_of(
    table: InputTable, names: Collection[str], times: Collection[str]
) -> dict[str, str]:
    """The column that has each of `names`, where one does. It may be spelt `MinRuntime`, and for
    one of the `times` it may name a unit, as `min_runtime_hours` does."""
    found = {name: name for name in names if name in table.columns}
    keys = {column_key(name): name for name in names if name not in found}
    for column in table.columns:
        timed = keys.get(column_key(split_unit(column)[0]))
        name = keys.get(column_key(column)) or (timed if timed in times else None)
        if name and found.setdefault(name, column) != column:
            cause = f"both {found[name]!r} and {column!r} are the column {name}"
            raise InputError(f"{table.source}: {cause}")
    return found


def _moments(table: InputTable, headings: Mapping[str, str]) -> dict[str, pl.Series]:
    """Where they are dates, time starts at the first submission."""
    names, submit = [name for name in MOMENTS if name in headings], headings["submit"]
    times = table.moments(*(headings[name] for name in names))
    for doubt in table.doubts:
        raise InputError(f"{table.source}: {doubt}, and otherwise write the cells as dates")
    cause = "is decades before the other jobs; count all times from 1970, or none"
    table.refuse(strays(times[0]), submit, cause)
    zero = times[0].min() if table.has_dates(submit) else 0
    return {name: (time - zero).clip(0) for name, time in zip(names, times, strict=True)}


def _listed(text: pl.Series) -> pl.Series:
    return text.str.replace_all(r"\s*\|[\s|]*", "|").str.strip_chars("|").replace("", None)


def _own_columns(table: InputTable, headings: Mapping[str, str]) -> dict[str, pl.Series]:
    """The other columns that are numbers. To take `min_runtim` for one would change the results."""
    absent = [name for name in COLUMNS if name not in headings]
    others = [name for name in table.columns if name not in headings.values()]
    for name in others:
        if close := difflib.get_close_matches(name, absent, 1, 0.85):
            raise InputError(f"{table.source}: unknown column {name!r}; did you mean {close[0]!r}?")
    kept: dict[str, pl.Series] = {}
    cause = ""
    for name in others:
        if name in IN_THE_VIEW or TELLS_THE_FUTURE.search(name) or len(kept) == MOST_OWN_COLUMNS:
            continue
        try:
            if (values := table.number(name, low=-math.inf, high=math.inf)).count():
                kept[name] = values
        except InputError as error:
            if table.text(name).str.contains(r"^-?[0-9.]+$").any():  # not just a column of words
                cause = f" ({error})"
    if unused := [name for name in others if name not in kept]:
        message = f"{table.source}: these columns are not used: {', '.join(unused):.300}{cause}"
        warnings.warn(message, InputWarning, stacklevel=1)
    return kept


def _refuse_unknown_types(table: InputTable, wanted: pl.Series, known: list[str]) -> None:
    names = {name.upper() for name in known}
    for listed in wanted.drop_nulls().unique(maintain_order=True):
        if unknown := [name for name in listed.split("|") if name not in names]:
            cause = f"has the unknown GPU type {unknown[0]!r}; {suggest(unknown[0], known)}"
            table.refuse(wanted == listed, "gpu_types", cause)
