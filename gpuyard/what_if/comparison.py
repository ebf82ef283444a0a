"""`compare`: one workload under two sets of rules, in raw measures and for each team."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.provenance import versions
from gpuyard.eval.recorded import recorded_waits
from gpuyard.eval.samples import describe_samples
from gpuyard.files import as_json
from gpuyard.metrics import mean_measures
from gpuyard.outputs import claimed
from gpuyard.policies import PolicyLike
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.what_if.differences import differences, spelled
from gpuyard.what_if.judgement import Judge
from gpuyard.what_if.plan import Batch, Plan, Runs, side_of
from gpuyard.what_if.same_jobs import check_comparable, with_jobs_of
from gpuyard.what_if.trust import guesses_what_resumes, warnings_for

FORMAT = 1
FILES = ("compare.json", "report.html")
RESUMING = {"as given": None, "all": 1.0, "half": 0.5, "none": 0.0}
MOST_CHANGES = 5
SideLike = ScenarioLike | tuple[ScenarioLike, PolicyLike | None]


def compare(
    a: SideLike,
    b: SideLike,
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
    second = with_jobs_of(first, second)
    sides = side_of(first, given[0][1]), side_of(second, given[1][1])
    plan = Plan([first, second], parse_seeds(seeds))
    before, after = (plan.add_side(side, by_team=True) for side in sides)
    if before.demand != after.demand:
        check_comparable(first, second)
    resuming = {
        case: [_resuming(plan, runs.main, share) for runs in (before, after)]
        for case, share in RESUMING.items()
    }
    inputs = inputs_of(first, second, *(side.policy for side in sides))
    with claimed(out, "compare", FILES, inputs) as write:
        plan.play(threads, progress)
        result = _result(plan, first, second, before, after, resuming)
        if out is not None:
            from gpuyard.what_if.pages import render_comparison  # Matplotlib is slow to import

            contents = (as_json(result), render_comparison(result, [first, second]))
            write(dict(zip(FILES, contents, strict=True)))
    return result


def _result(
    plan: Plan,
    first: Scenario,
    second: Scenario,
    before: Runs,
    after: Runs,
    resuming: dict[str, list[Batch]],
) -> dict[str, Any]:
    result: dict[str, Any] = {"format": FORMAT, "versions": versions(), "seeds": plan.seeds}
    result |= describe_samples(second if second.is_seeded else first, plan.seeds)
    result |= {"a": _described(before.main, second), "b": _described(after.main, first)}
    judge = Judge(before, after)
    result |= judge.overall() | recorded_waits(first, plan.seeds)
    result["resuming"] = {
        case: judge.judge(one, two)
        | {"a": mean_measures(one.outcomes), "b": mean_measures(two.outcomes)}
        for case, (one, two) in resuming.items()
    }
    result["resuming_is_a_guess"] = guesses_what_resumes(second)
    harms = any(case["harm"] for case in result["resuming"].values())
    if result["verdict"] == "wins" and result["resuming_is_a_guess"] and harms:
        result["verdict"] = "depends"
    today = result["a"]["metrics"]
    result["warnings"] = warnings_for(first, [second], result.get("recorded"), today)
    return result


def _resuming(plan: Plan, main: Batch, share: float | None) -> Batch:
    """The runs in which this share of the jobs can resume: `main`, if that changes nothing."""
    scenario = main.scenario
    if share is None or not scenario.spec.stops_jobs:
        return main
    if share == 1 and not scenario.is_seeded and scenario.jobs(plan.seeds[0])["resumable"].all():
        return main
    return plan.add(scenario.with_workload(resumable_share=share), main.policy)


def _changes(scenario: Scenario, other: Scenario) -> list[str]:
    """Where both sides have one name, the settings that tell this one from the other."""
    if scenario.name != other.name:
        return []
    found = differences(scenario.document.data, other.document.data)
    changes = [f"{key}={spelled(value)[:40]}" for key, value, _ in found if value is not None]
    return changes[:MOST_CHANGES] + ["..."] * (len(changes) > MOST_CHANGES)


def _described(runs: Batch, other: Scenario) -> dict[str, Any]:
    spec = runs.scenario.spec
    teams = pl.concat(runs.teams).group_by("team", maintain_order=True).mean()
    return {
        "scenario": runs.scenario.name,
        "changes": _changes(runs.scenario, other),
        "policy": runs.policy.name,
        "estimates": spec.rules.estimates,
        "gpus": spec.gpus,
        "pools": [pool.name for pool in spec.cluster],
        "load_scale": spec.workload.load_scale,
        "metrics": mean_measures(runs.outcomes),
        "teams": teams.rows_by_key("team", named=True, unique=True),
        "per_seed": [{"seed": run.seed, "metrics": run.measures} for run in runs.outcomes],
    }
