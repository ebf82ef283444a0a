"""Slurm's accounting, as `sacct` prints it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios.durations import DAY, HOUR, MINUTE
from gpuyard.scenarios.jobs import MAX_JOBS
from gpuyard.scenarios.reading.table_files import LONGEST_HEADER, SEPARATORS
from gpuyard.scenarios.reading.tables import LINE, InputTable
from gpuyard.traces.consistency import check_times
from gpuyard.traces.declarations import declared, in_comment
from gpuyard.traces.log import DROPPED, NEVER_STARTED, NO_GPUS, ROWS, STILL_RUNNING, UNFINISHED, Log
from gpuyard.traces.records import drop_repeats, join_runs, merged, queue_from_eligible
from gpuyard.traces.sharing import Sharing
from gpuyard.traces.slurm.notation import expand_hosts
from gpuyard.traces.slurm.resources import RESOURCES, resources_of

CREDIT = "Slurm's accounting"
COMMAND = (
    "sacct --allusers --allocations --duplicates --parsable2 --starttime YYYY-MM-DD --format "
    "JobID,Cluster,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,Timelimit,"
    "ReqTRES,AllocTRES,NodeList,Comment"
)
IDS, MOMENTS = ("jobid", "jobidraw"), ("submit", "eligible", "start", "end")
SPANS = ("elapsed", "elapsedraw", "suspended", "timelimit", "timelimitraw")
LABELS = ("cluster", "user", "account", "partition", "qos", "state", "comment")
FIELDS = (*IDS, *RESOURCES, *MOMENTS, *SPANS, *LABELS, "nnodes", "allocnodes", "nodelist")
UNKNOWN = ("unknown", "none", "n/a", "[masked]", "invalid", "unlimited", "partition_limit", "null")
# A state may be cut short by its column's width, or be given as its code.
COMES_BACK = "^(REQUEUE|PREEMPTED|NODE_FAIL|RESIZING|SPECIAL_E|(RQ|RH|RF|PR|NF|RS|SE)$)"
GOES_ON = "^(RUNNING|SUSPENDED|COMPLETING|CONFIGUR|STOPPED|(R|S|CG|CF|ST)$)"
# SLURM_TIME_FORMAT=relative, for a time that is not today.
_RELATIVE = r"^(?:Ystday|Tomorr|[A-Z][a-z]{2}|[0-9]{1,2} [A-Z][a-z]{2}) [0-9]{2}:[0-9]{2}$"
# Slurm numbers each cluster's jobs apart, and uses a number again once it has run out of them.
IDENTITY = ("cluster", "id", "user")


def looks_like_sacct(columns: Collection[str]) -> bool:
    telling = {"state", "start", "elapsed", "elapsedraw", *RESOURCES}
    return bool(set(IDS).intersection(columns) and telling.intersection(columns))


def with_bars(source: str, text: str) -> str:
    """`--delimiter` may put anything between the cells. The header shows what it is."""
    header = re.match(r"(?i)\s*+[\w ]++([^\w\s\"']{1,5})(?:[\w ]++\1){2,}[\w ]*+\n", text)
    if not (header and "jobid" in header[0].lower()):
        return text
    top = text[:LONGEST_HEADER]
    if header[1] == "," and '"' not in top and re.search(r"\bcpu=[0-9]+,[\w/]+=", top):
        raise InputError(f"{source}: commas separate both its cells and its TRES; run: {COMMAND}")
    return text if header[1] in [*SEPARATORS] else text.replace(header[1], "|")


def read_sacct(
    table: InputTable,
    headings: Mapping[str, str],
    mapped: Mapping[str, pl.Series],
    running: bool,
    sharing: Sharing,
) -> Log:
    """The `mapped` columns, which have those `headings`, replace ours. With `running`, a running
    job counts with its time so far."""
    _check_columns(table, mapped)
    name = next(name for name in IDS if name in table.columns)
    table.require([name])
    if table.text(name).str.contains(r"^[0-9]+[.,]0$").all():  # as a spreadsheet shows numbers
        table = replace(table, cells=table.cells.with_columns(pl.col(name).str.head(-2)))
    is_job = ~_is_step(table, name)
    table = table.where(is_job).without(UNKNOWN, *MOMENTS, *SPANS).without_unset(*MOMENTS)
    columns = _columns(table, name, sharing) | {k: v.filter(is_job) for k, v in mapped.items()}
    if headings.get("duration") == "":
        columns["duration"] = columns["end"] - columns["start"]
    log = Log(pl.DataFrame(columns), CREDIT, warnings=_cut_names(table, name, mapped))
    own = {"duration": "elapsed", "estimate": "timelimit", "start": "start", "end": "end"}
    read_from = {k: v for k, v in (own | dict(headings)).items() if v in table.columns}
    check_times(table, read_from, columns)
    if log.jobs["duration"].sum() and not log.jobs["gpus"].sum():
        raise InputError(
            f"{table.source}: no job's resources list a GPU. Slurm records them only where "
            "AccountingStorageTRES has gres/gpu; if another column counts them, use --map "
            "gpus=COLUMN"
        )
    drop_repeats(log, [*IDENTITY, "submit"])
    log.drop("run by another cluster", pl.col("state").is_in(["REVOKED", "RV"]))
    log.drop(NEVER_STARTED, pl.col("start").is_null() & (pl.col("duration").fill_null(0) == 0))
    log.drop(NO_GPUS, pl.col("gpus").fill_null(0) == 0)
    log.warnings += _warnings(log.jobs.filter(pl.col(DROPPED).is_null()))
    join_runs(log, IDENTITY, _continues())
    if not running:
        log.drop(STILL_RUNNING, pl.col(UNFINISHED))
    kept = pl.col(DROPPED).is_null()
    parts = [_tasks(table, _components(log.jobs.filter(kept))), log.jobs.filter(~kept)]
    log.jobs = pl.concat(parts, how="diagonal_relaxed")
    queue_from_eligible(log)
    log.count_dropped("a step of a job", len(is_job) - int(is_job.sum()))
    return log


def _is_step(table: InputTable, name: str) -> pl.Series:
    """A spreadsheet makes `12` or `12,0` of the step `12.0`, which then differs from its job only
    in having no user."""
    ids, users = table.text(name), table.text("user")
    dotted = ids.str.contains(r"\.|^[0-9]+,[0-9]+$")
    nobodys = users.is_null() & ~dotted
    if nobodys.all() or not nobodys.any():
        return dotted
    return dotted | (nobodys & ids.is_in(ids.filter(users.is_not_null()).implode()))


def _columns(table: InputTable, name: str, sharing: Sharing) -> dict[str, pl.Series]:
    state = table.text("state").str.to_uppercase().fill_null("")
    for column in MOMENTS:
        relative = table.text(column).str.contains(_RELATIVE)
        table.refuse(relative, column, "has no year; run sacct without SLURM_TIME_FORMAT")
    submit, eligible, start, end = table.moments(*MOMENTS)
    between = end - start - _span(table, "suspended").fill_null(0)
    elapsed = table.seconds("elapsedraw").fill_null(_span(table, "elapsed"))
    unended = end.is_null() & start.is_not_null() & ("end" in table.columns) & (state == "")
    return {
        "id": table.text(name),
        "submit": submit.fill_null(eligible).fill_null(start),
        "recorded_wait": start - submit.fill_null(eligible),
        "duration": elapsed.fill_null(between),
        "estimate": (table.whole("timelimitraw") * MINUTE).fill_null(_span(table, "timelimit")),
        "team": table.text("account").fill_null(table.text("user")),
        "queue": table.text("partition"),
        **{label: table.text(label) for label in ("user", "qos", "cluster")},
        "eligible": eligible,
        "start": start,
        "end": end,
        "state": state,
        **resources_of(table, sharing),
        **_declarations(table),
        UNFINISHED: state.str.contains(GOES_ON) | unended,
    }


def _continues() -> pl.Expr:
    """Whether a record is another run of the job before it, and not another job with its id.

    Slurm sets the submit time again when it requeues a job, so the next run is submitted as the
    last one ends. A job that then stays ineligible, as one of scrontab does, arrives anew.
    """
    submit, state = pl.col("submit"), pl.col("state").shift()
    ended = pl.coalesce("end", pl.col("start") + pl.col("duration"), submit + pl.col("duration"))
    soon = (submit - ended.shift() <= DAY) & ((pl.col("eligible") - submit).fill_null(0) <= HOUR)
    return (submit == submit.shift()) | (soon & (state.str.contains(COMES_BACK) | (state == "")))


def _warnings(jobs: pl.DataFrame) -> list[str]:
    warnings = []
    if len(clusters := jobs["cluster"].drop_nulls().unique().sort()) > 1:
        warnings.append(
            f"The log has the jobs of {len(clusters):,} clusters, which will now share one; "
            "sacct --clusters exports one alone."
        )
    slip = (pl.col("end") - pl.col("start") - pl.col("duration")) == -HOUR
    if jobs.select(slip.any()).item():
        warnings.append(
            "The log is in local time, and the clocks went back during it, so some arrivals and "
            "waits are an hour off; run sacct with TZ=UTC."
        )
    return warnings


def _check_columns(table: InputTable, mapped: Mapping[str, pl.Series]) -> None:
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


def _cut_names(table: InputTable, ids: str, mapped: Collection[str]) -> list[str]:
    """In fixed widths a long name ends in a plus, so two jobs or two teams may look like one."""
    if table.separator:
        return []
    team = "account" if "account" in table.columns else "user"
    for column in (ids, *[team] * ("team" not in mapped)):
        cut = table.text(column).str.ends_with("+")
        table.refuse(cut, column, f"is cut off by the column's width; run: {COMMAND}")
    return [
        f"Some names in the column {column} are cut off, so two may have become one; sacct "
        "--parsable2 prints them whole."
        for column in ("user", "partition", "qos", "cluster")
        if table.text(column).str.ends_with("+").any()
    ]


def _span(table: InputTable, column: str) -> pl.Series:
    """Under an hour, Slurm may leave the hours out."""
    hours = table.text(column).str.replace(r"^([0-9]{1,2}:[0-9]{2})(\.[0-9]+)?$", "0:$1")
    return replace(table, cells=table.cells.select(LINE, hours.alias(column))).seconds(column)


def _declarations(table: InputTable) -> dict[str, pl.Series]:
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


def _components(jobs: pl.DataFrame) -> pl.DataFrame:
    """The parts of a heterogeneous job, `12+0` and `12+1`, start together: they are one gang."""
    jobs = jobs.with_columns(leader=pl.col("id").str.extract(r"^([0-9]+)\+[0-9]+$"))
    is_part = pl.col("leader").is_not_null()
    use = pl.col("submit").rank("ordinal").over(IDENTITY)
    gangs = merged(
        jobs.filter(is_part),
        pl.struct("cluster", "user", "leader", use=use),
        duration=pl.col("duration").max(),
        eligible=pl.col("eligible").max(),
        **{name: pl.col(name).sum() for name in ("gpus", "hosts", "cpus", "memory_gb")},
    )
    parts = [jobs.filter(~is_part), gangs.with_columns(id="leader")]
    return pl.concat(parts, how="diagonal_relaxed").drop("leader")


def _tasks(table: InputTable, jobs: pl.DataFrame) -> pl.DataFrame:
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
                table.text("jobid") == name,
                "jobid",
                "is not an array, or is too large a one",
            )
            raise InputError(f"{table.source}: the array {name[:60]!r} cannot be read") from None
    spread = jobs.filter(ranges).with_row_index("array")
    spread = spread.with_columns(id=pl.Series(tasks, dtype=pl.List(pl.String))).explode("id")
    spread = spread.with_columns(pl.col(ROWS) * pl.col("array").is_first_distinct()).drop("array")
    return pl.concat([jobs.filter(~ranges), spread])
