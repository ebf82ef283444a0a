"""`gpuyard export`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.display import say


def command(
    policy: Annotated[
        str,
        typer.Argument(
            metavar="P", help="A learned policy's name or file, or FILE.py:NAME of a torch module."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    sample: Annotated[
        bool | None,
        typer.Option("--sample/--greedy", help="Draw actions from the scores, or take the best."),
    ] = None,
) -> None:
    """Write a learned policy as ONNX."""
    from gpuyard.export.onnx_model import export_onnx

    say(f"The model is {export_onnx(policy, out, sample=sample)}")
