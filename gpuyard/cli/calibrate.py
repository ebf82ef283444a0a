"""`gpuyard calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.arguments import Out, Threads
from gpuyard.cli.display import progress_bar, say, show_tables, show_verdict

LIMITS_SHOWN = 5


def command(
    imported: Annotated[Path, typer.Argument(help="The folder that `gpuyard import` wrote.")],
    out: Out,
    held_out: Annotated[
        float, typer.Option(help="The last fraction of the jobs, which checks the fit.")
    ] = 0.4,
    threads: Threads = None,
) -> None:
    """Fit what a log leaves out on its first part, and check the waits on the rest."""
    from gpuyard.calibration import report
    from gpuyard.calibration.calibrator import calibrate_folder

    with progress_bar("Calibrating") as update:
        result = calibrate_folder(imported, out, held_out, threads, update)
    show_tables(report.fitted_table(result, LIMITS_SHOWN), report.waits_table(result))
    show_verdict(report.verdict(result))
    say(f"\nThe report is {out / 'report.html'}")
    today, proposed = out / "today.yaml", out / "scenario.yaml"
    say(f"Next: gpuyard compare {today} {proposed}:fair-share --out {out / 'compare'}")
