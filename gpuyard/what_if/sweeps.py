"""`sweep`: cost and raw measures as one setting of a scenario varies, or two."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuyard.errors import InputError, suggest
from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.methods import as_list
from gpuyard.eval.provenance import versions
from gpuyard.eval.recorded import recorded_waits
from gpuyard.eval.samples import describe_samples
from gpuyard.eval.statistics import MIN_SAMPLES
from gpuyard.files import as_json
from gpuyard.metrics import Outcome, cost, mean_measures
from gpuyard.outputs import claimed
from gpuyard.policies import PolicyLike, load_policy
from gpuyard.policies.loader import is_ours
from gpuyard.policies.policy import Policy
from gpuyard.scenarios import ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.what_if.axes import POLICY, Axis
from gpuyard.what_if.judgement import Judge
from gpuyard.what_if.plan import Plan, Side, side_of
from gpuyard.what_if.recommendation import Candidate, recommend
from gpuyard.what_if.same_jobs import with_jobs_of
from gpuyard.what_if.trust import guesses_what_resumes, warnings_for

FORMAT = 1
FILES = ("sweep.json", "sweep.csv", "sweep.svg", "report.html")
MEASURES = (
    "cost",
    "wait_p90",
    "large_wait_p90",
    "owed_delivered",
    "goodput",
    "preemptions",
    "occupancy",
)
MAX_VALUES = 100
VALUE_KEYS = ("value", "second_value")


def sweep(
    scenario: ScenarioLike,
    key: str,
    values: Sequence[Any],
    policies: PolicyLike | Sequence[PolicyLike] = (),
    *,
    second: tuple[str, Sequence[Any]] | None = None,
    measures: Sequence[str] = (),
    seeds: str | Sequence[int] = TEST_SEEDS,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Play each policy with `key`, as `--set` names it, at each of `values`, and judge each against
    the scenario as it is. A `second` key with its values makes a grid.

    Returns what `sweep.json` holds. With `out`, writes that, a CSV, and plots of `measures`.
    """
    axes = [Axis(key, values), *([Axis(*second)] if second else [])]
    _check_axes(axes, as_list(policies))
    today = side_of(base := load_scenario(scenario), None)
    settings = _settings(today, axes, as_list(policies))
    scenarios = [side.scenario for _, side in settings]
    inputs = inputs_of(*scenarios, *(side.policy for _, side in settings))
    plan = Plan([base, *scenarios], parse_seeds(seeds))
    reference = plan.add_side(today)
    played = [reference if side is today else plan.add_side(side) for _, side in settings]
    with claimed(out, "sweep", FILES, inputs) as write:
        plan.play(threads, progress, lambda outcome: _check_measures(measures, outcome))

        keys = list(dict.fromkeys(measures or MEASURES))
        judges = [Judge(reference, runs) for runs in played]
        points = [Candidate(at, judge, judge.overall()) for at, judge in enumerate(judges)]
        as_it_is = Candidate(None, judge := Judge(reference, reference), judge.overall())
        result: dict[str, Any] = {"format": FORMAT, "versions": versions(), "scenario": base.name}
        result |= {"key": key, "second_key": second[0] if second else None, "seeds": plan.seeds}
        result |= describe_samples(max([base, *scenarios], key=lambda s: s.is_seeded), plan.seeds)
        result |= {"estimates": base.spec.rules.estimates, "measures": keys}
        result["today"] = _point([axis.today(base) for axis in axes], as_it_is, keys)
        result["points"] = [
            _point(own, p, keys) for (own, _), p in zip(settings, points, strict=True)
        ]
        result["recommended"] = recommend(points, as_it_is)
        result["resuming_is_a_guess"] = any(map(guesses_what_resumes, scenarios))
        recorded = recorded_waits(base, plan.seeds).get("recorded")
        result["warnings"] = warnings_for(base, [], recorded, result["today"]["metrics"])
        if out is not None:
            from gpuyard.what_if.pages import render_sweep  # Matplotlib is slow to import

            contents = (as_json(result), *render_sweep(result, base))
            write(dict(zip(FILES, contents, strict=True)))
    return result


def _check_axes(axes: list[Axis], policies: list[PolicyLike]) -> None:
    keys, count = [axis.key for axis in axes], math.prod(len(axis.values) for axis in axes)
    if not 0 < count <= MAX_VALUES:
        raise InputError(f"{' x '.join(keys)}: {count} values; give 1 to {MAX_VALUES}")
    if len({key.removeprefix("rules.") for key in keys}) < len(keys):
        raise InputError(f"{keys[0]}: it is swept twice; a grid takes two different keys")
    if POLICY in keys and policies:
        raise InputError("policy: it is both swept and given with --policy; use one of the two")


def _check_measures(measures: Sequence[str], outcome: Outcome) -> None:
    known = ["cost", *outcome.measures]
    for name in (name for name in measures if name not in known):
        raise InputError(f"measure: there is none called {name!r}; {suggest(name, known)}")


def _settings(
    today: Side, axes: list[Axis], policies: list[PolicyLike]
) -> list[tuple[Sequence[Any], Side]]:
    """Each point's values and what it plays. A point that changes nothing is `today` itself."""
    base, varied = today.scenario, []
    for values in itertools.product(*(axis.values for axis in axes)):
        changes = {axis.key: value for axis, value in zip(axes, values, strict=True)}
        named = changes.pop(POLICY, None)
        if POLICY in (axis.key for axis in axes) and not isinstance(named, str):
            raise InputError(f"policy: {named!r} is not the name of a policy")
        varied.append((values, with_jobs_of(base, load_scenario(base, changes)), named))
    settings: list[tuple[Sequence[Any], Side]] = []
    loaded: list[Policy | None] = [load_policy(policy) for policy in policies]
    for given in loaded or [None]:
        for values, scenario, named in varied:
            policy = given or (named and load_policy(named))
            is_own = not policy or (policy.name == base.spec.policy and is_ours(policy.name))
            side = today._replace(scenario=scenario) if is_own else Side(scenario, policy)
            settings.append((values, today if is_own and scenario.spec == base.spec else side))
    return settings


def _point(values: Sequence[Any], candidate: Candidate, keys: list[str]) -> dict[str, Any]:
    judge, judged, runs = candidate.judge, candidate.judged, candidate.judge.b.main
    pairs = zip(judge.counted(runs, judge.a.main), judge.a.main.outcomes, strict=True)
    per_seed = [
        {"seed": run.seed, "metrics": run.measures | {"cost": cost([ours], [theirs])}}
        for run, (ours, theirs) in zip(runs.outcomes, pairs, strict=True)
    ]
    metrics = mean_measures(runs.outcomes) | {"cost": judged["cost"]}
    shaken = [
        mean_measures(copy.outcomes) | {"cost": shaken_cost}
        for copy, shaken_cost in zip(judge.b.shaken, judge.shaken_costs, strict=True)
    ]
    samples = [run["metrics"] for run in per_seed]
    noise = {key: _spread(key, samples, shaken) for key in ["cost", *keys]}
    if len(samples) >= MIN_SAMPLES:
        noise["cost"] = judged["cost_interval"]
    return {
        "policy": runs.policy.name,
        **dict(zip(VALUE_KEYS, values, strict=False)),
        "is_today": candidate.is_today,
        "gpus": candidate.gpus,
        **judged,
        "metrics": metrics,
        "noise": noise,
        "per_seed": per_seed,
    }


def _spread(key: str, samples: list[Any], shaken: list[Any]) -> list[float] | None:
    """The middle 80% of the seeds, or for one log the range when its arrivals are shaken."""
    runs, percents = (samples, [10, 90]) if len(samples) > 1 else (samples + shaken, [0, 100])
    values = [run[key] for run in runs if run.get(key) is not None]
    return np.percentile(values, percents).tolist() if values else None
