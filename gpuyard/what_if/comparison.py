"""`compare`: the same jobs under two sets of rules, in raw measures and for each team."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.recorded import recorded_waits
from gpuyard.eval.simulation import policy_for, versions
from gpuyard.eval.statistics import interval, resampled_costs
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json, prepare, write_all
from gpuyard.metrics import Outcome, cost, failed_gates, mean_measures, outcome_of
from gpuyard.metrics.teams import team_measures
from gpuyard.policies import Policy, PolicyLike
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.sim.run import Run
from gpuyard.what_if.same_jobs import check_same_jobs, distinct_seeds, with_jobs_of

FORMAT = 1
FILES = ("compare.json", "report.html")
RESUMING = {"as given": None, "all": 1.0, "half": 0.5, "none": 0.0}
Side = ScenarioLike | tuple[ScenarioLike, PolicyLike | None]


def compare(
    a: Side,
    b: Side,
    *,
    seeds: str | Sequence[int] = TEST_SEEDS,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """What changes from `a` to `b`, as `compare.json` holds it. Each is (scenario, policy), or a
    scenario with its own policy. With `out`, writes `compare.json` and `report.html` there."""
    given = [side if isinstance(side, tuple) else (side, None) for side in (a, b)]
    first, second = (load_scenario(scenario) for scenario, _ in given)
    scenarios = first, with_jobs_of(first, second)
    policies = [policy_for(s, policy) for s, (_, policy) in zip(scenarios, given, strict=True)]
    seeds = distinct_seeds(parse_seeds(seeds), first, *policies)
    check_same_jobs(*scenarios, seeds[0])
    inputs = inputs_of(*scenarios, *policies)
    if out is not None:
        prepare(Path(out), FILES, inputs)
    played: dict[str, list[list[tuple[Outcome, pl.DataFrame]]]] = {case: [] for case in RESUMING}
    done = 0
    with open_workers(threads, None) as workers:
        for scenario, policy in zip(scenarios, policies, strict=True):
            for case, share in RESUMING.items():
                if share is not None and _changes_nothing(scenario, share, seeds[0]):
                    played[case].append(played["as given"][-1])
                else:
                    varied = (
                        scenario if share is None else scenario.with_workload(resumable_share=share)
                    )
                    tasks = [(varied, policy, seed) for seed in seeds]
                    played[case].append(list(workers.map_policy(policy, _play, tasks)))
                done += len(seeds)
                if progress is not None:
                    progress(done, 2 * len(RESUMING) * len(seeds))
    result = {"format": FORMAT, "versions": versions(), "seeds": list(seeds)}
    for key, scenario, policy, runs in zip(
        "ab", scenarios, policies, played["as given"], strict=True
    ):
        result[key] = _side(scenario, policy, runs)
    tick = first.spec.rules.tick
    result["resuming"] = {case: _verdict(one, two, tick) for case, (one, two) in played.items()}
    result |= recorded_waits(first, seeds)
    if out is not None:
        from gpuyard.what_if.pages import render_comparison  # Matplotlib is slow to import

        contents = (as_json(result), render_comparison(result, scenarios))
        write_all(Path(out), dict(zip(FILES, contents, strict=True)), inputs)
    return result


def _changes_nothing(scenario: Scenario, share: float, seed: int) -> bool:
    resumable = scenario.jobs(seed)["resumable"]
    return not scenario.spec.stops_jobs or (
        share == 1 and not scenario.is_seeded and resumable.all()
    )


def _play(scenario: Scenario, policy: Policy, seed: int) -> tuple[Outcome, pl.DataFrame]:
    run = Run.start(scenario, seed)
    policy.play(run)
    return outcome_of(run), team_measures(run)


def _side(scenario: Scenario, policy: Policy, runs: list[tuple[Outcome, pl.DataFrame]]) -> Any:
    outcomes, tables = zip(*runs, strict=True)
    teams = pl.concat(tables).group_by("team", maintain_order=True).mean()
    return {
        "scenario": scenario.name,
        "policy": policy.name,
        "estimates": scenario.spec.rules.estimates,
        "metrics": mean_measures(outcomes),
        "teams": teams.rows_by_key("team", named=True, unique=True),
        "per_seed": [{"seed": run.seed, "metrics": run.measures} for run in outcomes],
    }


def _verdict(a: list[Any], b: list[Any], tick: int) -> dict[str, Any]:
    """B's cost and gates, with A in the place of fair share."""
    before, after = ([outcome for outcome, _ in runs] for runs in (a, b))
    means = mean_measures(before), mean_measures(after)
    failed = failed_gates(means[1], means[0], tick)
    # A job that is stopped for good frees its GPUs, which the cost alone would count as a gain.
    killed = [each["stopped_for_good"] or 0 for each in means]
    return {
        "cost": cost(after, before),
        "cost_interval": interval(resampled_costs(after, before)),
        "failed_gates": failed,
        "jobs_lost": float(killed[1] - killed[0]),
        "a": means[0],
        "b": means[1],
    }
