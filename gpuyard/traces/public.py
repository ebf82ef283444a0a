"""The layouts of published logs. Each is recognised by its columns, which others use too."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.datasets.sources import DATASETS
from gpuyard.scenarios.durations import LONGEST
from gpuyard.scenarios.reading.tables import InputTable, table_of
from gpuyard.traces.documents import each_of
from gpuyard.traces.log import DROPPED, NEVER_STARTED, UNFINISHED, Log
from gpuyard.traces.mapping import row_numbers

HELIOS = "the Helios log (SenseTime; Hu et al., SC '21; CC BY 4.0)"
ALIBABA = "the Alibaba 2023 log (Weng et al., ATC '23; Apache-2.0)"
# By the SHA-256 hash of the file, once unzipped.
CREDITS = {each.source.sha256: each.source.credit for each in DATASETS.values()} | {
    "8dfa1d29ec38b718bd7a74a21618d3f91cf545eacda624adb852b0cd3fe5688d": (
        DATASETS["itp-01"].source.credit
    ),
    "15c4738f1e1da88bafc66fdb823f9455db18d89276aeb0dea2f70ab93ceae117": HELIOS,
    "1ee7ed79c27a3b0861cda8ddba86a004c6aba904caafa329a76ae93ca63834a8": ALIBABA,
    "eca4f746db1e5b25864ad021b55ece3943e101a3ebd4574d09dcb95c46117652": ALIBABA,
}
LARGEST_CREDITED = 2**25
_NONE = (None, "None")


class Format(NamedTuple):
    columns: tuple[str, ...]  # all needed, and enough to recognise it
    read: Callable[[InputTable], Log] | dict[str, str]  # or the `--map` that reads it
    description: str


def credit_for(content: bytes) -> str | None:
    """Only the published file itself shows whose log it is."""
    if len(content) > LARGEST_CREDITED:
        return None
    return CREDITS.get(hashlib.sha256(content).hexdigest())


def _time(table: InputTable, column: str, per_second: int = 1) -> pl.Series:
    """A negative time is how logs say "unknown", so it drops its row and is no error."""
    return table.number(column, -LONGEST * per_second, LONGEST * per_second) / per_second


def _gpus(table: InputTable, column: str) -> pl.Series:
    return table.whole(column, high=MAX_GPUS)


def ids_in(table: InputTable, column: str) -> pl.Series:
    table.require([column])
    table.refuse(~table.text(column).is_first_distinct(), column, "is a duplicate")
    return table.text(column)


def _venus(table: InputTable) -> Log:
    table.require(["interval"])  # every later submit time depends on it
    users = "user" + table.text("user")
    columns = {
        "id": ids_in(table, "u_id"),
        "submit": table.number("interval", high=LONGEST).cum_sum(),
        "duration": _time(table, "run_time"),
        "gpus": _gpus(table, "gpu_num"),
        "team": users,
        "user": users,
        "estimate": _time(table, "wall_time"),
    }
    return Log(pl.DataFrame(columns), gpus_per_host=8)


def _tenants(table: InputTable) -> Log:
    """`walltime_limit_s` copies the true duration, so it must not become an estimate."""
    columns = {
        "id": ids_in(table, "job_id"),
        "submit": _time(table, "submit_time", per_second=1_000_000),
        "duration": _time(table, "duration_s"),
        "gpus": _gpus(table, "num_chips"),
        "team": table.text("tenant"),
        "user": table.text("user"),
    }
    return Log(pl.DataFrame(columns), gpus_per_host=8)


def _helios_trace(table: InputTable) -> Log:
    columns = {
        "id": ids_in(table, "job_id"),
        "submit": _time(table, "arrival_s"),
        "duration": _time(table, "service_sec"),
        "gpus": _gpus(table, "gpu_count"),
    }
    return Log(pl.DataFrame(columns), gpus_per_host=8)


def _philly(table: InputTable) -> Log:
    columns = {
        "id": row_numbers(table),
        "submit": _time(table, "submit_time"),
        "duration": _time(table, "run_time"),
        "gpus": _gpus(table, "gpu_num"),
    }
    note = (
        "The column wait_time is left out, since in the published file of this layout it was "
        "simulated; --map recorded_wait=wait_time keeps it."
    )
    return Log(pl.DataFrame(columns), assumptions=[note])


def attempts_table(source: str, document: dict[str, Any]) -> InputTable:
    """Philly's own `cluster_job_log`, with a row for each attempt to run a job."""

    def rows(job: dict[str, Any]) -> list[dict[str, Any]]:
        shared = {"id": job["jobid"], "submit": job["submitted_time"]}
        shared |= {"team": job.get("vc"), "user": job.get("user")}
        runs = [
            shared
            | {"start": each["start_time"], "end": each["end_time"]}
            | {"gpus": sum(len(host["gpus"]) for host in each["detail"])}
            | {"hosts": len(each["detail"]) or None}
            for each in job["attempts"]
            # Only the last can still be running. Any other gap is an error of the logging.
            if each.get("start_time") not in _NONE
            if each["end_time"] not in _NONE or each is job["attempts"][-1]
        ]
        return runs or [shared | dict.fromkeys(("start", "end", "gpus"))]

    jobs = each_of(source, document, "rows", rows)
    return table_of(source, [row for job in jobs for row in job], unit="attempt")


def _theta(table: InputTable) -> Log:
    jobs = _philly(table).jobs.with_columns(
        team=table.text("project").str.replace(r"[.,]0$", ""),
        user=table.text("user").str.replace(r"[.,]0$", ""),
        estimate=_time(table, "wall_time"),
        recorded_wait=_time(table, "wait_time"),
    )
    counts_nodes = table.number("gpu_num").eq_missing(table.number("node_num")).all()
    if counts_nodes:
        note = "The log counts nodes, so each stands as one GPU."
        return Log(jobs, assumptions=[note], counted_in="node")
    return Log(jobs)


def _itp(table: InputTable) -> Log:
    columns = {
        "id": ids_in(table, "job_id"),
        "submit": _time(table, "submission_time"),
        "duration": _time(table, "duration"),
        "gpus": _gpus(table, "num_gpu"),
    }
    return Log(pl.DataFrame(columns))


def _alibaba(table: InputTable) -> Log:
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
    return Log(pl.DataFrame(columns), gpus_per_host=8)


_PHILLY = ("run_time", "wait_time", "submit_time", "gpu_num")
_PODS = ("name", "num_gpu", "gpu_milli", "creation_time", "deletion_time", "scheduled_time")
_HELIOS = {"id": "job_id", "gpus": "gpu_num", "hosts": "node_num", "recorded_wait": "queue"}
_HELIOS |= {name: f"{name}_time" for name in ("submit", "start", "end")}
PUBLIC = {
    "helios": Format(
        ("u_id", "user", "gpu_num", "interval", "run_time"),
        _venus,
        "Helios, as Gen-Parallel-Workloads converts it",
    ),
    "helios-log": Format(
        (*_HELIOS.values(), "vc"), _HELIOS | {"team": "vc"}, "Helios's own cluster_log.csv"
    ),
    "helios-tenants": Format(
        ("job_id", "user", "tenant", "submit_time", "num_chips", "duration_s"),
        _tenants,
        "Helios, as fleetsim converts it",
    ),
    "helios-trace": Format(
        ("job_id", "arrival_s", "service_sec", "gpu_count"),
        _helios_trace,
        "Helios, as gpu_scheduler converts it",
    ),
    "acme": Format((*_HELIOS.values(),), _HELIOS, "Acme's trace_seren.csv and trace_kalos.csv"),
    "philly": Format(_PHILLY, _philly, "Philly's own cluster_job_log, or as Lumos converts it"),
    "thetagpu": Format(
        (*_PHILLY, "project", "user", "wall_time"), _theta, "ThetaGPU, as Lumos converts it"
    ),
    "itp": Format(("job_id", "submission_time", "duration", "num_gpu"), _itp, "the ITP logs"),
    "alibaba": Format(_PODS, _alibaba, "the pod lists of Alibaba's 2023 log"),
}
