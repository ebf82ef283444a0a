"""The logs that `import` reads. Each gives `id, submit, duration, gpus`, and teams if it can."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.durations import LONGEST
from gpuyard.scenarios.tables import Table

HELIOS = "the Helios log (SenseTime; Hu et al., SC '21; CC BY 4.0)"
PHILLY = "the Philly log (Microsoft; Jeon et al., ATC '19; CC BY 4.0)"


@dataclass(frozen=True)
class Format:
    columns: tuple[str, ...]  # all needed, and enough to recognise it
    read: Callable[[Table], dict[str, pl.Series]]
    credit: str
    gpus_per_host: int | None  # None where the log's hosts are not known


def _time(table: Table, column: str, per_second: int = 1) -> pl.Series:
    """A negative time is how logs say "unknown", so it drops its row and is no error."""
    return table.number(column, -LONGEST * per_second, LONGEST * per_second) / per_second


def _venus(table: Table) -> dict[str, pl.Series]:
    table.require(["interval"])  # every later submit time depends on it
    users = "user" + table.text("user")
    return {
        "id": table.text("u_id"),
        "submit": table.number("interval", high=LONGEST).cum_sum(),
        "duration": _time(table, "run_time"),
        "gpus": table.whole("gpu_num", high=MAX_GPUS),
        "team": users,
        "user": users,
    }


def _tenants(table: Table) -> dict[str, pl.Series]:
    """`walltime_limit_s` copies the true duration, so it must not become an estimate."""
    return {
        "id": table.text("job_id"),
        "submit": _time(table, "submit_time", per_second=1_000_000),
        "duration": _time(table, "duration_s"),
        "gpus": table.whole("num_chips", high=MAX_GPUS),
        "team": table.text("tenant"),
        "user": table.text("user"),
    }


def _helios_trace(table: Table) -> dict[str, pl.Series]:
    return {
        "id": table.text("job_id"),
        "submit": _time(table, "arrival_s"),
        "duration": _time(table, "service_sec"),
        "gpus": table.whole("gpu_count", high=MAX_GPUS),
    }


def _philly(table: Table) -> dict[str, pl.Series]:
    return {
        "id": pl.int_range(table.cells.height, eager=True).cast(pl.String),
        "submit": _time(table, "submit_time"),
        "duration": _time(table, "run_time"),
        "gpus": table.whole("gpu_num", high=MAX_GPUS),
    }


FORMATS = {
    "helios": Format(("u_id", "user", "gpu_num", "interval", "run_time"), _venus, HELIOS, 8),
    "helios-tenants": Format(
        ("job_id", "user", "tenant", "submit_time", "num_chips", "duration_s"), _tenants, HELIOS, 8
    ),
    "helios-trace": Format(
        ("job_id", "arrival_s", "service_sec", "gpu_count"), _helios_trace, HELIOS, 8
    ),
    "philly": Format(("run_time", "wait_time", "submit_time", "gpu_num"), _philly, PHILLY, None),
}
