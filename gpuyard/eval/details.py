"""What the report shows of one run beyond its measures: usage over time, and the timeline."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records

SAMPLES = 120


@dataclass(frozen=True)
class Detail:
    """`usage` is each team's charged time in the window / the cluster's, at each of `times`."""

    seed: int
    end: int
    times: np.ndarray
    usage: dict[str, np.ndarray]
    stays: pl.DataFrame  # a row for each stay on each host
    holds: pl.DataFrame  # a row for each hold on each host
    outages: pl.DataFrame


def detail_of(run: Run) -> Detail:
    """Of a recorded run that has ended."""
    scenario, end = run.scenario, int(run.state.world["now"])
    teams = [branch.name for branch in scenario.branches if branch.is_team]
    jobs = run.jobs.select(
        job="id",
        team=pl.col("team").replace_strict(teams, range(len(teams)), return_dtype=pl.Int64),
        funded=pl.col("min_runtime") > 0,
    )
    stays = run.stays().join(jobs, on="job", maintain_order="left")
    times = np.linspace(0, end, SAMPLES + 1)[1:]
    usage = {team: np.zeros(SAMPLES) for team in teams}
    for (team,), own in stays.filter("funded").partition_by("team", as_dict=True).items():
        since = np.maximum(0, times - scenario.spec.rules.window)
        used = _charged(own, times) - _charged(own, since)
        usage[teams[team]] = used / (scenario.spec.gpus * np.maximum(times - since, 1))
    events = run.events()
    holds = _spans(events, "hold", "release", "job", end)
    outages = _spans(events, "down", "repair", "hosts", end)
    # A job that is evicted again at the same instant had not begun, so the first ended its stay.
    evictions = events.filter(event="evict").select("job", end="time", evicted_by="by")
    evictions = evictions.unique(["job", "end"], keep="first")
    stays = stays.join(evictions, on=["job", "end"], how="left", maintain_order="left")
    stays = stays.with_columns(
        evicted_by=pl.when(pl.col("ended_by") == "evicted").then("evicted_by"),
        gpus=pl.col("gpus") / (pl.col("hosts").str.count_matches("|", literal=True) + 1),
        ending=pl.col("ended_by").replace_strict(records.ENDINGS, range(len(records.ENDINGS))),
    )
    tables = (_by_host(table, scenario) for table in (stays, holds, outages))
    return Detail(run.seed, end, times, usage, *tables)


def _charged(stays: pl.DataFrame, times: np.ndarray) -> np.ndarray:
    """The GPU-seconds of `stays` up to each of `times`."""
    edges = np.concatenate([stays["start"], stays["end"]])
    order = np.argsort(edges, kind="stable")
    levels = np.concatenate([stays["gpus"], -stays["gpus"]])[order].cumsum()
    totals = np.concatenate([[0], (levels[:-1] * np.diff(edges[order])).cumsum()])
    return np.interp(times, edges[order], totals)


def _spans(events: pl.DataFrame, opens: str, closes: str, key: str, end: int) -> pl.DataFrame:
    paired = events.filter(pl.col("event").is_in([opens, closes]))
    paired = paired.with_columns(end=pl.col("time").shift(-1).over(key).fill_null(end))
    lasting = paired.filter(pl.col("end") > pl.col("time"), event=opens)
    return lasting.select("job", "hosts", "end", start="time")


def _by_host(table: pl.DataFrame, scenario: Scenario) -> pl.DataFrame:
    names = scenario.spec.host_names
    each = table.with_columns(pl.col("hosts").str.split("|")).explode("hosts").drop_nulls("hosts")
    host = pl.col("hosts").replace_strict(names, range(len(names)), return_dtype=pl.Int64)
    return each.with_columns(host=host).sort("host", "start", "end", maintain_order=True)
