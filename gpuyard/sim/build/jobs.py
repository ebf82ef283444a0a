"""The job table as the engine's rows."""

import numpy as np
import polars as pl

from gpuyard.scenarios.dependencies import links
from gpuyard.scenarios.spec import Spec
from gpuyard.sim.tables.records import NEVER, NONE, SHORT, new_table

RARER = ("gpu_memory_used_gb", "busy", "after", "begin", "time_limit", "until", "service")


def job_rows(spec: Spec, table: pl.DataFrame, needs: np.ndarray) -> np.ndarray:
    rules, unit = spec.rules, spec.unit
    asked = table["min_runtime"].to_numpy()
    protection = np.maximum(np.minimum(asked, rules.max_min_runtime), rules.least_protection)
    copied = ("group", "team", "priority", "job_class", "submit", "resumable")
    gpus = np.ceil(table["gpus"].to_numpy()) * unit
    if unit > 1:  # a slice asks for the least that it could occupy
        least = np.where(needs["hosts"] > 0, needs["gpus"], unit).reshape(-1, len(spec.cluster))
        gpus = np.where(table["gpus"] < 1, least.min(axis=1)[table["group"]], gpus)
    return new_table(
        "jobs",
        len(table),
        **{name: table[name].to_numpy() for name in copied},
        **dict.fromkeys(("hold_pool", "held_at", "first_start", "ended_at", "host"), NONE),
        gpus=gpus,
        exact_gpus=table["gpus"].to_numpy(),
        protection=np.where(asked > 0, protection, 0),
        pinned=~_filled(table["preemptible"], True) & (asked > 0),
        stateless=table["service"].is_not_null().to_numpy(),
        estimate=_filled(table["duration" if rules.estimates == "exact" else "estimate"], 0),
        patience=_filled(table["patience"], NEVER),
        work=table["duration"].to_numpy(),
    )


def prediction_tables(table: pl.DataFrame, jobs: np.ndarray) -> dict[str, np.ndarray]:
    """A history for each user, or else team, and size. They are numbered as they first appear, so
    more jobs at the end of a table change no number."""
    owners = jobs["team"].astype(np.int64)
    if table["user"].count():
        users = _filled(table["user"].rank("dense"), 0).astype(np.int64)
        owners = np.where(users > 0, -users, owners)
    keys = owners * 2**32 + np.round(jobs["exact_gpus"] * 1000).astype(np.int64)
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    history = first.argsort().argsort()[numbers]
    return {
        "predictions": new_table(
            "predictions", len(jobs), history=history, stated=jobs["estimate"]
        ),
        "histories": new_table("histories", len(first)),
    }


def _filled(column: pl.Series, default: int) -> np.ndarray:
    if not column.count():  # a query costs more than a small run
        return np.full(len(column), default)
    return (column.fill_null(default) if column.has_nulls() else column).to_numpy()


def term_tables(spec: Spec, table: pl.DataFrame) -> dict[str, np.ndarray]:
    """`terms` and `links`, which are empty where no job needs them."""
    kind = pl.col("kind")
    if not (
        any(table[name].count() for name in RARER)
        or any(pool.time_slices for pool in spec.cluster)
        or not {"interactive", "inference"}.isdisjoint(table["kind"].unique())
    ):
        return {"terms": new_table("terms", 0), "links": new_table("links", 0)}
    # A dependency on a job outside this window of a log counts as met.
    found = links(table).drop_nulls("after").sort("after", "job")
    dependants, named = (found[name].to_numpy().astype(SHORT) for name in ("job", "after"))
    services = {service.name: number for number, service in enumerate(spec.services)}
    at_once = pl.all_horizontal(pl.col("after", "begin", "until").is_null())
    columns = table.select(
        pl.col("until", "time_limit").fill_null(NEVER),
        pl.col("begin").fill_null(0),
        interactive=kind == "interactive",
        inference=kind == "inference",
        cpu_only=(kind == "interactive") & pl.col("busy").eq_missing(0) & at_once,
        service=pl.col("service").replace_strict(services, default=NONE, return_dtype=pl.Int32),
        # How busy a replica is follows from its service's demand.
        busy=pl.col("busy").fill_null(1) * pl.col("service").is_null(),
        memory_used=pl.col("gpu_memory_used_gb").fill_null(0),
    )
    numbers = np.arange(len(table))
    terms = new_table(
        "terms",
        len(table),
        **{column.name: column.to_numpy() for column in columns},
        unmet=np.bincount(dependants, minlength=len(table)),
        first_link=np.searchsorted(named, numbers, "left"),
        end_link=np.searchsorted(named, numbers, "right"),
    )
    return {"terms": terms, "links": dependants}
