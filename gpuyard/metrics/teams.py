"""A finished run's measures for each team."""

import numpy as np
import polars as pl

from gpuyard.metrics.measures import waits_of
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records


def team_measures(run: Run) -> pl.DataFrame:
    """Waits are of funded jobs, and `gpu_hours` is charged occupancy."""
    counted, waits = waits_of(run)
    jobs, branches = run.state.jobs, run.state.branches
    funded = jobs["job_class"] != records.UNALLOCATED
    wait = pl.col("wait").filter("funded")
    counts = {
        "jobs": counted,
        "preemptions": counted * jobs["preemptions"],
        "stopped_for_good": counted & np.isin(jobs["status"], (records.PREEMPTED, records.FAILED)),
        "gave_up": counted & funded & (jobs["status"] == records.GAVE_UP),
        "rejected": jobs["status"] == records.REJECTED,
    }
    by_job = (
        pl.DataFrame({"team": run.jobs["team"], "wait": waits, "funded": counted & funded} | counts)
        .group_by("team")
        .agg(pl.col(*counts).sum(), wait_mean=wait.mean(), wait_p90=wait.quantile(0.9, "linear"))
    )
    owed = np.where(branches["owed"] > 0, branches["owed"], np.nan)
    teams = {
        "team": [branch.name for branch in run.scenario.branches],
        "gpu_hours": branches["delivered"] / HOUR,
        "owed_delivered": pl.Series(branches["settled"] / owed, nan_to_null=True),
    }
    accounts = pl.DataFrame(teams).filter(branches["is_team"].copy())
    joined = accounts.join(by_job, on="team", how="left", maintain_order="left")
    return joined.with_columns(money=_money(run, joined["team"]))


def _money(run: Run, teams: pl.Series) -> pl.Series:
    """For the time that their jobs occupied after the warm-up. Null where no pool has a price."""
    spec = run.scenario.spec
    if all(pool.price is None for pool in spec.cluster):
        return pl.repeat(None, len(teams), dtype=pl.Float64, eager=True)
    prices = {host: float(pool.price or 0) for pool in spec.cluster for host in pool.host_names}
    first_host = pl.col("hosts").str.split("|").list.first()
    price = first_host.replace_strict(prices, return_dtype=pl.Float64)
    seconds = (pl.col("end") - pl.col("start").clip(spec.warmup)).clip(0)
    stays = run.stays().join(run.jobs.select("team", job="id"), on="job", maintain_order="left")
    spent = stays.group_by("team").agg(money=(price * pl.col("gpus") * seconds).sum() / HOUR)
    return teams.to_frame().join(spent, "team", "left", maintain_order="left")["money"].fill_null(0)
