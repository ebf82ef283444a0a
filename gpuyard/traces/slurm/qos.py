"""Slurm's qualities of service, from `sacctmgr show qos`, and the limits that it prints."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpuyard.scenarios.reading.table_files import text_table
from gpuyard.traces.slurm.notation import count_in, seconds_in, tres_of

COMMAND = "sacctmgr --parsable2 show qos"
# The columns of the limits on GPUs and on jobs, by whom each counts apart.
LIMITS = {
    None: ("grptres", "grpjobs"),
    "user": ("maxtrespu", "maxjobspu"),
    "team": ("maxtrespa", "maxjobspa"),
}
USED = ("name", "priority", "gracetime", "preempt", "preemptexempttime")
# These only refuse jobs when they are submitted, so the log already shows their effect.
IN_THE_LOG = (
    *("maxwall", "maxtres", "maxtrespernode", "maxtresmins", "mintres"),
    *("grpsubmit", "maxsubmit", "maxsubmitpu", "maxsubmitpa"),
)
USUAL = {"preemptmode": ("cluster", "requeue"), "flags": ("denyonlimit", "noreserve")}


class Qos(NamedTuple):
    priority: int
    usage_factor: float
    preempts: list[str]
    exempt_time: int
    grace_time: int
    limits: list[dict[str, Any]]
    left_out: list[str]  # its settings that are not simulated


def read_qos(source: str, text: str) -> dict[str, Qos]:
    known = [*USED, "usagefactor", *(column for pair in LIMITS.values() for column in pair)]
    table = text_table(source, text, known).spelt_as(known).without(["-1"], "preemptexempttime")
    table.require(["name"])
    for column in table.columns:
        cut = table.text(column).str.ends_with("+")
        table.refuse(cut, column, f"is cut off by the column's width; run: {COMMAND}")
    priorities = table.whole("priority", high=2**32).fill_null(0)
    factors = table.number("usagefactor").fill_null(1)
    found = {}
    rows = table.cells.select(table.columns).iter_rows(named=True)
    for at, cells in enumerate(rows):
        row = {column: cell.lower() for column, cell in cells.items() if cell}
        try:
            found[row["name"]] = _qos(row, priorities[at], factors[at], known)
        except ValueError as error:
            raise ValueError(f"QOS {row['name'][:60]}: {error}") from None
    return found


def limit_of(row: Mapping[str, str], tres: str, jobs: str) -> tuple[dict[str, int], list[str]]:
    """`max_gpus` and `max_jobs`, from a row's two columns; and its limits on anything else."""
    amounts = tres_of(row[tres].lower()) if row.get(tres) else {}
    given = {"max_gpus": amounts.pop("gres/gpu", ""), "max_jobs": row.get(jobs, "")}
    counts = {key: count_in(text) for key, text in given.items() if text}
    others = [f"{tres}={name}={amount}" for name, amount in amounts.items()]
    others += [f"{key}=0" for key, count in counts.items() if not count]
    return {key: count for key, count in counts.items() if count}, others


def _qos(row: dict[str, str], priority: int, factor: float, known: list[str]) -> Qos:
    limits, left_out = [], [f"usagefactor={factor:g}"] * (factor not in (0, 1))
    for per, columns in LIMITS.items():
        limit, others = limit_of(row, *columns)
        limits += [({"per": per} if per else {}) | limit] * bool(limit)
        left_out += others
    for column in (name for name in row if name not in (*known, *IN_THE_LOG)):
        if rest := [word for word in row[column].split(",") if word not in USUAL.get(column, ())]:
            left_out.append(f"{column}={','.join(rest)}")
    times = []
    for column in ("preemptexempttime", "gracetime"):
        if (seconds := seconds_in(row.get(column, "0"))) is None:
            raise ValueError(f"{column}: {row[column][:40]!r} is not a time")
        times.append(seconds)
    preempts = row["preempt"].split(",") if "preempt" in row else []
    return Qos(priority, factor, preempts, times[0], times[1], limits, left_out)
