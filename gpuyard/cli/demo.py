"""`gpuyard demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli import evaluate, train
from gpuyard.cli.arguments import Out
from gpuyard.cli.display import say

SCENARIO = "ai2-256"


def command(
    out: Out = Path("runs/demo"),
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 1.25,
) -> None:
    """Train an agent for about a minute, and compare it with FIFO and fair share."""
    say(f"Training an agent on {SCENARIO}. Fair share costs 1; lower is better.")
    folders = (out / (f"agent-{count}" if count > 1 else "agent") for count in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    train.run([SCENARIO], folder, {"minutes": minutes, "validation_seeds": 6})
    evaluate.command([SCENARIO], ["fifo", "fair-share", str(folder)], out)
