"""CSV and Parquet tables as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.errors import InputError
from gpuyard.files import read_bytes, read_text
from gpuyard.scenarios import durations

MAX_MB = 1024
SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER = 100
LINE = "#line"
FORMULA = r"[=+\-@\t\r]"


@dataclass(frozen=True)
class Table:
    """Cells as text, null where empty, that can say where a wrong one came from."""

    source: str
    cells: pl.DataFrame
    unit: str = "line"
    separator: str = ","

    @property
    def columns(self) -> list[str]:
        return [name for name in self.cells.columns if name != LINE]

    def refuse(self, wrong: pl.Series, column: str, cause: str | Callable[[str], str]) -> None:
        """Raise for the first row where `wrong` holds."""
        if wrong.any():
            row = wrong.arg_true()[0]
            text = self.text(column)[row] or ""
            said = cause(text) if callable(cause) else f"{text[:60]!r} {cause}"
            raise InputError(
                f"{self.source}, {self.unit} {self.cells[LINE][row]}: {column}: {said}"
            )

    def require(self, columns: Collection[str]) -> None:
        if missing := [name for name in columns if name not in self.columns]:
            found = ", ".join(self.columns)[:200]
            raise InputError(f"{self.source}: no column {missing[0]!r}; the header has {found}")
        for name in columns:
            self.refuse(self.cells[name].is_null(), name, lambda _: "a value is required")

    def text(self, column: str) -> pl.Series:
        if column in self.cells.columns:
            return self.cells[column]
        return pl.repeat(None, self.cells.height, dtype=pl.String, eager=True)

    def number(self, column: str, low: float = 0, high: float = 1e9) -> pl.Series:
        values = self._decimal(column).cast(pl.Float64, strict=False).fill_nan(None)
        self.refuse(values.is_null() & self.text(column).is_not_null(), column, "is not a number")
        self.refuse(values < low, column, f"is less than {low:,.0f}")
        self.refuse(values > high, column, f"is past the limit of {high:,.0f}")
        return values

    def whole(self, column: str, low: float = 0, high: float = 1e9) -> pl.Series:
        values = self.number(column, low, high)
        self.refuse(values != values.floor(), column, "is not a whole number")
        return values.cast(pl.Int64)

    def seconds(self, column: str) -> pl.Series:
        """Whole seconds, rounded up as `parse_duration` rounds them."""
        text = self._decimal(column)
        values = text.cast(pl.Float64, strict=False).fill_nan(None)
        if values.null_count() > text.null_count():
            parts = text.str.to_lowercase().str.extract_groups(durations.PATTERN).struct
            unit = parts.field("2").replace_strict(durations.UNITS, default=None)
            values = parts.field("1").cast(pl.Float64) * unit
        unread = values.is_null() & text.is_not_null()
        self.refuse(unread, column, f"is not a time; {durations.SPELLING}")
        self.refuse(values < 0, column, "is negative, and a time cannot be")
        self.refuse(values > durations.LONGEST, column, "is past the limit of 100 years")
        return values.round(6).ceil().cast(pl.Int64)

    def choice(self, column: str, meanings: Mapping[str, Any], kind: pl.DataType) -> pl.Series:
        text = self.text(column).str.to_lowercase()
        wrong = ~text.is_in(list(meanings))
        self.refuse(wrong, column, f"is not one of {', '.join(meanings)}")
        return text.replace_strict(meanings, default=None, return_dtype=kind)

    def _decimal(self, column: str) -> pl.Series:
        """The column with decimal points. Semicolons hint at a locale that writes 1.234,5."""
        text = self.text(column)
        marks = "[,.]" if self.separator == ";" else ","
        grouped = text.str.contains(rf"^[1-9][0-9]{{0,2}}{marks}[0-9]{{3}}$")
        self.refuse(grouped, column, "could be a decimal or thousands; write it without the mark")
        return text.str.replace(",", ".", literal=True)


def read_table(path: Path, expected: Collection[str]) -> Table:
    """Read `path`. Its header is the first line with the most of the `expected` names."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _from_frame(str(path), pl.read_parquet(read_bytes(path, MAX_MB)))
        return _from_csv(str(path), read_text(path, MAX_MB), expected)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise InputError(f"{path}: not a readable table: {str(error).splitlines()[0]}") from None


def table_of(source: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    """A table from rows of keys and values. A list is written as `a|b`."""

    def text(value: Any) -> str | None:
        if isinstance(value, list | tuple):
            return "|".join(map(str, value))
        return None if value is None else str(value)

    names = dict.fromkeys(name for row in rows for name in row)
    cells = {str(name): [text(row.get(name)) for row in rows] for name in names}
    return _from_frame(source, pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)))


def to_csv(frame: pl.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    return frame.with_columns(pl.col(pl.String).str.replace(f"^('*{FORMULA})", "'$1")).write_csv()


def _name(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").split())


def _from_frame(source: str, frame: pl.DataFrame) -> Table:
    frame = frame.with_columns(
        pl.col(pl.Duration).dt.total_milliseconds() / 1000,
        pl.col(pl.List(pl.String)).list.join("|"),
    )
    return Table(source, _tidy(source, frame.cast(pl.String), frame.columns, 1), unit="row")


def _from_csv(source: str, text: str, expected: Collection[str]) -> Table:
    if not text.strip():
        raise InputError(f"{source}: the file is empty")
    stream = io.StringIO(text, newline=None)
    top = list(itertools.islice(stream, LINES_BEFORE_HEADER))
    readings = (
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(top)
        for separator in SEPARATORS
    )
    number, separator, header = max(
        readings, key=lambda reading: len({_name(cell) for cell in reading[2]} & set(expected))
    )
    # A spare column catches a row with too many cells, which would otherwise shift silently.
    names = [str(index) for index in range(len(header) + 1)]
    body = separator.join(names) + "\n" + "".join(top[number + 1 :]) + stream.read()
    try:
        frame = pl.read_csv(
            body.encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.ComputeError:
        lines = enumerate(body.split("\n"), number + 1)
        if odd := next((at for at, line in lines if line.count('"') % 2), None):
            raise InputError(f"{source}, line {odd}: a quotation mark is not closed") from None
        raise
    if (extra := frame[names[-1]].str.strip_chars() != "").any():
        line = extra.arg_true()[0] + number + 2
        raise InputError(f"{source}, line {line}: more cells than the header's {len(header)}")
    frame = frame.drop(names[-1]).select(pl.all().str.replace(f"^'('*{FORMULA})", "$1"))
    return Table(source, _tidy(source, frame, header, number + 2), separator=separator)


def _tidy(source: str, frame: pl.DataFrame, header: Sequence[str], first: int) -> pl.DataFrame:
    """Name the columns, trim the cells, number the rows from `first` and drop the empty ones."""
    columns: dict[str, pl.Series] = {}
    for name, column in zip(map(_name, header), frame, strict=True):
        if name in columns:
            raise InputError(f"{source}: two columns are called {name!r}")
        if name and name != LINE:
            columns[name] = column.str.strip_chars().replace("", None)
    if not columns:
        raise InputError(f"{source}: there are no rows")
    filled = pl.any_horizontal(pl.exclude(LINE).is_not_null())
    return pl.DataFrame(columns).with_row_index(LINE, first).filter(filled)
