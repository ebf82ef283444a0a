"""Ai2's three regimes on one stream of jobs: monopolies, priorities, and budgets."""

import polars as pl

from gpuyard.metrics import measure
from gpuyard.metrics.teams import team_measures
from gpuyard.scenarios import load_scenario
from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, WEEK
from gpuyard.studies.study import Figures, Study, played

BURSTY, BURST, PATIENCE = "multimodal/robotics", 2 * DAY, 12 * HOUR
HABITS = {"opted_out": 0.5, "squatting": 0.1}
GAIN = "The bursty team's work, % above monopolies"
# For each figure: its measure, what that is multiplied by, and what Ai2 reports.
MEASURES = {
    "Owed time delivered, %": ("owed_delivered", 100, "98 after"),
    "Teams that got 95%, %": ("teams_at_95", 100, "87 (13 of 15) after"),
    "Worst team, %": ("worst_team", 100, "90 after"),
    "Demand / supply": ("demand_ratio", 1, "2-3"),
    "Occupancy, %": ("occupancy", 100, "98 after"),
    "Busy, %": ("busy", 100, ""),
    "Unallocated, %": ("unallocated_share", 100, "18 after"),
    "Debug wait p90, min": ("debug_wait_p90", 1 / MINUTE, "120 to 0.5; forecast 360 to 5"),
    "Wait p50, min": ("wait_p50", 1 / MINUTE, "5 to 0.4"),
    "Wait p90, h": ("wait_p90", 1 / HOUR, "2.8 to 1.8"),
    "Large jobs' wait p90, h": ("large_wait_p90", 1 / HOUR, ""),
}
GROUPS = {"the largest team": (0.3, 1), "teams of 3% or less": (0, 0.031)}


def play(seed: int) -> dict[str, Figures]:
    habits = {f"workload.generate.{key}": value for key, value in HABITS.items()}
    submit, bursts = pl.col("submit"), (pl.col("team") == BURSTY) & (pl.col("min_runtime") > 0)
    old = (
        load_scenario("ai2-256", habits)
        .jobs(seed)
        .with_columns(
            submit=pl.when(bursts)
            .then(submit // WEEK * WEEK + submit % WEEK * BURST // WEEK)
            .otherwise(submit),
            patience=pl.when(bursts).then(PATIENCE).otherwise("patience"),
        )
    )
    honest = old.filter(pl.col("kind") != "interactive").with_columns(preemptible=None)
    regimes = {
        "monopolies": ({}, honest, "static-quota"),
        "priorities": ({"evictable": "priority"}, old.with_columns(priority=1), "priority"),
        "budgets": ({}, honest, "fair-share"),
    }
    arms, first = {}, 0.0
    for name, (changes, jobs, policy) in regimes.items():
        run = played(load_scenario("ai2-256", changes), jobs, policy, seed)
        measures, teams = measure(run), team_measures(run)
        figures: Figures = {
            label: None if (value := measures[key]) is None else value * scale
            for label, (key, scale, _) in MEASURES.items()
        }
        # Work, and not occupancy, which would count its squatters and its time on slow GPUs.
        finished = run.outcomes()["status"] == "finished"
        own = run.jobs.filter(finished, bursts, submit >= WEEK, pl.col("kind") != "interactive")
        work = float((own["gpus"] * own["duration"]).sum())
        first = first or work
        figures[GAIN] = 100 * (work / first - 1)
        shares = pl.Series([branch.share for branch in run.scenario.branches if branch.is_team])
        for group, (low, high) in GROUPS.items():
            waits = teams.filter(shares.is_between(low, high))["wait_mean"].drop_nulls().to_numpy()
            figures[f"Mean wait of {group}, h"] = float(waits.mean()) / HOUR
        arms[name] = figures
    return arms


STUDY = Study(
    "Ai2, before and after",
    f"The jobs of ai2-256, with those of {BURSTY} (7%) packed into the first two days of each week "
    "and giving up after 12 h. Monopolies: static-quota. Priorities: the priority baseline, with "
    "every job marked high, half of the funded ones opted out of preemption, and squatters "
    "asking for 10% of the GPUs. Budgets: fair-share, without those habits.",
    play,
    {label: said for label, (_, _, said) in MEASURES.items() if said} | {GAIN: "30, says one team"},
)
