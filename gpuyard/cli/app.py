"""The commands, and the one place where an error becomes a message."""

import io
import sys
import warnings
from typing import Annotated, Any

import typer

from gpuyard import __version__
from gpuyard.cli import (
    calibrate,
    compare,
    demo,
    evaluate,
    explain,
    export,
    export_config,
    fetch,
    import_log,
    leaderboard,
    listing,
    serve,
    simulate,
    study,
    sweep,
    train,
)
from gpuyard.cli.failures import message_for
from gpuyard.errors import InputWarning
from gpuyard.interrupts import stop_on_signals
from gpuyard.text import escaped

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("demo")(demo.command)
app.command("simulate")(simulate.command)
app.command("train")(train.command)
app.command("eval")(evaluate.command)
app.command("import")(import_log.command)
app.command("calibrate")(calibrate.command)
app.command("compare")(compare.command)
app.command("sweep")(sweep.command)
app.command("study")(study.command)
app.command("explain")(explain.command)
app.add_typer(leaderboard.app, name="leaderboard")
app.command("export")(export.command)
app.command("export-config")(export_config.command)
app.add_typer(serve.app, name="serve")
app.command("fetch")(fetch.command)
app.command("list")(listing.command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gpuyard {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Schedule shared GPU clusters with reinforcement learning. Start with `gpuyard demo`."""


def _show_input_warnings_plainly() -> None:
    """Python would add a line of our source, which tells a user nothing."""
    usual = warnings.formatwarning

    def formatted(message: Warning | str, category: type[Warning], *place: Any) -> str:
        if category is InputWarning:
            return f"Warning: {escaped(str(message))}\n"
        return usual(message, category, *place)

    warnings.formatwarning = formatted  # type: ignore[assignment]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    _show_input_warnings_plainly()
    try:
        with stop_on_signals():
            app(prog_name="gpuyard")
    except Exception as error:
        if (message := message_for(error, "".join(sys.argv[1:2]))) is None:
            raise
        sys.exit(f"error: {escaped(message)}")
