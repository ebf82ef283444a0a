"""Kinds of figure, each drawn as SVG. They are narrow, so that a phone can show them."""

import io
import itertools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.markers import CARETRIGHTBASE
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gpuyard.reports.svg import printable, with_title
from gpuyard.reports.tables import ReportTable
from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, WEEK

# Okabe and Ito's colours, which colour-blind readers can tell apart. No series has only a colour.
COLOURS = ("#444444", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
MARKERS = "|osD^vP"
DASHES = ("-", "--", "-.", ":")
HATCHES = ("", "//", "..", "xx", "")
TODAY: Any = {"color": "#444444", "linestyle": ":", "linewidth": 1.2}
RING: Any = {"marker": "o", "markersize": 14, "mfc": "none", "color": "#000000"}
WIDTH_INCHES, MOST_TICKS, LOG_SCALE_FROM = 4.6, 12, 50
TIME_TICKS = {1: "≤1 s", MINUTE: "1 min", HOUR: "1 h", DAY: "1 day", WEEK: "1 wk"}
LOG_TIMES = {1: "1 s", 10: "10 s", MINUTE: "1 min", 10 * MINUTE: "10 min"} | {
    hours * HOUR: f"{hours:,} h" for hours in (1, 10, 100, 1000)
}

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
class Chart:
    """`svg` is what one of the functions below drew, and `data` has the numbers behind it."""

    title: str
    svg: str
    data: ReportTable
    note: str = ""
    # What the chart is of, as in "ai2-256, 20 seeds". Only a saved chart needs to say so.
    subtitle: str = ""

    def as_svg(self) -> str:
        return with_title(self.svg, self.title, self.subtitle)

    def as_csv(self) -> str:
        return self.data.as_csv()


class Mark(NamedTuple):
    """A value with a bar for its noise. One that is `faulty` is hollow, and `chosen` has a ring."""

    value: float
    low: float
    high: float
    faulty: bool = False
    chosen: bool = False


class Panel(NamedTuple):
    """One measure, with a mark in each series for each value swept. `today` is drawn as a line."""

    label: str
    series: Mapping[str, Sequence[Mark | None]]
    today: float | None
    unit_seconds: float | None = None  # for a time: how long 1 is on the axis


@matplotlib.rc_context(STYLE)
def dots(
    rows: Sequence[str],
    series: Series,
    scale: str,
    label: str,
    lower_bounds: Mapping[str, Sequence[bool]] | None = None,
) -> str:
    """A row for each name, and a mark for each policy. `scale` is ratio, time or percent.

    A value that is only one of the `lower_bounds` is hollow, with an arrow to the right.
    """
    canvas = _canvas(0.75 + max(len(rows), 1) * (0.2 + 0.06 * len(series)))
    axes, legend = canvas.subplots(), []
    floor = {"ratio": 0.01, "time": 1, "percent": 0}[scale]
    for index, (name, values) in enumerate(series.items()):
        shown = np.maximum(np.array(values, float), floor)
        heights = np.arange(len(rows)) + 0.55 * ((index + 0.5) / len(series) - 0.5)
        marker = MARKERS[index % len(MARKERS)]
        size = {"markersize": 9, "markeredgewidth": 2} if marker == "|" else {"markersize": 5.5}
        style: Any = {"marker": marker, "linestyle": "", "color": _colour(index), **size}
        bound = np.array(lower_bounds[name] if lower_bounds else [False] * len(rows), bool)
        legend.append((axes.plot(shown[~bound], heights[~bound], **style)[0], name))
        if bound.any():
            arrows = {"xerr": 2 * shown[bound], "xlolims": True, "elinewidth": 1, "capsize": 2}
            hollow = style | {"markerfacecolor": "white", "markeredgewidth": 1} | arrows
            axes.errorbar(shown[bound], heights[bound], **hollow)
    if lower_bounds and any(map(any, lower_bounds.values())):
        legend.append((_key(marker=CARETRIGHTBASE, linestyle="-"), "gave up, never started"))
    _legend(canvas, legend)
    axes.set_yticks(range(len(rows)), [_short(row, 30) for row in rows])
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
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
    canvas = _canvas(0.5 + 0.4 * len(rows))
    axes, left = canvas.subplots(), np.zeros(len(rows))
    colours = ("#0072b2", "#e69f00", "#56b4e9", "#d55e00", "#dddddd")
    for values, colour, hatch in zip(parts.values(), colours, HATCHES, strict=True):
        widths = np.array(values, float)
        axes.barh(
            range(len(rows)), widths, 0.65, left, color=colour, hatch=hatch, edgecolor="white"
        )
        left += widths
    _legend(canvas, zip(axes.containers, parts, strict=True))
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
    canvas = _canvas(0.5 + 1.15 * count)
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
    _legend(canvas, zip(grid[0].lines, ["its share", *series], strict=True))
    canvas.supxlabel("day", fontsize=9.5)
    return _svg(canvas)


@matplotlib.rc_context(STYLE)
def ranges(values: Sequence[str], label: str, measures: Sequence[Panel], joined: bool) -> str:
    """A panel for each measure, over the `values` of a setting. Only numbers are `joined`."""
    columns = min(len(measures), 3)
    rows = math.ceil(len(measures) / columns)
    canvas = _canvas(2.9 * rows)
    canvas.set_figwidth(max(WIDTH_INCHES, 3.6 * columns))
    every = math.ceil(len(values) / MOST_TICKS)
    ticks = [_short(value, 30) for value in values[::every]]
    slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, ticks)) > 36 else {}
    for at, panel in enumerate(measures, 1):
        axes = canvas.add_subplot(rows, columns, at)
        axes.set_ylabel(panel.label)
        legend = _draw_marks(axes, panel, joined)
        axes.set_xticks(range(0, len(values), every), ticks, **slant)
        axes.set_xlim(-0.5, len(values) - 0.5)
        axes.set_xlabel(_short(label, 50))
        axes.grid(axis="y")
    marks = [mark for each in measures for own in each.series.values() for mark in own if mark]
    keys = {
        "today": any(each.today is not None for each in measures) and _key(**TODAY),
        "fails a gate, or harms": any(m.faulty for m in marks) and _key(marker="o", mfc="white"),
        "recommended": any(mark.chosen for mark in marks) and _key(**RING),
    }
    _legend(canvas, legend + [(key, name) for name, key in keys.items() if key], max(2, columns))
    return _svg(canvas)


def _draw_marks(axes: Axes, panel: Panel, joined: bool) -> list[tuple[Line2D, str]]:
    legend, levels = [], []
    if panel.today is not None:
        axes.axhline(panel.today, **TODAY)
        levels.append(panel.today)
    for index, (name, marks) in enumerate(panel.series.items()):
        places = np.arange(len(marks)) + 0.4 * ((index + 0.5) / len(panel.series) - 0.5)
        drawn = [mark or Mark(np.nan, np.nan, np.nan) for mark in marks]
        values, low, high, faulty, chosen = map(np.array, zip(*drawn, strict=True))
        style: Any = {"color": _colour(index + 1), "marker": MARKERS[1:][index % len(MARKERS[1:])]}
        axes.vlines(places, low, high, color=style["color"], alpha=0.4, linewidth=3)
        dashes = DASHES[index % len(DASHES)] if joined else ""
        legend.append(
            (axes.plot(places, values, linestyle=dashes, clip_on=False, **style)[0], name)
        )
        axes.plot(places[faulty], values[faulty], linestyle="", mfc="white", clip_on=False, **style)
        axes.plot(places[chosen], values[chosen], linestyle="", clip_on=False, **RING)
        levels += [mark.value for mark in marks if mark]
    if levels and 0 < LOG_SCALE_FROM * min(levels) < max(levels):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_minor_locator(NullLocator())
        if panel.unit_seconds:
            _name_times(axes, panel.unit_seconds)
    else:
        axes.set_ylim(max(0, axes.get_ylim()[0]), None if any(levels) else 1)
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    return legend


def _name_times(axes: Axes, unit_seconds: float) -> None:
    """No one unit suits a log scale: 0.003 h is hard to read as 10 s."""
    limits = axes.get_ylim()
    axes.set_yticks([seconds / unit_seconds for seconds in LOG_TIMES], list(LOG_TIMES.values()))
    axes.set_ylim(limits)
    axes.set_ylabel(axes.get_ylabel().rpartition(" (")[0])


def _key(**style: Any) -> Line2D:
    """A legend's entry that stands for no one series."""
    plain: Any = {"color": COLOURS[0], "linestyle": ""}
    return Line2D([], [], **(plain | style))


def _percent(fraction: float, _: int) -> str:
    return f"{100 * fraction:.4g}%"


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _short(name: str, limit: int = 24) -> str:
    """Without its middle, since names may differ at either end."""
    half = limit // 2
    return printable(name if len(name) <= limit else f"{name[: half - 1]}…{name[-half:]}")


def _canvas(height: float) -> Canvas:
    return Canvas((WIDTH_INCHES, height), layout="constrained")


def _legend(canvas: Canvas, entries: Iterable[tuple[Any, str]], columns: int = 2) -> None:
    handles, names = zip(*entries, strict=True)
    # A leading space keeps a name that starts with an underscore from being left out.
    labels = [" " + _short(name, 48) for name in names]
    columns = 1 if max(map(len, labels)) > 26 and canvas.get_figwidth() == WIDTH_INCHES else columns
    canvas.set_figheight(canvas.get_figheight() + 0.22 * math.ceil(len(labels) / columns))
    canvas.legend(handles, labels, loc="outside upper left", ncols=columns, frameon=False)


def _svg(canvas: Canvas) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs: the browser's fonts draw the text
        canvas.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
