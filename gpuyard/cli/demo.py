"""`gpuyard demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli import evaluate, train
from gpuyard.cli.arguments import Out
from gpuyard.cli.display import say, show_table

SCENARIO = "ai2-88"


def command(
    out: Out = Path("runs/demo"),
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 1.5,
) -> None:
    """Train an agent from zero weights, and compare it with FIFO and fair share."""
    from gpuyard.training.checkpoints import RunFolder

    say(f"Training an agent on {SCENARIO}, from zero weights. Fair share costs 1; lower is better.")
    folders = (out / (f"agent-{count}" if count > 1 else "agent") for count in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    # The entropy bonus pays off only in longer runs.
    train.run([SCENARIO], folder, {"minutes": minutes, "validation_seeds": 6, "ent_coef": 0})
    curve = RunFolder(folder).load_checkpoint()[1].curve
    rows = [[f"{row['steps']:,}", f"{row['cost']:.2f}"] for row in curve]
    show_table("Its learning curve, on validation seeds", ["Decisions", "Cost"], rows)
    evaluate.command([SCENARIO], ["fifo", "fair-share", str(folder)], out)
