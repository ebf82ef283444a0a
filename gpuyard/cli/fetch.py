"""`gpuyard fetch`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.display import say


def command(
    logs: Annotated[
        list[str] | None,
        typer.Argument(help="Names such as philly or thetagpu. By default, all of them."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Download into this folder, to use as GPUYARD_DATA."),
    ] = None,
) -> None:
    """Download public job logs, check their hashes, and print where each file is."""
    from gpuyard.errors import InputError, suggest
    from gpuyard.scenarios.datasets.download import download, locate
    from gpuyard.scenarios.datasets.sources import DATASETS

    for name in logs or ():
        if name not in DATASETS:
            raise InputError(f"no public log is called {name!r}; {suggest(name, DATASETS)}")
    for source in dict.fromkeys(DATASETS[name].source for name in logs or DATASETS):
        say(str(download(source, out) if out else locate(source)))
