"""A table as a reader sees it, and the same table as CSV, LaTeX or SVG."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from gpuyard.reports.svg import LINE_HEIGHT, Drawing, text_width
from gpuyard.scenarios.durations import HOUR, MINUTE
from gpuyard.text import escaped

# A spreadsheet runs text that starts with one of these, unless it is a dash or a signed amount.
FORMULA = re.compile(r"[=+\-@\t\r]")
SIGNED_AMOUNT = re.compile(r"-|[+-]\d[\d.,]*%?( [a-z]+( [+-]?\d[\d.,]*%?)?)*")
# As a table shows one: "-4.3 h", "1 h 17 min", "+12%", "1,204", "58.1% (team a)".
AMOUNT = re.compile(
    r"([+-]?)(\d[\d,]*(?:\.\d+)?)(%| points|(?: h \d+)? min| min \d+ s| h| s)?( \(.*\))?"
)
SECONDS = {"h": HOUR, "min": MINUTE, "s": 1}
LATEX_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: "{" + char + "}" for char in "[]*"}  # after \\, these would start its argument
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "≥": r"$\geq$", "→": r"$\to$"}
)
LATEX_ROWS_PER_PAGE, LATEX_CHARACTERS_PER_LINE = 35, 70
SVG_COLUMN_GAP = 16


@dataclass(frozen=True)
class ReportTable:
    """The first column names the rows. Columns that are not `text_columns` align to the right."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    text_columns: Collection[int] = (0,)
    # What the table is of, as in "ai2-256, 20 seeds". Only a saved table needs to say so.
    subtitle: str = ""
    # For the page: rows and (row, column) cells to highlight, a line of help under each row, and a
    # value for each cell by which its column can be sorted.
    marked: Collection[int] = ()
    marked_cells: Collection[tuple[int, int]] = ()
    explanations: Sequence[str] = ()
    sort_keys: Sequence[Sequence[float | str | None]] = ()

    def with_numbers(self) -> "ReportTable":
        """For a spreadsheet, from a table whose amounts are written for a reader."""
        columns: list[Sequence[Any]] = []
        for at, column in enumerate(zip(self.headings, *self.rows, strict=True)):
            columns += [column] if at in self.text_columns else _as_numbers(*column)
        headings, *rows = zip(*columns, strict=True)
        return ReportTable(self.title, headings, rows)

    def as_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(_inert, row) for row in (self.headings, *self.rows))
        return text.getvalue()

    def as_latex(self) -> str:
        """One `table` for each page of rows, scaled down if it would be wider than the text."""

        def line(cells: Sequence[Any]) -> str:
            return " & ".join(map(_latex, cells)) + r" \\"

        columns = list(zip(self.headings, *self.rows, strict=True))
        alignment = "".join("rl"[at in self.text_columns] for at in range(len(columns)))
        width = sum(max(len(str(cell)) for cell in column) + 2 for column in columns)
        caption = _latex(f"{self.title} ({self.subtitle})" if self.subtitle else self.title)
        lines = [r"% Needs \usepackage{booktabs,graphicx}."]
        for first in range(0, len(self.rows) or 1, LATEX_ROWS_PER_PAGE):
            tabular = [
                rf"\begin{{tabular}}{{{alignment}}}",
                *(r"\toprule", line(self.headings), r"\midrule"),
                *map(line, self.rows[first : first + LATEX_ROWS_PER_PAGE]),
                *(r"\bottomrule", r"\end{tabular}%"),
            ]
            if width > LATEX_CHARACTERS_PER_LINE:
                tabular = [r"\resizebox{\linewidth}{!}{%", *tabular, "}"]
            heading = rf"\caption{{{caption}{', continued' if first else ''}}}"
            lines += [r"\begin{table}", r"\centering", heading, *tabular, r"\end{table}"]
        return "\n".join(lines) + "\n"

    def as_svg(self) -> str:
        columns = zip(self.headings, *self.rows, strict=True)
        widths = [max(text_width(str(cell)) for cell in own) + SVG_COLUMN_GAP for own in columns]
        edges = list(itertools.accumulate(widths, initial=0.0))
        drawing = Drawing(edges[-1], self.title, self.subtitle)
        top = drawing.height
        drawing.rule(top + LINE_HEIGHT)
        for number, row in enumerate((self.headings, *self.rows)):
            baseline = top + (number + 0.7) * LINE_HEIGHT
            for at, cell in enumerate(row):
                left = at in self.text_columns
                x = edges[at] + SVG_COLUMN_GAP / 2 if left else edges[at + 1] - SVG_COLUMN_GAP / 2
                drawing.text(x, baseline, str(cell), bold=not number, right=not left)
        drawing.height += (len(self.rows) + 1.3) * LINE_HEIGHT
        return drawing.as_svg()


def _as_numbers(heading: str, *cells: Any) -> list[Sequence[Any]]:
    """A column's amounts as bare numbers, with times in seconds. A unit that they all share goes
    in the heading. Otherwise their units and remarks make a second column."""
    pairs = [_amount(cell) if isinstance(cell, str) else (cell, "") for cell in cells]
    numbers = [number for number, _ in pairs]
    units = {unit for number, unit in pairs if number != ""}
    if len(units) > 1 or any("(" in unit for unit in units):
        return [[heading, *numbers], [f"{heading}, unit", *(unit for _, unit in pairs)]]
    return [[f"{heading} ({''.join(units)})" if any(units) else heading, *numbers]]


def _amount(cell: str) -> tuple[str, str]:
    """Text that is no amount stays as it is."""
    if not (found := AMOUNT.fullmatch(cell)):
        return "" if cell == "-" else cell, ""
    sign, number, unit, remark = found.groups("")
    number = number.replace(",", "")
    if times := re.findall(r"([\d.]+) (h|min|s)\b", number + unit):
        seconds = sum(float(amount) * SECONDS[name] for amount, name in times)
        number, unit = f"{seconds:.10g}", "s"
    return sign.strip("+") + number, (unit + remark).strip()


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a user's text as a formula."""
    if not isinstance(cell, str):
        return cell
    is_formula = FORMULA.match(cell) and not SIGNED_AMOUNT.fullmatch(cell)
    return escaped(f"'{cell}" if is_formula else cell)


def _latex(cell: Any) -> str:
    text = unicodedata.normalize("NFC", " ".join(str(cell).split()))
    return "".join(filter(str.isprintable, text)).translate(LATEX_ESCAPES)
