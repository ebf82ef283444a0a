"""`gpuyard simulate`."""

from typing import Annotated

import typer

from gpuyard.cli.arguments import POLICY, SCENARIO, Out
from gpuyard.cli.display import announce_compiling, say, show_table


def command(
    scenario: Annotated[str, typer.Argument(help=SCENARIO)],
    out: Out,
    policy: Annotated[str, typer.Option(metavar="P", help=POLICY)] = "fair-share",
    seed: Annotated[int, typer.Option(min=0, max=10**15, help="Chooses generated jobs.")] = 0,
) -> None:
    """Play one policy on one scenario, and write what happened to every job."""
    from gpuyard.eval.simulation import simulate
    from gpuyard.eval.wording import EXACT, TERMS, shown
    from gpuyard.scenarios import load_scenario

    loaded = load_scenario(scenario)
    with announce_compiling():
        measures = simulate(loaded, policy, seed=seed, out=out)
    rows = [[term.label, shown(key, measures[key])] for key, term in TERMS.items()]
    show_table(f"{policy} on {scenario}, seed {seed}", ["Measure", "Value"], rows)
    say()
    if loaded.spec.rules.estimates == "exact":
        say(EXACT)
    if measures["rejected"]:
        say(f"Jobs that could never run: {measures['rejected']}. outcomes.csv says why.")
    say(f"The record is in {out}")
