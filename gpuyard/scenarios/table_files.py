"""Tables in files as people and programs save them: CSV, fixed widths and Parquet."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from gpuyard.errors import InputError
from gpuyard.files import decode, read_bytes
from gpuyard.scenarios.tables import FORMULA, Table, column_name, from_frame, tidy

MAX_MB, MAX_ROWS, MAX_COLUMNS = 1024, 20_000_000, 1000
SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER, LONGEST_HEADER = 100, 100_000
PARQUET = b"PAR1"
# Slurm does not quote these, though they may have its separator in them.
FREE_TEXT = {"jobname", "comment", "admincomment", "constraints", "workdir", "submitline", "extra"}


def read_table(path: Path, expected: Collection[str]) -> Table:
    content = read_bytes(path, MAX_MB)
    if content.startswith(PARQUET) or path.suffix.lower() in (".parquet", ".pq"):
        return parquet_table(str(path), content)
    return text_table(str(path), decode(str(path), content), expected)


def parquet_table(source: str, content: bytes) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        _check_size(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        flat = pl.selectors.by_dtype(pl.List(pl.String)) | ~pl.selectors.nested()
        return from_frame(source, scan.select(flat).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _unreadable(source, error) from None


def text_table(
    source: str, text: str, expected: Collection[str], fields: Sequence[str] = ()
) -> Table:
    """The header is the first line with the most of the `expected` names, unless there is none
    and `fields` name the columns. Then the table starts at the first line with that many cells."""
    if not text or text.isspace():
        raise InputError(f"{source}: the file is empty")
    top = text[: LINES_BEFORE_HEADER * LONGEST_HEADER].split("\n", LINES_BEFORE_HEADER)
    top = top[:LINES_BEFORE_HEADER]
    try:
        number, separator, header = _find_start(top, set(expected), fields)
        _check_size(source, text.count("\n"), len(header))
        body = text[sum(len(line) + 1 for line in top[:number]) :]
        if not separator:
            frame = _fixed_widths(source, body, top[number - 1])
        elif separator == "|" and FREE_TEXT.intersection(map(column_name, header)):
            frame = _unquoted(source, body, header, number + 1, expected)
        else:
            frame = _quoted(source, body, separator, len(header), number + 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise _unreadable(source, error) from None
    return Table(source, tidy(source, frame, header, number + 1), separator=separator)


def _check_size(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"{source}: past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns"
        )


def _unreadable(source: str, error: BaseException) -> InputError:
    return InputError(f"{source}: not a readable table: {str(error).splitlines()[0]}")


def _find_start(
    top: list[str], expected: set[str], fields: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The lines before the first row, the separator (none for fixed widths) and the names."""
    for number, line in enumerate(top[1:], 1):
        if re.fullmatch(r"(-{2,} )+-* *", line):
            return number + 1, "", [top[number - 1][a:b] for a, b in _spans(line)]
    readings = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(line[:LONGEST_HEADER] for line in top)
        for separator in SEPARATORS
    ]
    if not fields:
        number, separator, header = max(
            readings, key=lambda reading: len(expected.intersection(map(column_name, reading[2])))
        )
        return number + 1, separator, header
    number, separator, cells = min(
        readings,
        key=lambda r: (
            len(r[2]) < len(fields),
            not any(r[2][1:]),
            r[0],
            abs(len(r[2]) - len(fields)),
        ),
    )
    repeats_them = list(map(column_name, cells[: len(fields)])) == list(map(column_name, fields))
    return number + repeats_them, separator, list(fields)


def _spans(ruler: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer("-+", ruler)]


def lines_of(source: str, body: str) -> pl.Series:
    _check_size(source, body.count("\n"), 1)
    return pl.Series("line", [body]).str.split("\n").explode()


def _fixed_widths(source: str, body: str, ruler: str) -> pl.DataFrame:
    lines = lines_of(source, body)
    return pl.DataFrame({str(a): lines.str.slice(a, b - a) for a, b in _spans(ruler)})


def _quoted(source: str, body: str, separator: str, width: int, first: int) -> pl.DataFrame:
    # A spare column catches a row with too many cells, which would otherwise shift silently.
    names = [str(index) for index in range(width + 1)]
    content = f"{separator.join(names)}\n{body}".encode()
    try:
        frame = pl.read_csv(
            content, separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.ComputeError:
        if (odd := lines_of(source, body).str.count_matches('"') % 2 == 1).any():
            line = odd.arg_true()[0] + first
            raise InputError(f"{source}, line {line}: a quotation mark is not closed") from None
        raise
    if (extra := frame[names[-1]].str.strip_chars() != "").any():
        line = extra.arg_true()[0] + first
        raise InputError(f"{source}, line {line}: more cells than the header's {width}")
    return frame.drop(names[-1]).select(pl.all().str.replace(f"^'('*{FORMULA})", "$1"))


def _unquoted(
    source: str, body: str, header: list[str], first: int, expected: Collection[str]
) -> pl.DataFrame:
    """Cells before the free text are counted from the left, and those after it from the right."""
    names = list(map(column_name, header))
    free = [at for at, name in enumerate(names) if name in FREE_TEXT]
    lines = lines_of(source, body)
    extra = lines.str.count_matches("|", literal=True).cast(pl.Int64) - (len(names) - 1)
    if (short := (extra < 0) & (lines.str.strip_chars("| \t") != "")).any():
        line = short.arg_true()[0] + first
        raise InputError(f"{source}, line {line}: fewer cells than the {len(names)} columns")
    between = [n for n in names[free[0] : free[-1]] if n in expected and n not in FREE_TEXT]
    if between and (extra > 0).any():
        raise InputError(
            f"{source}, line {(extra > 0).arg_true()[0] + first}: a '|' in {header[free[0]]} or "
            f"{header[free[-1]]} leaves {between[0]} in doubt; put those two columns last"
        )
    cells = lines.str.split("|")
    shifted = extra.clip(lower_bound=0)
    return pl.DataFrame(
        {
            str(at): cells.list.get(at + shifted * (at > free[0]), null_on_oob=True)
            if name in expected
            else pl.repeat(None, len(lines), dtype=pl.String, eager=True)
            for at, name in enumerate(names)
        }
    )
