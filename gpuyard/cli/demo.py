"""`gpuyard demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli import evaluate, train
from gpuyard.cli.arguments import Out
from gpuyard.cli.display import say, show_table

SCENARIO, STEPS = "ai2-88", 12_000_000


def command(
    out: Out = Path("runs/demo"),
    steps: Annotated[int, typer.Option(min=1, help="How many decisions to train for.")] = STEPS,
    minutes: Annotated[float | None, typer.Option(help="Train for this long instead.")] = None,
) -> None:
    """Train an agent from zero weights, and compare it with FIFO and fair share."""
    from gpuyard.evaluation import FILES
    from gpuyard.outputs import check_replaceable
    from gpuyard.training.checkpoints import RunFolder

    check_replaceable(out, "eval", FILES)  # or the refusal would come after the training
    say(f"Training an agent on {SCENARIO}, from zero weights. Fair share costs 1; lower is better.")
    folders = (out / (f"agent-{count}" if count > 1 else "agent") for count in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    budget: dict[str, float] = {"steps": steps} if minutes is None else {"minutes": minutes}
    # The entropy bonus pays off only in longer runs.
    train.run([SCENARIO], folder, budget | {"validation_seeds": 6, "ent_coef": 0})
    curve = RunFolder(folder).load_checkpoint()[1].curve
    rows = [[f"{row['steps']:,}", f"{row['cost']:.2f}"] for row in curve]
    show_table("Its learning curve, on validation seeds", ["Decisions", "Cost"], rows)
    evaluate.command([SCENARIO], ["fifo", "fair-share", str(folder)], out)
