"""A table's cells as numbers, times and choices, and CSV that is safe to open in a spreadsheet."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios import durations
from gpuyard.scenarios.reading import dates, numbers

LINE = "#line"
EXPORT = "#export"  # in a file that is several exports joined, the number of a row's own
FORMULA = r"[=+\-@\t\r]"
_NEGATIVE = "is negative, and a time cannot be"


@dataclass(frozen=True)
class InputTable:
    """Cells as text, null where empty, that can say where a wrong one came from.

    `skipped` counts the file's rows that are not here, by the reason. `doubts` collects the
    readings that were likely but not certain, for the caller to show or to refuse.
    """

    source: str
    cells: pl.DataFrame
    unit: str = "line"
    separator: str = ","
    skipped: Mapping[str, int] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.cells.columns if name not in (LINE, EXPORT)]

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
        text = self._decimal(column)
        values = _floats(text)
        if values.null_count() > text.null_count():
            values = values.fill_null(_floats(text.str.extract(r"^(.*?)\s*%$")) / 100)
        self.refuse(values.is_null() & self.text(column).is_not_null(), column, "is not a number")
        self.refuse(values < low, column, f"is less than {low:,.0f}")
        self.refuse(values > high, column, f"is past the limit of {high:,.0f}")
        return values

    def whole(self, column: str, low: float = 0, high: float = 1e9) -> pl.Series:
        values = self.number(column, low, high)
        self.refuse(values != values.floor(), column, "is not a whole number")
        return values.cast(pl.Int64)

    def seconds(self, column: str) -> pl.Series:
        """Whole seconds, rounded up as `parse_duration` rounds them. A bare number is in the unit
        that the heading names, if it names one."""
        text = self._decimal(column)
        values = _floats(text) * (numbers.split_unit(column)[1] or 1)
        if values.null_count() > text.null_count():
            self.refuse(text.str.contains(numbers.MONTHS), column, durations.MINUTES_OR_MONTHS)
            values = values.fill_null(numbers.spelt_seconds(text))
        if values.null_count() > text.null_count():
            self.refuse(text.str.contains(r"^-[0-9.]"), column, _NEGATIVE)
            short = text.str.contains("^[0-9]+:[0-9]{2}$")
            self.refuse(short, column, durations.HOURS_OR_MINUTES)
            unread = values.is_null() & text.is_not_null()
            self.refuse(unread, column, f"is not a time; {durations.SPELLING}")
        self.refuse(values < 0, column, _NEGATIVE)
        self.refuse(values > durations.LONGEST, column, "is past the limit of 100 years")
        return values.round(6).ceil().cast(pl.Int64)

    def has_dates(self, *columns: str) -> bool:
        spelt = (self.text(name).str.contains(dates.LOOKS_LIKE_ONE).any() for name in columns)
        return any(spelt) or self._has_compact_dates(columns)

    def moments(self, *columns: str) -> list[pl.Series]:
        """Seconds, or dates as seconds since 1970. The columns must agree on how they spell one."""
        if not self.has_dates(*columns):
            return self._numeric_moments(columns)
        texts = pl.concat([self.text(column) for column in columns])
        if self._has_compact_dates(columns):
            if (texts.str.len_bytes() == len("YYYYMMDD")).all():
                self._doubt(columns[0], "dates, as YYYYMMDD", texts.drop_nulls()[0])
            texts = dates.spelt_out(texts)
        values, faults = dates.parse_dates(texts)
        height = self.cells.height
        for cause, wrong in faults.items():
            for at, column in enumerate(columns):
                self.refuse(wrong.slice(at * height, height), column, cause)
        return [values.slice(at * height, height) for at in range(len(columns))]

    def without_unset(self, *columns: str) -> "InputTable":
        """With a time such as 0 or 1970-01-01 read as an empty cell, if the others are real dates.
        In a log that counts from its own start, 0 is a time like any other."""
        present = [name for name in dict.fromkeys(columns) if name in self.columns]
        unset = {name: self.text(name).str.contains(dates.UNSET) for name in present}
        if not any(each.any() for each in unset.values()):
            return self
        kept = (pl.when(~unset[name]).then(name) for name in present)
        rest = dataclasses.replace(self, cells=self.cells.with_columns(kept))
        seconds = (_floats(rest._decimal(n)) * (numbers.split_unit(n)[1] or 1) for n in present)
        known = pl.concat(seconds).drop_nulls()
        are_numbered = len(known) and (known > dates.EARLIEST_DATE).all()
        are_dates = are_numbered or rest.has_dates(*present) or dates.are_serial_days(known)
        return rest if are_dates else self

    def where(self, kept: pl.Series) -> "InputTable":
        return dataclasses.replace(self, cells=self.cells.filter(kept))

    def spelt_as(self, names: Collection[str]) -> "InputTable":
        """With a heading such as `Job ID` renamed to `jobid`, where that is among `names`."""
        wanted = {column_key(name): name for name in names if name not in self.columns}
        return self.renamed({old: wanted.get(column_key(old), old) for old in self.columns})

    def renamed(self, names: Mapping[str, str]) -> "InputTable":
        seen: dict[str, str] = {}
        for old in self.columns:
            if (other := seen.setdefault(new := names.get(old, old), old)) != old:
                raise InputError(f"{self.source}: both {other!r} and {old!r} are the column {new}")
        return dataclasses.replace(self, cells=self.cells.rename(dict(names)))

    def without(self, words: Collection[str], *columns: str) -> "InputTable":
        """With these words, in any letter case, read as empty cells."""
        cleared = (
            pl.when(~pl.col(name).str.to_lowercase().is_in(list(words))).then(name)
            for name in dict.fromkeys(columns)
            if name in self.cells.columns
        )
        return dataclasses.replace(self, cells=self.cells.with_columns(cleared))

    def choice(self, column: str, meanings: Mapping[str, Any], kind: pl.DataType) -> pl.Series:
        text = self.text(column).str.to_lowercase()
        wrong = ~text.is_in(list(meanings))
        self.refuse(wrong, column, f"is not one of {', '.join(meanings)}")
        return text.replace_strict(meanings, default=None, return_dtype=kind)

    def _has_compact_dates(self, columns: Sequence[str]) -> bool:
        texts = [text for name in columns if (text := self.text(name)).count()]
        return bool(texts) and all(text.str.contains(dates.COMPACT).all() for text in texts)

    def _doubt(self, column: str, reading: str, example: str) -> None:
        self.doubts.append(
            f"{column} looks like {reading} ({example}); if it is in seconds, write the unit, "
            f"as in {example}s"
        )

    def _numeric_moments(self, columns: Sequence[str]) -> list[pl.Series]:
        """Seconds, unless the numbers can only be a finer Unix time, or look like serial days."""
        values = [_floats(self._decimal(column)) for column in columns]
        for column in columns:
            rounded = self.text(column).str.contains(r"^[1-9](?:[.,][0-9]{1,6})?E\+(?:09|1[0-9])$")
            self.refuse(rounded, column, "was rounded by a spreadsheet; export the log again")
        known = pl.concat(values).drop_nulls()
        are_numbers = len(known) == sum(self.text(column).count() for column in columns) > 0
        if are_numbers and dates.are_serial_days(known) and not numbers.split_unit(columns[0])[1]:
            self._doubt(columns[0], "a spreadsheet's dates, as days since 1900", f"{known[0]:g}")
            return [dates.from_serial_days(each) for each in values]
        ticks = (dates.ticks_per_second(each) if are_numbers else None for each in values)
        return [
            (each / per_second).round().cast(pl.Int64) if per_second else self.seconds(column)
            for column, each, per_second in zip(columns, values, ticks, strict=True)
        ]

    def _decimal(self, column: str) -> pl.Series:
        """The column with decimal points, and nothing between thousands. What 1,500 or 1.500
        means is settled by the column's other numbers, or else by the other columns'."""
        text = self.text(column)
        if not text.str.contains(r"[^0-9:-]").any():
            return text
        # Semicolons between cells hint at a locale that writes 1.234,5.
        doubtful = numbers.in_doubt(text, ",." if self.separator != "," else ",")
        mark: str | None = "."
        if doubtful.any():
            mark = numbers.decimal_mark([text]) or numbers.decimal_mark(
                self.text(name)
                for name in self.columns
                if not name.endswith(("id", "idraw"))  # a step's id, 12.0, is no number
            )
        if mark is None:
            if self.separator != ";" and not numbers.points_may_group(text):
                doubtful = numbers.in_doubt(text, ",")
            cause = "could be a decimal or thousands; write it without the mark"
            self.refuse(doubtful, column, cause)
        return numbers.with_decimal_points(text, mark or ".")


def _floats(text: pl.Series) -> pl.Series:
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def table_of(source: str, rows: Sequence[Mapping[str, Any]], unit: str = "row") -> InputTable:
    """A table from rows of keys and values. A list is written as `a|b`."""

    def text(value: Any) -> str | None:
        if isinstance(value, list | tuple):
            return "|".join(map(str, value))
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else str(value)

    names = dict.fromkeys(name for row in rows for name in row)
    cells = {str(name): [text(row.get(name)) for row in rows] for name in names}
    return from_frame(source, pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)), unit)


def to_csv(frame: pl.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    return frame.with_columns(pl.col(pl.String).str.replace(f"^('*{FORMULA})", "'$1")).write_csv()


def column_name(heading: str) -> str:
    return "_".join(heading.lower().replace("-", " ").split())


def column_key(heading: str) -> str:
    """What `Alloc TRES`, `alloc_tres` and `AllocTRES` have in common."""
    return column_name(heading).replace("_", "")


def from_frame(source: str, frame: pl.DataFrame, unit: str = "row") -> InputTable:
    frame = frame.with_columns(
        pl.col(pl.Duration).dt.total_milliseconds() / 1000,
        pl.col(pl.List(pl.String)).list.join("|"),
    )
    return InputTable(source, tidy(source, frame.cast(pl.String), frame.columns, 1), unit)


def tidy(source: str, frame: pl.DataFrame, header: Sequence[str], first: int) -> pl.DataFrame:
    """Name the columns, trim the cells, number the rows from `first` and drop the empty ones."""
    columns: dict[str, pl.Series] = {}
    for name, column in zip(map(column_name, header), frame, strict=True):
        if name in columns:
            raise InputError(f"{source}: two columns are called {name!r}")
        if name and name not in (LINE, EXPORT):
            columns[name] = column.str.strip_chars().replace("", None)
    if not columns:
        raise InputError(f"{source}: there are no rows")
    filled = pl.any_horizontal(pl.exclude(LINE).is_not_null())
    return pl.DataFrame(columns).with_row_index(LINE, first).filter(filled)
