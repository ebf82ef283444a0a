"""`gpuyard simulate`."""

from typing import Annotated

import typer

from gpuyard.cli.arguments import POLICY, SCENARIO, Changes, Out
from gpuyard.cli.display import progress_bar, say, show_table


def command(
    scenario: Annotated[str, typer.Argument(help=SCENARIO)],
    out: Out,
    policy: Annotated[
        str | None, typer.Option(metavar="P", help=f"{POLICY} By default the scenario's.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=10**15, help="Chooses generated jobs, or a window of a log.")
    ] = 0,
    changes: Changes = None,
) -> None:
    """Play one policy on one scenario, and write what happened to every job."""
    from gpuyard.eval.progress import Status
    from gpuyard.eval.samples import is_seen
    from gpuyard.eval.simulation import policy_for, simulate
    from gpuyard.reports.verdict import SEEN
    from gpuyard.reports.wording import EXACT, shown, terms_for
    from gpuyard.scenarios import load_scenario, parse_changes
    from gpuyard.scenarios.durations import DAY
    from gpuyard.scenarios.seeds import TEST_SEEDS

    loaded = load_scenario(scenario, parse_changes(changes))
    player = policy_for(loaded, policy)
    with progress_bar("Simulating", transient=True) as update:

        def show(status: Status) -> None:
            ended = f"{status.ended:,} of {status.jobs:,} jobs have ended"
            update(status.fraction, f"day {status.now / DAY:,.1f}; {ended}")

        measures = simulate(loaded, player, seed=seed, out=out, progress=show)
    rows = [[term.label, shown(key, measures[key])] for key, term in terms_for(measures).items()]
    show_table(
        f"{policy or loaded.spec.policy} on {scenario}, seed {seed}", ["Measure", "Value"], rows
    )
    say()
    if is_seen(player, loaded, [seed]):
        say(f"These figures may flatter it: {SEEN}. The test seeds begin at {TEST_SEEDS[0]}.")
    if (window := loaded.window(seed)) is not None and loaded.is_resampled:
        say(f"Measured: a new arrangement of the jobs from {window}.")
    elif window is not None:
        count = len(loaded.windows(window.part))
        say(f"Measured: {window}, in the log's {window.part} part. Windows in that part: {count}.")
    for sentence in loaded.spec.assumed:
        say(sentence)
    if loaded.credit:
        say(f"The jobs are from {loaded.credit}.")
    if loaded.spec.rules.estimates == "exact":
        say(EXACT)
    if measures["rejected"]:
        say(f"Jobs that could never run: {measures['rejected']}. outcomes.csv says why.")
    say(f"The record is in {out}")
