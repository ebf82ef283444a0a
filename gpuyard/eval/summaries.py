"""What every kind of result says of its inputs and of its runs, beside the judgement."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.eval.plan import OwnMeasure, Runs, Trial
from gpuyard.eval.results import Figures, Inputs, Means
from gpuyard.metrics import Outcome, mean_measures
from gpuyard.metrics.measures import SIZES
from gpuyard.scenarios import Scenario
from gpuyard.sim.tables.records import CAUSES

MeasuresLike = Sequence[str | OwnMeasure] | Mapping[str, OwnMeasure]


def named_measures(
    given: MeasuresLike | str | OwnMeasure,
) -> tuple[list[str], dict[str, OwnMeasure]]:
    """The names of all, and the functions of those that are the user's own."""
    if isinstance(given, Mapping):
        return list(given), dict(given)
    listed = [given] if isinstance(given, str) or callable(given) else given
    names = [each if isinstance(each, str) else getattr(each, "__name__", "own") for each in listed]
    own = {name: each for name, each in zip(names, listed, strict=True) if callable(each)}
    if len(own) < sum(map(callable, listed)):
        raise InputError("measures: two functions have one name; give a dictionary of them")
    return list(dict.fromkeys(names)), own


def measure_check(names: Iterable[str]) -> Callable[[Outcome], None]:
    def check(outcome: Outcome) -> None:
        known = ["cost", *outcome.measures]
        for name in (name for name in names if name not in known):
            raise InputError(f"measure: there is none called {name!r}; {suggest(name, known)}")

    return check


def describe_inputs(scenario: Scenario) -> Inputs:
    spec = scenario.spec
    return Inputs(
        estimates=spec.rules.estimates,
        assumed=list(spec.assumed),
        counted_in=spec.counted_in,
        credit=scenario.credit,
    )


def means_of(trained: Sequence[Runs]) -> Means:
    played, by_cause = [each for runs in trained for each in runs.played], None
    if tables := [each.causes for each in played if each.causes is not None]:
        rows = zip(SIZES, np.mean(tables, axis=0).tolist(), strict=True)
        by_cause = {size: dict(zip(CAUSES, row, strict=True)) for size, row in rows if any(row)}
    return Means(metrics=mean_measures([each.outcome for each in played]), wait_by_cause=by_cause)


def team_means(trained: Sequence[Runs]) -> dict[str, Figures]:
    tables = [each.teams for runs in trained for each in runs.played if each.teams is not None]
    means = pl.concat(tables, how="vertical_relaxed").group_by("team", maintain_order=True).mean()
    return means.rows_by_key("team", named=True, unique=True)


def replayed(trial: Trial) -> Figures:
    """The measures on the jobs as they came."""
    return mean_measures((trial.recorded or trial.main).outcomes)


def recorded_waits(trial: Trial) -> dict[str, float] | None:
    """The waits that a log itself recorded, as the measures define them."""
    samples, rows = (trial.recorded or trial.main).samples, []
    scenario = samples.scenario
    for seed in () if scenario.is_generated else scenario.independent_seeds(samples.seeds):
        counted = (pl.col("min_runtime") > 0) & (pl.col("submit") >= scenario.spec.warmup)
        waits = scenario.jobs(seed).filter(counted)["recorded_wait"].drop_nulls().to_numpy()
        if len(waits):
            rows.append([waits.mean(), *np.percentile(waits, [50, 90])])
    keys = ("wait_mean", "wait_p50", "wait_p90")
    return dict(zip(keys, np.mean(rows, 0).tolist(), strict=True)) if rows else None
