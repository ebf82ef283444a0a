"""Where each public log is kept, and which of its columns make a job.

A file is checked against its hash before it is read, so no cell needs checking. `gpuyard import`
reads any file of these formats, with every check, and a test shows that the two agree.
"""

import io
import tarfile
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

UNIX_EPOCH = datetime(1970, 1, 1)
ITP_CLUSTERS = 10


@dataclass(frozen=True)
class Source:
    """A file at `path` in a GitHub repository. `file` is its place in the data folder."""

    file: str
    repository: str
    commit: str
    path: str
    sha256: str
    credit: str


@dataclass(frozen=True)
class Dataset:
    """`columns` make the job table. `epoch` is the date from which the log counts its times."""

    source: Source
    columns: dict[str, pl.Expr]
    epoch: datetime | None = None
    member: str | None = None  # where the source is an archive
    assumed: tuple[str, ...] = ()

    def read(self, path: Path) -> tuple[pl.DataFrame, datetime | None]:
        """The jobs that ran on GPUs, with time starting at the first, and the date of that."""
        table = pl.read_csv(self._content(path)).select(**self.columns)
        jobs = table.filter(pl.col("gpus") > 0, pl.col("duration") > 0)
        jobs = jobs.sort("submit", maintain_order=True)
        first = jobs["submit"][0]
        spans = pl.selectors.by_name("duration", "estimate", "recorded_wait", require_all=False)
        return jobs.with_columns(
            spans.cast(pl.Float64).ceil().cast(pl.Int64),
            id=pl.col("id").cast(pl.String),
            submit=(pl.col("submit") - first).cast(pl.Float64).round().cast(pl.Int64),
            gpus=pl.col("gpus").cast(pl.Float64),
        ), self.epoch and self.epoch + timedelta(seconds=first)

    def _content(self, path: Path) -> Path | io.BytesIO:
        if self.member is None:
            return path
        with tarfile.open(path) as archive:
            member = archive.extractfile(self.member)
            assert member is not None
            return io.BytesIO(member.read())


def _named(**columns: str | pl.Expr) -> dict[str, pl.Expr]:
    return {name: pl.col(c) if isinstance(c, str) else c for name, c in columns.items()}


def _label(column: str, prefix: str = "") -> pl.Expr:
    return prefix + pl.col(column).cast(pl.Int64).cast(pl.String)


_LUMOS = ("DIR-LAB/lumos", "cbafac8df8890c3236728b68aed30a0ce0806c6b")
_LUMOS_JOBS = _named(
    id=pl.int_range(pl.len()), submit="submit_time", duration="run_time", gpus="gpu_num"
)
_HELIOS = "the Helios log (SenseTime; Hu et al., SC '21; CC BY 4.0)"
_ITP = Source(
    "itp/raw-traces.tar.gz",
    "microsoft/elasticflow-traces",
    "277ed24d0e908c31a1c98145819e2e3853d8ac00",
    "data/raw-traces.tar.gz",
    "67398e1a89245c50ae0881bf997e6cda0c95f9f47980af5bc56d67998965669f",
    "the ITP logs (Microsoft; Gu et al., ASPLOS '23; MIT)",
)

DATASETS = {
    "philly": Dataset(
        Source(
            "philly/philly_df_schedule.csv",
            *_LUMOS,
            "lumos-site/data/philly_df_schedule.csv",
            "fb6bcdb4a1680e0ca574fffc8b266ddf8d05e7606613e87088540f8115d0119d",
            "the Philly log (Microsoft; Jeon et al., ATC '19; CC BY 4.0), converted by DIR-LAB",
        ),
        _LUMOS_JOBS,
        UNIX_EPOCH,
    ),
    "thetagpu": Dataset(
        Source(
            "thetagpu/data_thetagpu.csv",
            *_LUMOS,
            "lumos-site/data/data_thetagpu.csv",
            "311d5970796032a9a80d045bca4efed8466972e08e95aaa5d73451cbba54c2d3",
            "the ThetaGPU log (Argonne), converted by DIR-LAB (MIT)",
        ),
        _LUMOS_JOBS
        | _named(
            team=_label("project"),
            user=_label("user"),
            estimate=pl.when(pl.col("wall_time") > 0).then("wall_time"),
            recorded_wait=pl.when(pl.col("wait_time") >= 0).then("wait_time"),
        ),
        UNIX_EPOCH,
        assumed=("The log counts nodes, so each stands as one GPU.",),
    ),
    **{
        f"itp-{number:02}": Dataset(
            _ITP,
            _named(id="job_id", submit="submission_time", duration="duration", gpus="num_gpu"),
            datetime(2021, 3, 4),  # the first day of collection, as its README gives it
            member=f"cluster{number:02}.csv",
        )
        for number in range(1, ITP_CLUSTERS + 1)
    },
    "helios": Dataset(
        Source(
            "helios/helios_trace.csv",
            "mystous/gpu_scheduler",
            "e432905d20fe6d73ff4d3c88f51881eb3d95feef",
            "sim/helios_trace.csv",
            "dd044eace2854471dbb87b59d31efd7bba652cb782c039b5166e8a3ef2aaeae2",
            f"{_HELIOS}, converted by the gpu_scheduler project",
        ),
        _named(id="job_id", submit="arrival_s", duration="service_sec", gpus="gpu_count"),
        assumed=("The log's converter cut every job off at 48 hours.",),
    ),
    "venus": Dataset(
        Source(
            "helios/helios_data_training.csv",
            "DIR-LAB/Gen-Parallel-Workloads",
            "c1b61aa993df914b57e7be002e649c3718386e65",
            "Helios/training_data/helios_data_training.csv",
            "042b2648eb850b8fbfa9a686a743e7dbe0ea7dbab1e4e0887bb39c755f7e44fa",
            f"{_HELIOS}, converted by Soundar Raj et al. (JSSPP 2024)",
        ),
        _named(
            id="u_id",
            submit=pl.col("interval").cum_sum(),
            duration="run_time",
            gpus="gpu_num",
            team=_label("user", "user"),
            user=_label("user", "user"),
        ),
        assumed=("The log has users and no teams, so each user stands as a team.",),
    ),
}
