"""Plot training runs' validation costs.

python benchmarks/curves.py OUT.svg LABEL=RUN_FOLDER...
"""

import sys

import polars as pl
from matplotlib import rc_context
from matplotlib.figure import Figure

from gpuyard.reports.figures import COLOURS, MARKERS, STYLE


@rc_context(STYLE)
def main(out: str, *runs: str) -> None:
    figure = Figure((3.2 * len(runs), 2.6), layout="constrained")
    grid = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for index, (axes, run) in enumerate(zip(grid, runs, strict=True), 1):
        label, folder = run.split("=")
        curve = pl.read_csv(f"{folder}/curve.csv")
        axes.axhline(1, color="#cccccc", linewidth=3)
        axes.plot(curve["steps"] / 1e6, curve["cost"], marker=MARKERS[index], color=COLOURS[index])
        axes.set(title=label, xlabel="million decisions")
    grid[0].set(ylabel="validation cost; fair share is 1")
    figure.savefig(out, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
