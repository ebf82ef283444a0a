"""The Standard Workload Format of the Parallel Workloads Archive. Processors stand as GPUs."""

import re

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.durations import LONGEST
from gpuyard.scenarios.reading.table_files import lines_of
from gpuyard.scenarios.reading.tables import InputTable, tidy
from gpuyard.traces.log import NEVER_STARTED, Log
from gpuyard.traces.records import drop_repeats, join_runs

CREDIT = "a log in the Standard Workload Format"
FIELDS = 18
USED = {
    0: "job_number",
    1: "submit_time",
    2: "wait_time",
    3: "run_time",
    4: "processors",
    7: "requested_processors",
    8: "requested_time",
    10: "status",
    11: "user",
    12: "group",
    14: "queue",
}
# A comma is either the separator or the decimal mark.
_SHAPES = ((r"-?[0-9]++(?:[.,][0-9]++)?", r"(?:[ \t]++|[;|])"), (r"-?[0-9.]++", ","))
_ROW = re.compile(
    "|".join(rf"^[ \t]*+{cell}(?:{gap}{cell}){{{FIELDS - 1}}}[ \t]*$" for cell, gap in _SHAPES),
    re.M,
)
HEAD = 1_000_000
# The statuses of one run of a job that was swapped out. Another line may sum up all its runs.
PARTS = ("2", "3", "4")
CANCELLED = "5"


def looks_like_swf(text: str) -> bool:
    return bool(_ROW.search(text[:HEAD]))


def read_swf(source: str, text: str) -> Log:
    # Whatever comes before the first job is the heading.
    begin = first.start() if (first := _ROW.search(text[:HEAD])) else 0
    heading, row = text[:begin], first[0].strip() if first else ""
    separator = next((mark for mark in ";|, " if row.count(mark) == FIELDS - 1), " ")
    lines = lines_of(source, text[begin:]).str.replace(r"^[\s\ufeff]*;.*", "")
    cells = lines.str.extract_all(rf"[^\s{re.escape(separator)}]+".replace("\\ ", ""))
    frame = pl.DataFrame({name: cells.list.get(at, null_on_oob=True) for at, name in USED.items()})
    frame = frame.with_columns(fields=cells.list.len().replace(0, None).cast(pl.String))
    table = InputTable(source, tidy(source, frame, frame.columns, heading.count("\n") + 1))
    table.refuse(table.text("fields") != str(FIELDS), "fields", lambda n: f"{n}, where SWF has 18")
    table = table.without(["-1", "-1.0", "-1.00", "-1,0", "-1,00"], *USED.values())
    table.require(["job_number"])
    asked = table.whole("requested_processors", high=2**32).clip(upper_bound=MAX_GPUS)
    columns = {
        "id": table.text("job_number"),
        "submit": table.number("submit_time", -LONGEST, LONGEST),
        "recorded_wait": table.number("wait_time", -LONGEST, LONGEST),
        "duration": table.number("run_time", -LONGEST, LONGEST),
        "gpus": table.whole("processors", high=MAX_GPUS).fill_null(asked),
        "estimate": table.number("requested_time", -LONGEST, LONGEST),
        "user": "user" + table.text("user"),
        "team": "group" + table.text("group"),
        "queue": table.text("queue"),
        "is_part": table.text("status").is_in(PARTS).fill_null(False),
    }
    jobs = pl.DataFrame(columns).with_columns(start=pl.col("submit") + pl.col("recorded_wait"))
    size = _stated(heading, "MaxProcs") or _stated(heading, "MaxNodes")
    log = Log(jobs, _credit(heading), size, None, ["Each processor stands as one GPU."])
    log.counted_in = "processor"
    log.origin = _stated(heading, "UnixStartTime") or 0
    if len(set(re.findall(r"(?m)^;\s*UnixStartTime:\s*([0-9]+)", text))) > 1:
        raise InputError(f"{source}: it joins logs whose clocks start at different times")
    if jobs["is_part"].any():
        log.drop("a part of a job", pl.col("is_part") & (~pl.col("is_part")).any().over("id"))
    cancelled = table.text("status") == CANCELLED
    log.drop(NEVER_STARTED, pl.col("duration").is_null() & cancelled)
    drop_repeats(log, ["id", "submit", "is_part"])
    join_runs(log, ["id"], pl.col("is_part") & (pl.col("gpus") > 0))
    return log


def _credit(heading: str) -> str:
    """Whose log it is, as far as its own heading says."""
    found = re.findall(r"(?im)^;[ \t]*(?:Installation|Acknowledge|Copyright):[ \t]*(\S.*)", heading)
    return f"{CREDIT} ({'; '.join(map(str.strip, found)):.300})" if found else CREDIT


def _stated(heading: str, key: str) -> int | None:
    return (
        int(found[1]) if (found := re.search(rf"(?i){key}:\s*([0-9]{{1,10}})", heading)) else None
    )
