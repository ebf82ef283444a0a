"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

SCENARIO = "A built-in name (see `gpuyard list`) or a YAML file."
POLICY = "A name (see `gpuyard list`), a policy file, or module:function."

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write in.")]
Threads = Annotated[int | None, typer.Option(min=1, max=1024, help="By default, one a core.")]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")
]
