"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

SCENARIO = "A built-in name (see `gpuyard list`) or a YAML file."
POLICY = "A name (see `gpuyard list`), a policy file, or module:function."

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write in.")]
Threads = Annotated[int | None, typer.Option(min=1, max=1024, help="By default, one a core.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the scenario, as in rules.window=3d."),
]
Seeds = Annotated[str, typer.Option(metavar="A:B", help="B is excluded.")]
TEST_SEEDS = "1000000:1000020"


def flag(text: str, *names: str, metavar: str | None = None) -> Any:
    """One whose default is not worth showing."""
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


ObjectiveFlag = Annotated[
    str | None,
    flag("cost (the default), jct, slowdown, or weights such as owed=2,waste=1.", "--objective"),
]
Measures = Annotated[
    list[str] | None,
    flag("A key of metrics.json, to give with its interval. Repeat it for more.", "--measure"),
]
