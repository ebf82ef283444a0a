"""Slurm's accounting, as `sacct` prints it."""

import re
from collections.abc import Mapping

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.durations import MINUTE
from gpuyard.scenarios.jobs import MAX_JOBS
from gpuyard.scenarios.tables import LINE, Table
from gpuyard.traces.declarations import declared, in_comment
from gpuyard.traces.log import DROPPED, NEVER_STARTED, NO_GPUS, ROWS, STILL_RUNNING, Log, merged
from gpuyard.traces.slurm.notation import expand_hosts, gigabytes, gpus_in, tres_of

CREDIT = "Slurm's accounting"
COMMAND = (
    "sacct --allusers --allocations --duplicates --parsable2 --starttime YYYY-MM-DD --format "
    "JobID,User,Account,Partition,QOS,State,Submit,Start,End,Elapsed,Timelimit,ReqTRES,AllocTRES,"
    "Comment"
)
IDS, RESOURCES = ("jobid", "jobidraw"), ("alloctres", "allocgres", "reqtres", "reqgres")
MOMENTS = ("submit", "eligible", "start", "end")
SPANS = ("elapsed", "elapsedraw", "timelimit", "timelimitraw")
LABELS = ("user", "account", "partition", "qos", "state", "nnodes", "comment")
FIELDS = (*IDS, *RESOURCES, *MOMENTS, *SPANS, *LABELS)
UNKNOWN = ("unknown", "none", "n/a", "[masked]", "invalid", "unlimited", "partition_limit", "null")
COMES_BACK = "^(REQUEUED|PREEMPTED|NODE_FAIL|RESIZING)"
UNFINISHED = "^(RUNNING|SUSPENDED|COMPLETING)"


def looks_like_sacct(table: Table) -> bool:
    telling = {"state", "start", "elapsed", "elapsedraw", *RESOURCES}
    return bool(set(IDS).intersection(table.columns) and telling.intersection(table.columns))


def read_sacct(table: Table, mapped: Mapping[str, pl.Series], running: bool) -> Log:
    """`mapped` columns replace ours. With `running`, a running job counts with its time so far."""
    _check_columns(table, mapped)
    name = next(name for name in IDS if name in table.columns)
    table.require([name])
    is_job = ~table.text(name).str.contains(".", literal=True)
    steps, table = len(is_job) - is_job.sum(), table.where(is_job)
    table = table.without(UNKNOWN, *MOMENTS, *SPANS)
    state = table.text("state").str.to_uppercase().fill_null("")
    submit, eligible, start, end = table.moments(*MOMENTS)
    duration = table.seconds("elapsedraw").fill_null(_span(table, "elapsed")).fill_null(end - start)
    limit = (table.whole("timelimitraw") * MINUTE).fill_null(_span(table, "timelimit"))
    columns = {
        "id": table.text(name),
        "submit": submit.fill_null(eligible).fill_null(start),
        "recorded_wait": start - submit,
        "duration": duration,
        "estimate": limit,
        "team": table.text("account").fill_null(table.text("user")),
        "queue": table.text("partition"),
        **{label: table.text(label) for label in ("user", "qos")},
        **_resources(table),
        **_declarations(table),
        **{ours: column.filter(is_job) for ours, column in mapped.items()},
        ROWS: pl.repeat(1, len(state), dtype=pl.Int64, eager=True),
    }
    log = Log(pl.DataFrame(columns).with_columns(start=start, state=state), CREDIT)
    unended = end.is_null() & start.is_not_null() & ("end" in table.columns) & (state == "")
    log.drop(NEVER_STARTED, pl.col("start").is_null() & (pl.col("duration").fill_null(0) == 0))
    log.drop(NO_GPUS, pl.col("gpus").fill_null(0) == 0)
    if not running:
        log.drop(STILL_RUNNING, pl.lit(state.str.contains(UNFINISHED) | unended))
    again = pl.struct("id", "submit", "start", pl.col(DROPPED).is_null())
    log.drop("listed twice", ~again.is_first_distinct())
    kept = pl.col(DROPPED).is_null()
    whole = _tasks(table, _components(_attempts(log.jobs.filter(kept))))
    steps_row = pl.DataFrame({DROPPED: "a step of a job", ROWS: steps}).head(int(steps > 0))
    parts = [whole, log.jobs.filter(~kept), steps_row]
    log.jobs = pl.concat(parts, how="diagonal_relaxed").drop("start", "state")
    return log


def _check_columns(table: Table, mapped: Mapping[str, pl.Series]) -> None:
    has = set(table.columns).intersection
    needs = {
        "Submit": has(["submit", "eligible"]),
        "Elapsed": has(["elapsed", "elapsedraw"]) or len(has(["start", "end"])) == 2,
        "AllocTRES": has(RESOURCES) or "gpus" in mapped,
    }
    if missing := [name for name, met in needs.items() if not met]:
        raise InputError(
            f"{table.source}: this sacct output has no {' or '.join(missing)}; run: {COMMAND}"
        )
    for column in has([*RESOURCES, *MOMENTS, *SPANS]):
        cut = table.text(column).str.ends_with("+") & ~table.text("jobid").str.contains(
            r"\."
        ).fill_null(False)
        table.refuse(cut, column, f"is cut off by the column's width; run: {COMMAND}")


def _span(table: Table, column: str) -> pl.Series:
    """Under an hour, Slurm may leave the hours out."""
    hours = table.text(column).str.replace(r"^([0-9]{1,2}:[0-9]{2})(\.[0-9]+)?$", "0:$1")
    return Table(table.source, table.cells.select(LINE, hours.alias(column)), table.unit).seconds(
        column
    )


def _resources(table: Table) -> dict[str, pl.Series]:
    """Logs repeat a few requests very often, so each is read once."""
    given = pl.select(pl.coalesce([table.text(name) for name in RESOURCES])).to_series()
    found: dict[str, dict[str, object]] = {
        key: {} for key in ("gpus", "hosts", "cpus", "memory_gb")
    }
    for text in given.drop_nulls().unique():
        try:
            tres = tres_of(text.lower())
            amounts = gpus_in(text.lower())[0], tres.get("node", 0), tres.get("cpu", 0)
            values = (*map(int, amounts), gigabytes(tres.get("mem", "0").upper()))
            if max(values[:3]) > 1000 * MAX_GPUS or values[0] > MAX_GPUS:
                raise ValueError("past the limit")
        except ValueError:
            column = next(name for name in RESOURCES if (table.text(name) == text).any())
            table.refuse(table.text(column) == text, column, "is not a list of resources")
        for key, value in zip(found, values, strict=True):
            found[key][text] = value or None
    columns = {
        k: given.replace_strict(v, default=None, return_dtype=pl.Float64) for k, v in found.items()
    }
    columns["hosts"] = columns["hosts"].fill_null(table.text("nnodes").cast(float, strict=False))
    # The type that a job got says nothing of what it needs; the one that it asked for does.
    asked = table.text("reqtres").fill_null(table.text("reqgres"))
    return columns | {"gpu_types": asked.str.extract(r"(?i)gpu:([^:=,|]*[a-z][^:=,|]*)[:=]")}


def _declarations(table: Table) -> dict[str, pl.Series]:
    """What jobs declared for `serve slurm`. A comment that means something else is passed over."""
    comments, found = table.text("comment"), {}
    for text in comments.filter(
        comments.str.contains("(?i)min.runtime=|kind=|resumable=")
    ).unique():
        try:
            found[text] = declared(in_comment(text))
        except ValueError:
            continue
    return {
        key: comments.replace_strict({text: t.get(key) for text, t in found.items()}, default=None)
        for key in ("min_runtime", "kind", "resumable")
        if any(key in terms for terms in found.values())
    }


def _attempts(jobs: pl.DataFrame) -> pl.DataFrame:
    """A requeued job is one job, as long as all of its stays. A reused id is another job."""
    repeated = pl.col("id").is_duplicated()
    some = jobs.filter(repeated).sort("start", "submit", maintain_order=True)
    over = ~pl.col("state").str.contains(COMES_BACK) & (pl.col("state") != "")
    use = over.shift(fill_value=False).cum_sum().over("id")
    some = some.with_columns(
        id=pl.when(use > 0).then(pl.format("{}#{}", "id", use + 1)).otherwise("id")
    )
    return pl.concat(
        [jobs.filter(~repeated), merged(some, pl.col("id"), duration=pl.col("duration").sum())],
        how="diagonal_relaxed",
    )


def _components(jobs: pl.DataFrame) -> pl.DataFrame:
    """The parts of a heterogeneous job, `12+0` and `12+1`, start together: they are one gang."""
    leader = pl.col("id").str.extract(r"^([0-9]+)\+[0-9]+$")
    totals = {name: pl.col(name).sum() for name in ("gpus", "hosts", "cpus", "memory_gb")}
    jobs = jobs.with_columns(leader=leader)
    jobs = merged(jobs, pl.col("leader"), duration=pl.col("duration").max(), **totals)
    return jobs.with_columns(id=pl.coalesce("leader", "id")).drop("leader")


def _tasks(table: Table, jobs: pl.DataFrame) -> pl.DataFrame:
    """One row such as `7_[1-3,9]` is a job for each task."""
    ranges = pl.col("id").str.contains("[", literal=True)
    tasks, total = [], 0
    for name in jobs.filter(ranges)["id"]:
        try:
            tasks.append(expand_hosts(re.sub(r"%[0-9]+\]", "]", name)) or [name])
            if (total := total + len(tasks[-1])) > MAX_JOBS:
                raise ValueError
        except ValueError:
            table.refuse(
                table.text("jobid") == name.partition("#")[0],
                "jobid",
                "is not an array, or is too large a one",
            )
            raise InputError(f"{table.source}: the array {name[:60]!r} cannot be read") from None
    spread = jobs.filter(ranges).with_row_index("array")
    spread = spread.with_columns(id=pl.Series(tasks, dtype=pl.List(pl.String))).explode("id")
    spread = spread.with_columns(pl.col(ROWS) * pl.col("array").is_first_distinct()).drop("array")
    return pl.concat([jobs.filter(~ranges), spread])
