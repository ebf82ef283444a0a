"""`sweep`: cost and raw measures as one setting of a scenario varies, or two."""

import itertools
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpuyard.errors import InputError
from gpuyard.eval import summaries
from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.methods import as_list
from gpuyard.eval.plan import Plan, Progress
from gpuyard.eval.provenance import versions
from gpuyard.eval.results import Interval, Sample
from gpuyard.eval.samples import Samples, made_fair
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
from gpuyard.metrics import Objective, ObjectiveLike, cost
from gpuyard.outputs import claimed
from gpuyard.policies import Policy, PolicyLike, load_policy
from gpuyard.policies.loader import is_ours
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.what_if.axes import POLICY, Axis
from gpuyard.what_if.judgement import Arm, Judge, policies_of
from gpuyard.what_if.recommendation import recommend
from gpuyard.what_if.results import Point, Sweep
from gpuyard.what_if.same_jobs import with_jobs_of
from gpuyard.what_if.today import choosing_seeds, real_today
from gpuyard.what_if.trust import guesses_what_resumes, warnings_for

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


class Setting(NamedTuple):
    values: Sequence[Any]
    scenario: Scenario
    policies: list[Policy]


def sweep(
    scenario: ScenarioLike,
    key: str,
    values: Sequence[Any],
    policies: PolicyLike | Sequence[PolicyLike] = (),
    *,
    second: tuple[str, Sequence[Any]] | None = None,
    today: ScenarioLike | None = None,
    objective: ObjectiveLike = "cost",
    measures: summaries.MeasuresLike = (),
    seeds: str | Sequence[int] = TEST_SEEDS,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Play each policy with `key`, as `--set` names it, at each of `values`, and judge each against
    `today`. That is by default the `today.yaml` of an imported log, or else the scenario as it is.
    A `second` key with its values makes a grid.

    A value is chosen on validation seeds, by the first of `measures` or else by the `objective`,
    and the figures are from `seeds`. Returns what `sweep.json` holds. With `out`, writes that, a
    CSV, and plots of the `measures`.
    """
    axes = [Axis(key, values), *([Axis(*second)] if second else [])]
    _check_axes(axes, as_list(policies))
    goal, (asked, own) = Objective.of(objective), summaries.named_measures(measures)
    base, seeds, shown = load_scenario(scenario), parse_seeds(seeds), asked or [*MEASURES]
    other = real_today(base) if today is None else load_scenario(today)
    given = [load_policy(policy) for policy in as_list(policies)]
    named = [load_policy(_name(v)) for axis in axes if axis.key == POLICY for v in axis.values]
    earlier = choosing_seeds(base, seeds)
    base, *real = made_fair([base, *filter(None, [other])], given + named, seeds, earlier)
    now = real[0] if real else base
    now_at = [None if real else axis.today(base) for axis in axes]
    settings = [Setting(now_at, now, policies_of(now, None))]
    settings += _settings(base, settings[0], axes, given, named)
    plan, is_seeded = Plan(own), any(each.scenario.is_seeded for each in settings)
    reported = _judges(plan, settings, seeds, goal, shown[0])
    choosing = _judges(plan, settings, earlier, goal, shown[0]) if is_seeded else reported
    inputs = inputs_of(*(each.scenario for each in settings), *given, *named)
    with claimed(out, "sweep", FILES, inputs) as write:
        with open_workers(threads, None) as workers:
            plan.play(workers, progress, summaries.measure_check(asked))
        samples = max(
            (j.b.trials[0].main.samples for j in reported), key=lambda s: s.scenario.is_seeded
        )
        points = [_point(s.values, j, shown) for s, j in zip(settings, reported, strict=True)]
        result = Sweep(
            **samples.described.fields(),
            **summaries.describe_inputs(base).fields(),
            versions=versions(),
            seeds=list(samples.seeds),
            objective=goal.described,
            measures=shown,
            scenario=base.name,
            today_is=now.name if real else None,
            key=key,
            second_key=second[0] if second else None,
            judged_on=shown[0],
            chosen_on=list(choosing[0].a.trials[0].main.samples.seeds),
            today=points[0],
            points=points[1:],
            recommended=recommend(choosing, reported),
            resuming_is_a_guess=any(guesses_what_resumes(each.scenario) for each in settings),
            warnings=warnings_for(reported[0].a.trials[0], []),
        )
        if out is not None:
            from gpuyard.what_if.pages import render_sweep  # Matplotlib is slow to import

            contents = (as_json(result.as_dict()), *render_sweep(result, now))
            write(dict(zip(FILES, contents, strict=True)))
    return result.as_dict()


def _check_axes(axes: list[Axis], policies: list[PolicyLike]) -> None:
    keys, count = [axis.key for axis in axes], math.prod(len(axis.values) for axis in axes)
    if not 0 < count <= MAX_VALUES:
        raise InputError(f"{' x '.join(keys)}: {count} values; give 1 to {MAX_VALUES}")
    if len({key.removeprefix("rules.") for key in keys}) < len(keys):
        raise InputError(f"{keys[0]}: it is swept twice; a grid takes two different keys")
    if POLICY in keys and policies:
        raise InputError("policy: it is both swept and given with --policy; use one of the two")


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"policy: {value!r} is not the name of a policy")
    return value


def _settings(
    base: Scenario, today: Setting, axes: list[Axis], given: list[Policy], named: list[Policy]
) -> list[Setting]:
    """What each point plays. One that changes nothing has today's own scenario and policies."""
    varied, settings = [], []
    own = today.policies if base is today.scenario else policies_of(base, None)
    for values in itertools.product(*(axis.values for axis in axes)):
        changes = {axis.key: value for axis, value in zip(axes, values, strict=True)}
        name = changes.pop(POLICY, None)
        scenario = with_jobs_of(today.scenario, load_scenario(base, changes))
        scenario = today.scenario if scenario.spec == today.scenario.spec else scenario
        varied.append((values, scenario, next((p for p in named if p.name == name), None)))
    choices: Sequence[Policy | None] = given
    for chosen in choices or [None]:
        for values, scenario, swept in varied:
            policy = chosen or swept
            is_own = not policy or (policy.name == base.spec.policy and is_ours(policy.name))
            settings.append(Setting(values, scenario, own if is_own or not policy else [policy]))
    return settings


def _judges(
    plan: Plan, settings: list[Setting], seeds: Sequence[int], objective: Objective, key: str
) -> list[Judge]:
    """Each of the settings against the first."""
    today, arms = settings[0], list[Arm]()
    for each, samples in zip(
        settings, Samples.alike([s.scenario for s in settings], seeds), strict=True
    ):
        is_today = arms and each.scenario is today.scenario and each.policies is today.policies
        arms.append(arms[0] if is_today else Arm.planned(plan, samples, each.policies, False))
    return [Judge(arms[0], arm, objective, key) for arm in arms]


def _point(values: Sequence[Any], judge: Judge, keys: list[str]) -> Point:
    assessed, overall, played = judge.main, judge.overall, judge.b.played
    pairs = zip(assessed.trained[0], assessed.reference, strict=True)
    costs = [cost([ours], [theirs], judge.objective.vector) for ours, theirs in pairs]

    def noise(key: str) -> Interval | None:
        """With too few samples for an interval, the range over the runs."""
        if key == "cost" and overall.has_interval:
            return overall.cost_interval
        if change := overall.differences.get(key):
            today = assessed.of_reference.measures[key] or 0
            return today + change[0], today + change[1]
        copies = [
            each.measures | {"cost": each.cost.value} for each in (assessed, *assessed.shaken)
        ]
        known = [x for each in (*copies, *assessed.per_seed) if (x := each.get(key)) is not None]
        return (min(known), max(known)) if known else None

    per_seed = [
        Sample(seed=run.seed, metrics=run.metrics | {"cost": own})
        for run, own in zip(played.per_seed, costs, strict=True)
    ]
    return Point(
        **overall.fields(),
        **played.fields(metrics=played.metrics | {"cost": overall.cost}, per_seed=per_seed),
        **dict(zip(("value", "second_value"), values, strict=False)),
        is_today=judge.a is judge.b,
        noise={key: noise(key) for key in ("cost", *keys)},
    )
