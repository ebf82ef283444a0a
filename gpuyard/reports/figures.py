"""Figures as SVG, each with its numbers as CSV. They are narrow, so that a phone can show them."""

import base64
import io
import itertools
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, NullLocator

from gpuyard.reports.svg import with_title
from gpuyard.reports.tables import Table
from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, WEEK
from gpuyard.scenarios.tables import to_csv

# Okabe and Ito's colours, which colour-blind readers can tell apart. No series has only a colour.
COLOURS = ("#444444", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
MARKERS = "|osD^vP"
DASHES = ("-", "--", "-.", ":")
HATCHES = ("", "//", "..", "xx", "")
WIDTH_INCHES = 4.6
TIME_TICKS = {1: "≤1 s", MINUTE: "1 min", HOUR: "1 h", DAY: "1 day", WEEK: "1 wk"}

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gpuyard",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e6ea",
}
Series = Mapping[str, Sequence[float | None]]


@dataclass(frozen=True)
class Figure:
    """Data URIs, which serve both to show the figure and to download it."""

    svg: str
    csv: str


@dataclass(frozen=True)
class Chart:
    """`svg` is what one of the functions below drew, and `data` has the numbers behind it."""

    title: str
    svg: str
    data: Table
    note: str = ""
    # What the chart is of, as in "ai2-256, 20 seeds". Only a saved chart needs to say so.
    subtitle: str = ""

    def as_svg(self) -> str:
        return with_title(self.svg, self.title, self.subtitle)

    def as_csv(self) -> str:
        return self.data.as_csv()


def data_uri(kind: str, text: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(text.encode()).decode()}"


def csv_uri(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Headings are the program's own words; users' text goes only in cells, which are escaped."""
    table = pl.DataFrame(rows, schema=list(headings), orient="row", infer_schema_length=None)
    return data_uri("text/csv", to_csv(table))


@matplotlib.rc_context(STYLE)
def dots(rows: Sequence[str], series: Series, scale: str, label: str) -> str:
    """A row for each name, and a mark for each policy. `scale` is ratio, time or percent."""
    canvas = _canvas(0.75 + len(rows) * (0.2 + 0.06 * len(series)), len(series))
    axes = canvas.subplots()
    floor = {"ratio": 0.01, "time": 1, "percent": 0}[scale]
    for index, values in enumerate(series.values()):
        shown = np.maximum(np.array(values, float), floor)
        heights = np.arange(len(rows)) + 0.55 * ((index + 0.5) / len(series) - 0.5)
        marker = MARKERS[index % len(MARKERS)]
        size = {"markersize": 9, "markeredgewidth": 2} if marker == "|" else {"markersize": 5.5}
        axes.plot(shown, heights, marker=marker, linestyle="", color=_colour(index), **size)
    _legend(canvas, axes.lines[:], series)
    axes.set_yticks(range(len(rows)), [_short(row, 30) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="x")
    for row in range(0, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", zorder=0)
    if scale == "time":
        axes.update_datalim([(1, 0), (HOUR, 0)])
        axes.set_xscale("log")
        limits = axes.get_xlim()
        axes.set_xticks(list(TIME_TICKS), list(TIME_TICKS.values()))
        axes.set_xlim(limits)
    else:
        axes.axvline(1, color="#888888", linewidth=0.8)
        axes.xaxis.set_major_formatter(FuncFormatter(_percent))
    if scale == "ratio":
        axes.update_datalim([(0.45, 0), (2.1, 0)])
        axes.set_xscale("log", base=2 if axes.dataLim.x1 < 32 * max(axes.dataLim.x0, 0.01) else 10)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(label)
    return _svg(canvas)


@matplotlib.rc_context(STYLE)
def spreads(panels: Mapping[str, Series]) -> str:
    """Panels in two columns. Each has a row for every name: its values, and a bar at their mean."""
    names, rows = list(next(iter(panels.values()))), math.ceil(len(panels) / 2)
    canvas = Canvas((2 * WIDTH_INCHES, rows * (0.65 + 0.19 * len(names))), layout="constrained")
    grid = canvas.subplots(rows, 2, sharey=True, squeeze=False).ravel()
    for axes, (title, series) in zip(grid, panels.items(), strict=False):
        for row, listed in enumerate(series.values()):
            values = [value for value in listed if value is not None]
            axes.plot(values, [row] * len(values), "o", color=COLOURS[1], alpha=0.4, markersize=4)
            axes.plot(np.mean(values or np.nan), row, "|", color="black", markersize=11)
        axes.set_title(title, fontsize=9.5, loc="left")
        axes.grid(axis="x")
        low, high = axes.dataLim.intervalx
        if low < 10 and high - low > 300:
            axes.set_xscale("symlog", linthresh=10)
            axes.set_xlim(min(2 * low, 0) - 1, max(2 * high, 0) + 1)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    grid[0].set_yticks(range(len(names)), names)
    grid[0].set_ylim(len(names) - 0.5, -0.5)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    return _svg(canvas)


@matplotlib.rc_context(STYLE)
def stacked(rows: Sequence[str], parts: Series) -> str:
    """A bar for each name, whose parts add up to 100%."""
    canvas = _canvas(0.5 + 0.4 * len(rows), len(parts))
    axes, left = canvas.subplots(), np.zeros(len(rows))
    colours = ("#0072b2", "#e69f00", "#56b4e9", "#d55e00", "#dddddd")
    for values, colour, hatch in zip(parts.values(), colours, HATCHES, strict=True):
        widths = np.array(values, float)
        axes.barh(
            range(len(rows)), widths, 0.65, left, color=colour, hatch=hatch, edgecolor="white"
        )
        left += widths
    _legend(canvas, axes.containers, parts)
    axes.set_yticks(range(len(rows)), [_short(row) for row in rows])
    axes.invert_yaxis()
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(FuncFormatter(_percent))
    return _svg(canvas)


@matplotlib.rc_context(STYLE)
def panels(
    levels: Mapping[str, float], series: Mapping[str, tuple[np.ndarray, Mapping[str, np.ndarray]]]
) -> str:
    """A small chart for each name: every policy's (days, values by name), over a grey level."""
    columns = min(2, len(levels))
    count = math.ceil(len(levels) / columns)
    canvas = _canvas(0.5 + 1.15 * count, len(series) + 1)
    grid = canvas.subplots(count, columns, sharex=True, squeeze=False).ravel()
    for axes, (name, level) in zip(grid, levels.items(), strict=False):
        axes.axhline(level, color="#cccccc", linewidth=4)
        for (index, (days, values)), dash in zip(
            enumerate(series.values()), itertools.cycle(DASHES)
        ):
            axes.plot(days, values[name], color=_colour(index), linestyle=dash, linewidth=1.2)
        axes.set_title(_short(name), fontsize=9.5, loc="left")
        axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
        axes.yaxis.set_major_formatter(FuncFormatter(_percent))
    for axes in grid[len(levels) :]:
        axes.set_visible(False)
    _legend(canvas, grid[0].lines, ["its share", *series])
    canvas.supxlabel("day", fontsize=9.5)
    return _svg(canvas)


@matplotlib.rc_context(STYLE)
def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table as a picture, for slides."""
    widths = [max(len(row[at]) for row in [headings, *rows]) + 4 for at in range(len(headings))]
    canvas = Canvas((0.075 * sum(widths), 0.26 * (len(rows) + 1)))
    edges = np.cumsum(widths) / sum(widths)
    for line, row in enumerate([headings, *rows]):
        height, weight = 1 - (line + 0.7) / (len(rows) + 1), "normal" if line else "bold"
        canvas.text(0.01, height, _printable(row[0]), weight=weight)
        for edge, cell in zip(edges[1:], row[1:], strict=True):
            canvas.text(edge - 0.01, height, _printable(cell), weight=weight, ha="right")
    return data_uri("image/svg+xml", _svg(canvas))


def _percent(fraction: float, _: int) -> str:
    return f"{100 * fraction:.4g}%"


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _printable(name: str) -> str:
    """XML cannot hold control characters."""
    return "".join(char if char.isprintable() else " " for char in name)


def _short(name: str, limit: int = 24) -> str:
    return _printable(name if len(name) <= limit else "…" + name[1 - limit :])


def _canvas(height: float, legend_entries: int) -> Canvas:
    return Canvas(
        (WIDTH_INCHES, height + 0.22 * math.ceil(legend_entries / 2)), layout="constrained"
    )


def _legend(canvas: Canvas, handles: Any, names: Any) -> None:
    # A leading space keeps a name that starts with an underscore from being left out.
    labels = [" " + _short(name) for name in names]
    canvas.legend(list(handles), labels, loc="outside upper left", ncols=2, frameon=False)


def _svg(canvas: Canvas) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs: the browser's fonts draw the text
        canvas.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


@matplotlib.rc_context(STYLE)
def ranges(
    values: Sequence[str],
    label: str,
    panels: Mapping[str, Mapping[str, Sequence[np.ndarray]]],
    joined: bool = True,
) -> str:
    """A panel for each measure. In it, each series has some samples at each of `values`, shown
    as their mean and their middle 80%."""
    columns, names = min(len(panels), 3), next(iter(panels.values()))
    rows = math.ceil(len(panels) / columns)
    canvas = _canvas(2.5 * rows, len(names))
    canvas.set_figwidth(max(WIDTH_INCHES, 3.2 * columns))
    for at, (title, series) in enumerate(panels.items(), 1):
        axes, handles = canvas.add_subplot(rows, columns, at), []
        for index, samples in enumerate(series.values()):
            with warnings.catch_warnings(action="ignore"):  # of a measure with nothing to measure
                means = [np.nanmean(each) for each in samples]
                low, high = np.array([np.nanpercentile(each, [10, 90]) for each in samples]).T
            places = np.arange(len(values)) + 0.4 * ((index + 0.5) / len(series) - 0.5)
            axes.vlines(places, low, high, color=_colour(index), alpha=0.4, linewidth=3)
            dashes = DASHES[index % len(DASHES)] if joined else ""
            marker = MARKERS[1:][index % (len(MARKERS) - 1)]
            handles += axes.plot(places, means, marker=marker, ls=dashes, color=_colour(index))
        slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, values)) > 28 else {}
        axes.set_xticks(range(len(values)), [_short(value) for value in values], **slant)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlabel(label)
        axes.grid(axis="y")
    _legend(canvas, handles, names)
    return _svg(canvas)
