"""The published logs that come as tables. Each is recognised by its columns."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.durations import LONGEST
from gpuyard.scenarios.reading.tables import Table
from gpuyard.traces.log import DROPPED, NEVER_STARTED, UNFINISHED, Log

HELIOS = "the Helios log (SenseTime; Hu et al., SC '21; CC BY 4.0)"
PHILLY = "the Philly log (Microsoft; Jeon et al., ATC '19; CC BY 4.0)"
ITP = "the ITP logs (Microsoft; Gu et al., ASPLOS '23; MIT)"
ALIBABA = "the Alibaba 2023 log (Weng et al., ATC '23; Apache-2.0)"
THETA = "the ThetaGPU log (Argonne)"


class Format(NamedTuple):
    columns: tuple[str, ...]  # all needed, and enough to recognise it
    read: Callable[[Table], Log]
    credit: str


def _time(table: Table, column: str, per_second: int = 1) -> pl.Series:
    """A negative time is how logs say "unknown", so it drops its row and is no error."""
    return table.number(column, -LONGEST * per_second, LONGEST * per_second) / per_second


def _gpus(table: Table, column: str) -> pl.Series:
    return table.whole(column, high=MAX_GPUS)


def ids_in(table: Table, column: str) -> pl.Series:
    table.require([column])
    table.refuse(~table.text(column).is_first_distinct(), column, "is a duplicate")
    return table.text(column)


def row_numbers(table: Table) -> pl.Series:
    return pl.int_range(table.cells.height, eager=True).cast(pl.String)


def _venus(table: Table) -> Log:
    table.require(["interval"])  # every later submit time depends on it
    users = "user" + table.text("user")
    columns = {
        "id": ids_in(table, "u_id"),
        "submit": table.number("interval", high=LONGEST).cum_sum(),
        "duration": _time(table, "run_time"),
        "gpus": _gpus(table, "gpu_num"),
        "team": users,
        "user": users,
    }
    return Log(pl.DataFrame(columns), HELIOS, gpus_per_host=8)


def _tenants(table: Table) -> Log:
    """`walltime_limit_s` copies the true duration, so it must not become an estimate."""
    columns = {
        "id": ids_in(table, "job_id"),
        "submit": _time(table, "submit_time", per_second=1_000_000),
        "duration": _time(table, "duration_s"),
        "gpus": _gpus(table, "num_chips"),
        "team": table.text("tenant"),
        "user": table.text("user"),
    }
    return Log(pl.DataFrame(columns), HELIOS, gpus_per_host=8)


def _helios_trace(table: Table) -> Log:
    columns = {
        "id": ids_in(table, "job_id"),
        "submit": _time(table, "arrival_s"),
        "duration": _time(table, "service_sec"),
        "gpus": _gpus(table, "gpu_count"),
    }
    return Log(pl.DataFrame(columns), HELIOS, gpus_per_host=8)


def _philly(table: Table) -> Log:
    """Its `wait_time` was simulated by its converter, so it is no recorded wait."""
    columns = {
        "id": row_numbers(table),
        "submit": _time(table, "submit_time"),
        "duration": _time(table, "run_time"),
        "gpus": _gpus(table, "gpu_num"),
    }
    return Log(pl.DataFrame(columns), PHILLY)


def _theta(table: Table) -> Log:
    jobs = _philly(table).jobs.with_columns(
        team=table.text("project").str.replace(r"[.,]0$", ""),
        user=table.text("user").str.replace(r"[.,]0$", ""),
        estimate=_time(table, "wall_time"),
        recorded_wait=_time(table, "wait_time"),
    )
    return Log(jobs, THETA, assumptions=["The log counts nodes, so each stands as one GPU."])


def _itp(table: Table) -> Log:
    columns = {
        "id": ids_in(table, "job_id"),
        "submit": _time(table, "submission_time"),
        "duration": _time(table, "duration"),
        "gpus": _gpus(table, "num_gpu"),
    }
    return Log(pl.DataFrame(columns), ITP)


def _alibaba(table: Table) -> Log:
    """A pod that outlived the log has the log's last second as its deletion time."""
    created, scheduled = _time(table, "creation_time"), _time(table, "scheduled_time")
    deleted = _time(table, "deletion_time")
    whole, share = _gpus(table, "num_gpu"), table.number("gpu_milli", high=1000) / 1000
    columns = {
        "id": ids_in(table, "name"),
        "submit": created,
        "recorded_wait": scheduled - created,
        "duration": deleted - scheduled,
        "gpus": share.zip_with(whole == 1, whole.cast(pl.Float64)),
        "gpu_types": table.text("gpu_spec"),
        "cpus": table.number("cpu_milli") / 1000,
        "memory_gb": table.number("memory_mib") / 1024,
        "qos": table.text("qos"),
        UNFINISHED: (deleted == deleted.max()) & (table.text("pod_phase") == "Running"),
        DROPPED: scheduled.is_null().replace_strict({True: NEVER_STARTED, False: None}),
    }
    return Log(pl.DataFrame(columns), ALIBABA, gpus_per_host=8)


_PHILLY = ("run_time", "wait_time", "submit_time", "gpu_num")
_PODS = ("name", "num_gpu", "gpu_milli", "creation_time", "deletion_time", "scheduled_time")
PUBLIC = {
    "helios": Format(("u_id", "user", "gpu_num", "interval", "run_time"), _venus, HELIOS),
    "helios-tenants": Format(
        ("job_id", "user", "tenant", "submit_time", "num_chips", "duration_s"), _tenants, HELIOS
    ),
    "helios-trace": Format(
        ("job_id", "arrival_s", "service_sec", "gpu_count"), _helios_trace, HELIOS
    ),
    "philly": Format(_PHILLY, _philly, PHILLY),
    "thetagpu": Format((*_PHILLY, "project", "user", "wall_time"), _theta, THETA),
    "itp": Format(("job_id", "submission_time", "duration", "num_gpu"), _itp, ITP),
    "alibaba": Format(_PODS, _alibaba, ALIBABA),
}
