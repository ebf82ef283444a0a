"""Tables in files as people and programs save them: CSV, fixed widths and Parquet."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from gpuyard.errors import InputError
from gpuyard.files import decode, read_bytes
from gpuyard.scenarios.reading.numbers import decimal_mark, with_decimal_points
from gpuyard.scenarios.reading.tables import (
    EXPORT,
    FORMULA,
    LINE,
    InputTable,
    column_key,
    from_frame,
    tidy,
)
from gpuyard.scenarios.reading.unquoted import FREE_TEXT, unquoted_cells

MAX_MB, MAX_ROWS, MAX_COLUMNS = 1024, 20_000_000, 1000
SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER, LONGEST_HEADER = 100, 100_000
PARQUET = b"PAR1"
MAX_EXPORTS = 10_000
LISTED_TWICE = "listed twice"
_TOTAL = r"(?:.*\s)?(?:sub-?)?totals?(?:\s.*)?|totale|totaal|sum|summe|gesamt"
TOTAL = rf"(?i)^(?:{_TOTAL}|average|mean|\([0-9]+ rows?\)):?$"

Reading = tuple[int, str, list[str]]  # a line's number, a separator, and the cells that it gives


def read_table(path: Path, expected: Collection[str]) -> InputTable:
    content = read_bytes(path, MAX_MB)
    if content.startswith(PARQUET) or path.suffix.lower() in (".parquet", ".pq"):
        return parquet_table(str(path), content)
    return text_table(str(path), decode(str(path), content), expected)


def parquet_table(source: str, content: bytes) -> InputTable:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        _check_size(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        flat = pl.selectors.by_dtype(pl.List(pl.String)) | ~pl.selectors.nested()
        return from_frame(source, scan.select(flat).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _unreadable(source, error) from None


def text_table(
    source: str, text: str, expected: Collection[str], fields: Sequence[str] = ()
) -> InputTable:
    """The header is the first line with the most of the `expected` names, unless there is none
    and `fields` name the columns. Then the table starts at the first line with that many cells."""
    if not text or text.isspace():
        raise InputError(f"{source}: the file is empty")
    top = text[: LINES_BEFORE_HEADER * LONGEST_HEADER].split("\n", LINES_BEFORE_HEADER)
    top = top[:LINES_BEFORE_HEADER]
    keys = set(map(column_key, expected))
    try:
        number, separator, header = _find_start(top, keys, fields)
        if len(fields) > 1 and not any(separator in line for line in top):
            raise InputError(f"{source}: no mark separates its cells; fixed widths need a header")
        _check_size(source, text.count("\n"), len(header))
        body = text[sum(len(line) + 1 for line in top[:number]) :]
        first = _Export(header, top[number - 1] if not separator else "", body, number + 1)
        exports = _split_exports(first, separator, keys, titled=number > 1)
        parts = [_cells(source, export, separator, keys) for export in exports]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        raise _unreadable(source, error) from None
    cells, repeats = _joined(parts)
    totals = _totals(cells)
    skipped = {LISTED_TWICE: repeats, "a total, not a job": len(totals)}
    return InputTable(
        source,
        cells.filter(~pl.col(LINE).is_in(totals)) if totals else cells,
        separator=separator,
        skipped={reason: count for reason, count in skipped.items() if count},
    )


class _Export(NamedTuple):
    """A header and the lines below it."""

    header: list[str]
    ruler: str  # the dashes that give fixed widths
    body: str
    line: int  # the number of the body's first


def _split_exports(
    whole: _Export, separator: str, expected: set[str], titled: bool
) -> Iterator[_Export]:
    """Exports that were joined into one file, each with its own header and perhaps a title."""
    names = [name.strip() for name in whole.header if column_key(name) in expected]
    body, export, begin = whole.body, whole, 0
    for start in _lines_with(body, [*names[:1], *sorted(names, key=len)[-2:]]):
        end = body.find("\n", start) + 1 or len(body)
        line = body[start:end].lstrip("\ufeff").rstrip("\n")[:LONGEST_HEADER]
        header = _split(line, separator) if separator else line.split()
        if len(expected.intersection(map(column_key, header))) <= max(len(names) // 2, 1):
            continue
        ruler = ""
        if not separator:
            ruler = body[end : body.find("\n", end)]
            header, end = [line[a:b] for a, b in _spans(ruler)], end + len(ruler) + 1
        rows = body[begin:start]
        yield export._replace(body=_without_title(rows, separator, export) if titled else rows)
        export, begin = _Export(header, ruler, "", export.line + body.count("\n", begin, end)), end
    yield export._replace(body=body[begin:])


def _lines_with(body: str, words: list[str]) -> list[int]:
    """Where the lines start that have one of these words, unless it is too common to tell by."""
    starts = set()
    for word in dict.fromkeys(words):
        found = list(itertools.islice(re.finditer(re.escape(word), body), MAX_EXPORTS + 1))
        if len(found) <= MAX_EXPORTS:
            starts |= {body.rfind("\n", 0, match.start()) + 1 for match in found}
    return sorted(starts)


def _without_title(rows: str, separator: str, export: _Export) -> str:
    """The last lines before a header are its title if they fill few of the columns."""
    lines = rows.rsplit("\n", LINES_BEFORE_HEADER)
    while separator and lines and "\n" not in lines[-1]:
        if sum(map(bool, lines[-1].split(separator))) > max(len(export.header) // 2, 1):
            break
        lines.pop()
    return "\n".join(lines)


def _cells(source: str, export: _Export, separator: str, expected: Collection[str]) -> pl.DataFrame:
    header, ruler, body, first = export
    if not separator:
        frame = _fixed_widths(source, body, ruler, first)
    elif separator == "|" and _is_as_slurm_wrote_it(body, list(map(column_key, header))):
        frame = unquoted_cells(source, lines_of(source, body), header, first, expected)
    else:
        frame = _quoted(source, body, separator, len(header), first)
        _refuse_cut_rows(source, frame, export, separator, expected)
    return tidy(source, frame, header, first)


def _is_as_slurm_wrote_it(body: str, names: list[str]) -> bool:
    """Whether it has free text, and no program has saved it again with quotes round its cells."""
    if not (free := [at for at, name in enumerate(names) if name in FREE_TEXT]):
        return False
    cells = body[:LONGEST_HEADER].partition("\n")[0].split("|")
    after = len(names) - 1 - free[-1] if len(cells) >= len(names) else 0
    fixed = cells[: free[0]] + cells[len(cells) - after :]
    return not any(re.fullmatch('".*"', cell) for cell in fixed)


def _joined(exports: list[pl.DataFrame]) -> tuple[pl.DataFrame, int]:
    """The rows, and how many were left out as an earlier export's. Within one export, rows that
    are alike are different jobs."""
    if len(exports) == 1:
        return exports[0], 0
    numbered = (cells.with_columns(pl.lit(at).alias(EXPORT)) for at, cells in enumerate(exports))
    cells = pl.concat(numbered, how="diagonal")
    row = pl.struct(pl.exclude(LINE, EXPORT))
    copies = cells.select(row=row, copy=pl.int_range(pl.len()).over(row, EXPORT))
    kept = cells.filter(copies.to_struct().is_first_distinct())
    return kept, len(cells) - len(kept)


def _totals(cells: pl.DataFrame) -> list[int]:
    """The lines of a spreadsheet's totals. A job may be called Total too, so such a row must also
    leave empty a column that all jobs fill, or have the sum or the mean of one."""
    names = [name for name in cells.columns if name not in (LINE, EXPORT)]
    labelled = cells.select(pl.coalesce(names).str.contains(TOTAL)).to_series()
    if not 0 < labelled.sum() < len(cells):
        return []
    jobs, rows = cells.filter(~labelled), cells.filter(labelled)
    signs = [rows[name].is_null() for name in names if not jobs[name].has_nulls()]
    for name in names:
        values, stated = (_digits(frame[name]) for frame in (jobs, rows))
        if values.count() > 1 and values.n_unique() > 1:
            signs += [(stated / each - 1).abs() < 0.001 for each in (values.sum(), values.mean())]
    return rows.filter(pl.any_horizontal(False, *signs))[LINE].to_list()


def _digits(text: pl.Series) -> pl.Series:
    plain = with_decimal_points(text, decimal_mark([text]) or ".")
    return plain.cast(pl.Float64, strict=False)


def _check_size(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"{source}: past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns"
        )


def _unreadable(source: str, error: BaseException) -> InputError:
    return InputError(f"{source}: not a readable table: {str(error).splitlines()[0]}")


def _find_start(top: list[str], expected: set[str], fields: Sequence[str]) -> Reading:
    """The lines before the first row, the separator (none for fixed widths) and the names."""
    for number, line in enumerate(top[1:], 1):
        if re.fullmatch(r"(-{2,} )+-* *", line):
            return number + 1, "", [top[number - 1][a:b] for a, b in _spans(line)]
    readings = [
        (number, separator, _split(line, separator))
        for number, line in enumerate(line[:LONGEST_HEADER] for line in top)
        for separator in SEPARATORS
    ]
    return _first_row(readings, fields) if fields else _header(readings, expected)


def _header(readings: list[Reading], expected: set[str]) -> Reading:
    known = [len(expected.intersection(map(column_key, cells))) for *_, cells in readings]
    best = readings[known.index(max(known))]
    # The first of two exports that were joined may have fewer columns than the second.
    earlier = (
        reading
        for reading, count in zip(readings, known, strict=True)
        if reading[1] == best[1] and count > max(max(known) // 2, 2)
        if column_key(reading[2][0]) in expected
    )
    number, separator, header = min(next(earlier, best), best)
    return number + 1, separator, header


def _first_row(readings: list[Reading], fields: Sequence[str]) -> Reading:
    number, separator, cells = min(
        readings,
        key=lambda r: (
            len(r[2]) < len(fields),
            not any(r[2][1:]),
            r[0],
            abs(len(r[2]) - len(fields)),
        ),
    )
    repeats_them = list(map(column_key, cells[: len(fields)])) == list(map(column_key, fields))
    if separator != "|":
        return number + repeats_them, separator, list(fields)
    lines = [each[2] for each in readings if each[1] == separator]
    while not repeats_them and number and any(lines[number - 1][1:]):
        number -= 1  # it is part of a row whose free text has a line break
    # `--parsable` ends every row with a bar, which must not count as one in free text.
    rows = [row for row in lines if len(row) >= len(fields) and any(row[1:])]
    longer = sum(len(row) > len(fields) for row in rows)
    closed = 2 * longer > len(rows) and not any(row[-1] for row in rows)
    return number + repeats_them, separator, [*fields, *[""] * closed]


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _spans(ruler: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer("-+", ruler)]


def lines_of(source: str, body: str) -> pl.Series:
    _check_size(source, body.count("\n"), 1)
    return pl.Series("line", [body]).str.split("\n").explode()


def _fixed_widths(source: str, body: str, ruler: str, first: int) -> pl.DataFrame:
    lines = lines_of(source, body)
    # An editor may trim the empty cells at the end of a line, but leaves the line's own end.
    if lines[-1].strip() and len(lines[-1]) <= _spans(ruler)[-1][0]:
        raise InputError(f"{source}, line {first + len(lines) - 1}: the file ends in mid-row")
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
        raise InputError(
            f"{source}, line {line}: more cells than the header's {width}; "
            f"a cell that has {separator!r} in it needs quotes"
        )
    return frame.drop(names[-1]).select(pl.all().str.replace(f"^'('*{FORMULA})", "$1"))


def _refuse_cut_rows(
    source: str, frame: pl.DataFrame, export: _Export, separator: str, expected: Collection[str]
) -> None:
    """Polars reads a cell that is missing as an empty one, which would get its default. Only
    columns that nobody reads may be missing, and then from every row."""
    keys = list(map(column_key, export.header))
    named = max((at + 1 for at, key in enumerate(keys) if key), default=1)
    if not frame[:, named - 1].has_nulls():
        return
    cell = rf'(?m)(^|[{separator}]) *"[^"]*(?:""[^"]*)*"'
    lines = pl.Series([export.body]).str.replace_all(cell, "${1}x").str.split("\n").explode()
    widths = lines.str.count_matches(separator, literal=True) + 1
    # A line of one cell is a note, or else lacks what every job needs.
    filled = (widths > 1) & (lines.str.strip_chars(f"{separator} \t\ufeff") != "")
    read = max((at + 1 for at, key in enumerate(keys) if key in expected), default=1)
    short = filled & ((widths < read) | (widths < widths.clip(upper_bound=named).max()))
    if short.any():
        labels = frame.select(pl.coalesce(pl.all()).str.strip_chars()).to_series()
        totals = labels.str.contains(TOTAL).arg_true()
        for at in short.arg_true().filter(~short.arg_true().is_in(totals.implode())).head(1):
            raise InputError(
                f"{source}, line {at + export.line}: fewer cells than the header's {named}; the "
                f"row may be cut short. An empty cell needs its {separator!r} too"
            )
