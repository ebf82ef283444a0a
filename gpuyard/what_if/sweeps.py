"""`sweep`: raw measures as one value of a scenario varies."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.eval.comparison import as_list, inputs_of
from gpuyard.eval.simulation import play, policy_for, versions
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json, prepare, write_all
from gpuyard.metrics import mean_measures
from gpuyard.policies import PolicyLike
from gpuyard.scenarios import ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.scenarios.tables import to_csv
from gpuyard.what_if.same_jobs import distinct_seeds, with_jobs_of

FORMAT = 1
FILES = ("sweep.json", "sweep.csv", "sweep.svg", "report.html")
MEASURES = ("large_wait_p90", "wait_p90", "owed_delivered", "goodput", "preemptions", "occupancy")
MAX_VALUES = 100


def sweep(
    scenario: ScenarioLike,
    key: str,
    values: Sequence[Any],
    policies: PolicyLike | Sequence[PolicyLike] = (),
    *,
    measures: Sequence[str] = (),
    seeds: str | Sequence[int] = TEST_SEEDS,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Play each policy with `key`, as `--set` names it, at each of `values`. Returns what
    `sweep.json` holds. With `out`, writes that, a CSV, and a plot of `measures`."""
    if not 0 < len(values) <= MAX_VALUES:
        raise InputError(f"{key}: {len(values)} values; give 1 to {MAX_VALUES}")
    base = load_scenario(scenario)
    varied = [with_jobs_of(base, load_scenario(base, {key: value})) for value in values]
    players = [policy_for(base, policy) for policy in as_list(policies) or [None]]
    inputs, seeds = inputs_of(*varied, *players), parse_seeds(seeds)
    if out is not None:
        prepare(Path(out), FILES, inputs)
    points: list[dict[str, Any]] = []
    with open_workers(threads, None) as workers:
        for policy in players:
            for value, each in zip(values, varied, strict=True):
                tasks = [(each, policy, seed) for seed in distinct_seeds(seeds, each, policy)]
                runs = list(workers.map_policy(policy, play, tasks))
                means = mean_measures(runs)
                for name in (name for name in measures if name not in means):
                    raise InputError(
                        f"measure: there is none called {name!r}; {suggest(name, means)}"
                    )
                per_seed = [{"seed": run.seed, "metrics": run.measures} for run in runs]
                points.append(
                    {"policy": policy.name, "value": value, "metrics": means, "per_seed": per_seed}
                )
                if progress is not None:
                    progress(len(points) * len(seeds), len(players) * len(values) * len(seeds))
    result = {"format": FORMAT, "versions": versions(), "scenario": base.name, "key": key}
    result |= {"estimates": base.spec.rules.estimates, "measures": list(measures or MEASURES)}
    result["points"] = points
    if out is not None:
        from gpuyard.what_if.pages import render_sweep  # Matplotlib is slow to import

        rows = [{"policy": p["policy"], "value": str(p["value"])} | p["metrics"] for p in points]
        table = to_csv(pl.DataFrame(rows, infer_schema_length=None))
        contents = (as_json(result), table, *render_sweep(result, base))
        write_all(Path(out), dict(zip(FILES, contents, strict=True)), inputs)
    return result
