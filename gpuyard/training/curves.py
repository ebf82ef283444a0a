"""Learning curves: the mean over training seeds, in a band from the best seed to the worst."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from gpuyard.reports.figures import COLOURS, DASHES, STYLE
from gpuyard.training.checkpoints import CURVE

TICKS = (0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 30, 100, 1000)


def costs_by_step(folders: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    """The steps that every run reached, and a row of validation costs at them for each run."""
    curves = [pl.read_csv(folder / CURVE, infer_schema_length=None) for folder in folders]
    steps = np.unique(np.concatenate([curve["steps"] for curve in curves]))
    steps = steps[steps <= min(curve["steps"][-1] for curve in curves)]
    return steps, np.array([np.interp(steps, curve["steps"], curve["cost"]) for curve in curves])


@matplotlib.rc_context(STYLE)
def curves_svg(methods: Mapping[str, Sequence[Path]]) -> str:
    """Each method is one or more runs' folders."""
    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.add_subplot(title="Cost on the validation seeds", yscale="log")
    axes.axhline(1, color="#cccccc", linewidth=3, label="fair share")
    for index, (name, folders) in enumerate(methods.items()):
        steps, costs = costs_by_step(folders)
        colour, dash = COLOURS[(1 + index) % len(COLOURS)], DASHES[index % len(DASHES)]
        label = f"{name} ({len(folders)} seeds)" if len(folders) > 1 else name
        axes.plot(steps / 1e6, costs.mean(axis=0), dash, color=colour, label=label)
        axes.fill_between(
            steps / 1e6, costs.min(axis=0), costs.max(axis=0), color=colour, alpha=0.2
        )
    low, high = axes.get_ylim()
    ticks = [tick for tick in TICKS if low <= tick <= high]
    axes.set_yticks(ticks, map("{:g}".format, ticks))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="million decisions", ylabel="cost (lower is better)")
    axes.legend(frameon=False)
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
