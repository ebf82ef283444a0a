"""A log's format, told from its content, and the log read."""

import io
import re
import tarfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.files import decode, read_bytes
from gpuyard.scenarios.reading.table_files import MAX_MB, PARQUET, parquet_table, text_table
from gpuyard.scenarios.reading.tables import InputTable, column_key, column_name, table_of
from gpuyard.traces import mapping, swf
from gpuyard.traces.consistency import check_times
from gpuyard.traces.documents import looks_like_json, parse_json
from gpuyard.traces.kubernetes import pods
from gpuyard.traces.log import Log
from gpuyard.traces.public import PUBLIC, Format, attempts_table, credit_for
from gpuyard.traces.sharing import Sharing
from gpuyard.traces.slurm import sacct
from gpuyard.traces.slurm.resources import RESOURCES
from gpuyard.traces.slurm.sacct_json import sacct_table

FORMATS = {
    "sacct": f"{sacct.CREDIT}: -P, -p, fixed widths or --json",
    "kubernetes": "kubectl get pods -o json",
    "swf": "the Standard Workload Format",
    **{name: each.description for name, each in PUBLIC.items()},
    "table": "any CSV, Parquet or JSON file, through --map",
}
MAX_MEMBERS = 1000
# What a scheduler's command prints when it is not asked for a form that can be read.
_OTHER_OUTPUTS = {
    r"\s*(?:---\s+)?apiVersion:": f"this is kubectl's YAML; run: {pods.COMMAND}",
    r"\s*(?:NAMESPACE +)?NAME +READY +STATUS": f"this table has no GPUs; run: {pods.COMMAND}",
    r"\s*(?:%YAML.*\s+)?(?:---.*\s+)?(?:!!str )?\"?(?:meta|jobs)\"?:(?: !!\w+)?\n": (
        "this is sacct's YAML; run it with --json or --parsable2 in place of --yaml"
    ),
}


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
        credit = credit_for(content)
        if content[257:262] == b"ustar":
            name, log = self._archive(source, content)
        elif content.startswith(PARQUET):
            name, log = self._table(parquet_table(source, content))
        else:
            text = decode(source, content)
            del content
            name, log = self._text(source, text)
        if credit:
            log.credit = credit
        elif name in PUBLIC:
            log.assumptions.append(
                "The columns do not show whose log this is. If it is a published one, name its "
                "authors and licence in `description`."
            )
        return name, log

    def _text(self, source: str, text: str) -> tuple[str, Log]:
        self.progress(0.05, "splitting it into cells")
        for looks, advice in _OTHER_OUTPUTS.items():
            if re.match(looks, text):
                raise InputError(f"{source}: {advice}")
        if looks_like_json(text) or self.format == "kubernetes":
            return self._document(source, parse_json(source, text))
        told = self.format or self.map or self.fields
        if self.format == "swf" or (not told and swf.looks_like_swf(text)):
            return "swf", swf.read_swf(source, text)
        mapped = (name for each in self.map.values() for name in (each, each.rpartition(":")[0]))
        expected = {*sacct.FIELDS, *mapping.TARGETS, *filter(None, mapped)}
        expected.update(*(each.columns for each in PUBLIC.values()))
        return self._table(text_table(source, sacct.with_bars(source, text), expected, self.fields))

    def _document(self, source: str, document: dict[str, Any]) -> tuple[str, Log]:
        if self.format == "sacct" or (self.format is None and "jobs" in document):
            return self._table(sacct_table(source, document))
        if self.format == "kubernetes" or "rows" not in document:
            self.progress(0.3, "reading the pods")
            return "kubernetes", pods.read_pods(source, document, self.running, self.sharing)
        if {"attempts", "submitted_time"} <= document["rows"][0].keys():
            table = attempts_table(source, document)
            return "philly", replace(self, format="table")._table(table)[1]
        return self._table(table_of(source, document["rows"]))

    def _table(self, table: InputTable) -> tuple[str, Log]:
        self.progress(0.3, f"reading {table.cells.height:,} rows")
        name, log = self._jobs(table)
        for reason, count in table.skipped.items():
            log.count_dropped(reason, count)
        log.warnings += [f"The column {doubt}." for doubt in table.doubts]
        return name, log

    def _jobs(self, table: InputTable) -> tuple[str, Log]:
        table, mapped = mapping.resolve_map(table, self.map)
        lacking, keys = mapping.lacks(table, mapped), set(map(column_key, table.columns))
        moved = mapped.keys() & mapping.MOMENTS
        # Many tables have a `job_id` and a `state`, so those count only beside Slurm's resources.
        is_sacct = sacct.looks_like_sacct(keys if keys & {*RESOURCES} else table.columns)
        if self.format == "sacct" or (not self.format and is_sacct and not moved):
            if not sacct.looks_like_sacct(keys):
                raise InputError(f"{table.source}: there is no JobID column; {_HEADERLESS}")
            extra = {k: v for k, v in mapped.items() if k not in mapping.MOMENTS}
            columns = mapping.mapped_columns(table, extra)
            table = table.spelt_as(sacct.FIELDS)
            return "sacct", sacct.read_sacct(table, extra, columns, self.running, self.sharing)
        # `helios` stands for all of its layouts.
        missing = {
            name: [column for column in each.columns if column_key(column) not in keys]
            for name, each in PUBLIC.items()
            if name.startswith(self.format or "")
        }
        name = min(missing, key=lambda n: (len(missing[n]), -len(PUBLIC[n].columns)), default=None)
        if name and not missing[name] and not moved:
            return name, self._published(PUBLIC[name], table, mapped)
        if name and missing[name] and self.format:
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
        return "table", mapping.read_mapped(table, mapped, self.running)

    def _published(self, layout: Format, table: InputTable, mapped: dict[str, str]) -> Log:
        if isinstance(layout.read, dict):
            table, usual = mapping.resolve_map(table, layout.read)
            return mapping.read_mapped(table, usual | mapped, self.running)
        log = layout.read(table.spelt_as(layout.columns))
        log.jobs = log.jobs.with_columns(**mapping.mapped_columns(table, mapped))
        check_times(table, mapped, log.jobs.to_dict())
        return log

    def _archive(self, source: str, content: bytes) -> tuple[str, Log]:
        """Each CSV file in a tar archive is a queue, and its jobs' team if they have none."""
        logs: list[tuple[str, Log]] = []
        paths: list[PurePosixPath] = []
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
                        paths.append(path.with_suffix(""))
        except tarfile.TarError as error:
            raise InputError(f"{source}: a damaged archive: {error}") from None
        if not logs:
            raise InputError(f"{source}: the archive has no CSV file")
        stems_differ = len({path.name for path in paths}) == len(paths)
        for path, (_, log) in zip(paths, logs, strict=True):
            queue = path.name if stems_differ else str(path)
            log.jobs = log.jobs.with_columns(
                pl.col("team", "queue").fill_null(queue), id=f"{queue}:" + pl.col("id")
            )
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
