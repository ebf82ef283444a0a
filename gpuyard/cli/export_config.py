"""`gpuyard export-config`."""

from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import POLICY, SCENARIO, TEST_SEEDS, Changes, Out, Seeds, Threads, flag
from gpuyard.cli.display import runs_bar, say, show_table

MEASURES = (
    *("owed_delivered", "worst_team", "occupancy", "debug_wait_p90", "wait_p90"),
    *("large_wait_p90", "preemptions", "lost_gpu_hours", "stopped_for_good"),
)


def command(
    scenario: Annotated[str, typer.Argument(help=SCENARIO)],
    to: Annotated[str, flag("The scheduler to configure.", metavar="slurm|kueue")],
    out: Out,
    policy: Annotated[str | None, flag(f"{POLICY} By default, the scenario's own.")] = None,
    changes: Changes = None,
    seeds: Seeds = TEST_SEEDS,
    threads: Threads = None,
) -> None:
    """Write a scenario's budgets, rules and policy as the configuration of Slurm or Kueue."""
    from gpuyard.export.config import export_config
    from gpuyard.scenarios import load_scenario, parse_changes

    loaded = load_scenario(scenario, parse_changes(changes))
    with runs_bar("Simulating") as count:
        done = export_config(
            loaded, to, out, policy=policy, seeds=seeds, threads=threads, progress=count
        )
    say(f"Wrote {', '.join(done['files'])} and export.json in {out}. To install them:")
    for number, step in enumerate(done["steps"], 1):
        say(f"  {number}. {step}")
    if done["gaps"]:
        _show_gaps(done)
    else:
        say(f"\nThese files are {done['asked']['policy']} on this scenario, as it is simulated.")
    if done["not_simulated"]:
        say("\n  - ".join(["\nThe simulation cannot put a cost on these:", *done["not_simulated"]]))
    if done["caveat"]:
        say(f"\nWarning: {done['caveat']}")


def _show_gaps(done: dict[str, Any]) -> None:
    from gpuyard.eval.results import Judgement
    from gpuyard.reports import verdict, wording

    asked, exported = done["asked"], done["exported"]
    few = "few_samples" in exported["no_winner"]
    # A job that is stopped for good frees its GPUs, which the cost alone would count as a gain.
    lost = [each["metrics"]["stopped_for_good"] or 0 for each in (asked, exported)]
    if lost[1] - lost[0] >= 0.5:
        say(f"\nAs exported, {lost[1]:,.0f} jobs are stopped for good, against {lost[0]:,.0f}.")
    say(
        f"\nWhat {done['to'].title()} cannot express. The cost adds up waste, waiting and unmet "
        f"budgets, and is 1 for\n{asked['policy']} as asked. Each cost includes the items above it."
    )
    for gap in done["gaps"]:
        spread = "" if few else " ({:.2f} to {:.2f})".format(*gap["cost_interval"])
        say(f"  - {gap['text']} Cost {gap['cost']:.2f}{spread}.")
    rows = [
        [
            wording.term(key).label,
            *(wording.shown(key, s["metrics"][key]) for s in (asked, exported)),
        ]
        for key in MEASURES
        if asked["metrics"].get(key) or exported["metrics"].get(key)
    ]
    show_table("On the same jobs", ["", "As asked", "As exported"], rows)
    if exported["failed_gates"]:
        say(f"As exported, it {verdict.missed_gates(Judgement(**exported))}.")
    if "seen" in exported["no_winner"]:
        say(f"These costs flatter the policy: {verdict.SEEN}.")
    if few:
        say("These are too few runs for an interval, so a small difference may be luck.")
