"""A table's cells as numbers, times and choices, and CSV that is safe to open in a spreadsheet."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios import dates, durations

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
            values = (parts.field("1").cast(pl.Float64) * unit).fill_null(_clock(text))
        unread = values.is_null() & text.is_not_null()
        self.refuse(unread, column, f"is not a time; {durations.SPELLING}")
        self.refuse(values < 0, column, "is negative, and a time cannot be")
        self.refuse(values > durations.LONGEST, column, "is past the limit of 100 years")
        return values.round(6).ceil().cast(pl.Int64)

    def moments(self, *columns: str) -> list[pl.Series]:
        """Seconds, or dates as seconds since 1970. The columns must agree on how they spell one."""
        texts = pl.concat([self.text(column) for column in columns])
        dated = texts.str.contains(dates.LOOKS_LIKE_ONE)
        if not dated.any():
            return [self.seconds(column) for column in columns]
        values, ambiguous = dates.parse_dates(texts)
        height = self.cells.height
        for at, column in enumerate(columns):
            unread = values.slice(at * height, height).is_null() & self.text(column).is_not_null()
            self.refuse(unread, column, f"is not a date; {dates.SPELLING}")
            cause = f"could have its day or its month first; {dates.SPELLING}"
            self.refuse(ambiguous.slice(at * height, height), column, cause)
        return [values.slice(at * height, height) for at in range(len(columns))]

    def where(self, kept: pl.Series) -> "Table":
        return dataclasses.replace(self, cells=self.cells.filter(kept))

    def without(self, words: Collection[str], *columns: str) -> "Table":
        """With these words, in any letter case, read as empty cells."""
        cleared = (
            pl.when(~pl.col(name).str.to_lowercase().is_in(list(words))).then(name)
            for name in columns
            if name in self.cells.columns
        )
        return dataclasses.replace(self, cells=self.cells.with_columns(cleared))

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


def table_of(source: str, rows: Sequence[Mapping[str, Any]], unit: str = "row") -> Table:
    """A table from rows of keys and values. A list is written as `a|b`."""

    def text(value: Any) -> str | None:
        if isinstance(value, list | tuple):
            return "|".join(map(str, value))
        return None if value is None else str(value)

    names = dict.fromkeys(name for row in rows for name in row)
    cells = {str(name): [text(row.get(name)) for row in rows] for name in names}
    return from_frame(source, pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)), unit)


def to_csv(frame: pl.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    return frame.with_columns(pl.col(pl.String).str.replace(f"^('*{FORMULA})", "'$1")).write_csv()


def column_name(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").split())


def from_frame(source: str, frame: pl.DataFrame, unit: str = "row") -> Table:
    frame = frame.with_columns(
        pl.col(pl.Duration).dt.total_milliseconds() / 1000,
        pl.col(pl.List(pl.String)).list.join("|"),
    )
    return Table(source, tidy(source, frame.cast(pl.String), frame.columns, 1), unit)


def tidy(source: str, frame: pl.DataFrame, header: Sequence[str], first: int) -> pl.DataFrame:
    """Name the columns, trim the cells, number the rows from `first` and drop the empty ones."""
    columns: dict[str, pl.Series] = {}
    for name, column in zip(map(column_name, header), frame, strict=True):
        if name in columns:
            raise InputError(f"{source}: two columns are called {name!r}")
        if name and name != LINE:
            columns[name] = column.str.strip_chars().replace("", None)
    if not columns:
        raise InputError(f"{source}: there are no rows")
    filled = pl.any_horizontal(pl.exclude(LINE).is_not_null())
    return pl.DataFrame(columns).with_row_index(LINE, first).filter(filled)


def _clock(text: pl.Series) -> pl.Series:
    """`[D-]H:MM:SS`, as Slurm and spreadsheets write a duration."""
    parts = text.str.extract_groups(r"^(?:([0-9]{1,6})-)?([0-9]{1,9}):([0-5][0-9]):([0-5][0-9])$")
    units = (durations.DAY, durations.HOUR, durations.MINUTE, 1)
    days, *rest = (p.cast(pl.Int64) * u for p, u in zip(parts.struct.unnest(), units, strict=True))
    return sum(rest, days.fill_null(0))
