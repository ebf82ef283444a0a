"""A log's format, told from its content, and the log read."""

import io
import re
import tarfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.files import decode, read_bytes
from gpuyard.scenarios.reading.table_files import MAX_MB, PARQUET, parquet_table, text_table
from gpuyard.scenarios.reading.tables import Table, column_name
from gpuyard.traces import mapping, swf
from gpuyard.traces.documents import looks_like_json, parse_json
from gpuyard.traces.kubernetes import pods
from gpuyard.traces.log import Log
from gpuyard.traces.public import PUBLIC
from gpuyard.traces.sharing import Sharing
from gpuyard.traces.slurm import sacct
from gpuyard.traces.slurm.resources import RESOURCES
from gpuyard.traces.slurm.sacct_json import sacct_table

FORMATS = {
    "sacct": f"{sacct.CREDIT}: -P, -p, fixed widths or --json",
    "kubernetes": "kubectl get pods -o json",
    "swf": "the Standard Workload Format",
    **{name: each.credit for name, each in PUBLIC.items()},
    "table": "any CSV or Parquet file, through --map",
}
MAX_MEMBERS = 1000


@dataclass(frozen=True)
class Reader:
    format: str | None
    map: Mapping[str, str]
    fields: Sequence[str]
    running: bool
    sharing: Sharing
    progress: Callable[[float, str], None]

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            hint = suggest(self.format, FORMATS)
            raise InputError(f"format: no log format is called {self.format!r}; {hint}")

    def read(self, path: Path) -> tuple[str, Log]:
        self.progress(0, "reading the file")
        source, content = str(path), read_bytes(path, MAX_MB)
        if content[257:262] == b"ustar":
            return self._archive(source, content)
        if content.startswith(PARQUET):
            return self._table(parquet_table(source, content))
        text = decode(source, content)
        del content
        return self._text(source, text)

    def _text(self, source: str, text: str) -> tuple[str, Log]:
        self.progress(0.05, "splitting it into cells")
        if looks_like_json(text) or self.format == "kubernetes":
            document = parse_json(source, text)
            if self.format == "sacct" or (self.format is None and "jobs" in document):
                return self._table(sacct_table(source, document))
            self.progress(0.3, "reading the pods")
            return "kubernetes", pods.read_pods(source, document, self.running, self.sharing)
        told = self.format or self.map or self.fields
        if self.format == "swf" or (not told and swf.looks_like_swf(text)):
            return "swf", swf.read_swf(source, text)
        expected = {*sacct.FIELDS, *mapping.TARGETS, *self.map.values()}
        expected.update(*(each.columns for each in PUBLIC.values()))
        return self._table(text_table(source, text, expected, self.fields))

    def _table(self, table: Table) -> tuple[str, Log]:
        self.progress(0.3, f"reading {table.cells.height:,} rows")
        name, log = self._jobs(table)
        for reason, count in table.skipped.items():
            log.count_dropped(reason, count)
        log.warnings += [f"The column {doubt}." for doubt in table.doubts]
        return name, log

    def _jobs(self, table: Table) -> tuple[str, Log]:
        mapping.check_map(table, self.map)
        if not self.map and any(name.replace("_", "") in RESOURCES for name in table.columns):
            table = table.spelt_as(sacct.FIELDS)
        lacking = mapping.lacks(table, self.map)
        moved = self.map.keys() & mapping.MOMENTS
        if self.format == "sacct" or (
            not self.format and sacct.looks_like_sacct(table) and not moved
        ):
            if not sacct.looks_like_sacct(table):
                raise InputError(f"{table.source}: there is no JobID column; {_HEADERLESS}")
            extra = {k: v for k, v in self.map.items() if k not in mapping.MOMENTS}
            return "sacct", sacct.read_sacct(
                table, mapping.mapped_columns(table, extra), self.running, self.sharing
            )
        # `helios` stands for all three of its conversions.
        missing = {
            name: [column for column in each.columns if column not in table.columns]
            for name, each in PUBLIC.items()
            if name.startswith(self.format or "")
        }
        name = min(missing, key=lambda n: (len(missing[n]), -len(PUBLIC[n].columns)), default=None)
        if name and not missing[name] and not moved:
            log = PUBLIC[name].read(table)
            log.jobs = log.jobs.with_columns(**mapping.mapped_columns(table, self.map))
            return name, log
        if name and self.format:
            raise InputError(
                f"{table.source}: {name} also needs the columns {', '.join(missing[name])}"
            )
        if lacking and re.search(r"\d{4}_\d\d_\d\dt\d\d:", "".join(table.columns)):
            raise InputError(f"{table.source}: this looks like sacct's rows; {_HEADERLESS}")
        if lacking:
            raise InputError(
                f"{table.source}: not a log that can be recognised. Its columns are "
                f"{', '.join(table.columns):.200}. Name those for {', '.join(lacking)}, as in "
                f"--map {lacking[0]}=COLUMN; {_HEADERLESS}"
            )
        return "table", mapping.read_mapped(table, self.map, self.running)

    def _archive(self, source: str, content: bytes) -> tuple[str, Log]:
        """Each CSV file in a tar archive is a queue, and its jobs' team if they have none."""
        logs: list[tuple[str, Log]] = []
        try:
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
                for count, member in enumerate(archive):
                    path = PurePosixPath(member.name)
                    if count == MAX_MEMBERS:
                        raise InputError(f"{source}: more than the limit of {MAX_MEMBERS:,} files")
                    wanted = path.suffix.lower() == ".csv" and not path.name.startswith(".")
                    if wanted and member.isfile() and not member.issparse():
                        inner, at = f"{source}, {member.name}", member.offset_data
                        logs.append(
                            self._text(inner, decode(inner, content[at : at + member.size]))
                        )
                        log = logs[-1][1]
                        log.jobs = log.jobs.with_columns(
                            pl.col("team", "queue").fill_null(path.stem),
                            id=f"{path.stem}:" + pl.col("id"),
                        )
        except tarfile.TarError as error:
            raise InputError(f"{source}: a damaged archive: {error}") from None
        if not logs:
            raise InputError(f"{source}: the archive has no CSV file")
        name, whole = logs[0]
        whole.jobs = pl.concat([log.jobs for _, log in logs], how="diagonal_relaxed")
        whole.warnings = list(dict.fromkeys(each for _, log in logs for each in log.warnings))
        whole.assumptions.append("Each file in the archive is a queue; --queue takes one alone.")
        return name, whole


def field_names(fields: str | Sequence[str] | None) -> list[str]:
    """As `sacct --format` takes them, widths included."""
    names = fields.split(",") if isinstance(fields, str) else fields or ()
    return [column_name(name.partition("%")[0]) for name in names]


_HEADERLESS = "if the file has no header, name its columns with --fields"
