"""What each team's GPU time is worth, at its pools' prices."""

import polars as pl

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.run import Run


def team_money(run: Run, teams: pl.Series) -> pl.Series:
    """For the time that their jobs occupied after the warm-up. Null where no pool has a price."""
    spec = run.scenario.spec
    if all(pool.price is None for pool in spec.cluster):
        return pl.repeat(None, len(teams), dtype=pl.Float64, eager=True)
    prices = {host: float(pool.price or 0) for pool in spec.cluster for host in pool.host_names}
    first_host = pl.col("hosts").str.split("|").list.first()
    price = first_host.replace_strict(prices, return_dtype=pl.Float64)
    seconds = (pl.col("end") - pl.col("start").clip(spec.warmup)).clip(0)
    stays = run.stays().join(run.jobs.select("team", job="id"), on="job")
    spent = stays.group_by("team").agg(money=(price * pl.col("gpus") * seconds).sum() / HOUR)
    return teams.to_frame().join(spent, "team", "left", maintain_order="left")["money"].fill_null(0)
