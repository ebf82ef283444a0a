"""`compare`: one workload under two sets of rules, in raw measures and for each team."""

import os
from collections.abc import Sequence
from typing import Any

from gpuyard.eval import summaries
from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.plan import Plan, Progress, Trial
from gpuyard.eval.provenance import versions
from gpuyard.eval.samples import Samples, made_fair
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
from gpuyard.metrics import Objective, ObjectiveLike
from gpuyard.outputs import claimed
from gpuyard.policies import PolicyLike
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.what_if.differences import differences, spelled
from gpuyard.what_if.judgement import Arm, Judge, policies_of
from gpuyard.what_if.results import Comparison, Resuming, Side
from gpuyard.what_if.same_jobs import check_comparable, with_jobs_of
from gpuyard.what_if.trust import guesses_what_resumes, warnings_for

FILES = ("compare.json", "report.html")
RESUMING = {"as given": None, "all": 1.0, "half": 0.5, "none": 0.0}
MOST_CHANGES = 5
SideLike = ScenarioLike | tuple[ScenarioLike, PolicyLike | None]


def compare(
    a: SideLike,
    b: SideLike,
    *,
    seeds: str | Sequence[int] = TEST_SEEDS,
    objective: ObjectiveLike = "cost",
    measures: summaries.MeasuresLike = (),
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """What changes from `a` to `b`, as `compare.json` holds it. Each is (scenario, policy), or a
    scenario with its own policy. `objective` and `measures` are as for `evaluate`. With `out`,
    writes `compare.json` and `report.html` there."""
    given = [side if isinstance(side, tuple) else (side, None) for side in (a, b)]
    loaded, seeds = [load_scenario(scenario) for scenario, _ in given], parse_seeds(seeds)
    policies = [policies_of(each, own) for each, (_, own) in zip(loaded, given, strict=True)]
    goal, (asked, own) = Objective.of(objective), summaries.named_measures(measures)
    first, second = made_fair(loaded, [each[0] for each in policies], seeds)
    plan, samples = Plan(own), Samples.alike([first, with_jobs_of(first, second)], seeds)
    arms = [
        Arm.planned(plan, *each, out is not None) for each in zip(samples, policies, strict=True)
    ]
    if arms[0].demand != arms[1].demand:
        check_comparable(first, second)
    resuming = {
        case: [_resuming(plan, arm.trials[0], share) for arm in arms]
        for case, share in RESUMING.items()
    }
    inputs = inputs_of(first, second, *(each[0] for each in policies))
    with claimed(out, "compare", FILES, inputs) as write:
        with open_workers(threads, None) as workers:
            plan.play(workers, progress, summaries.measure_check(asked))
        result = _result(Judge(arms[0], arms[1], goal), resuming, asked)
        if out is not None:
            from gpuyard.what_if.pages import render_comparison  # Matplotlib is slow to import

            contents = (as_json(result.as_dict()), render_comparison(result, [first, second]))
            write(dict(zip(FILES, contents, strict=True)))
    return result.as_dict()


def _result(judge: Judge, resuming: dict[str, list[Trial]], asked: list[str]) -> Comparison:
    a, b, overall = judge.a, judge.b, judge.overall
    cases = {}
    for case, trials in resuming.items():
        assessed = judge.assess(*trials)
        means = {"a": assessed.of_reference.measures, "b": assessed.measures}
        cases[case] = Resuming.model_validate(dict(assessed.judgement()) | means)
    is_a_guess = guesses_what_resumes(b.scenario)
    may_harm = is_a_guess and overall.verdict == "wins" and any(c.harm for c in cases.values())
    samples = (b if b.scenario.is_seeded else a).trials[0].main.samples
    return Comparison(
        **overall.fields(verdict="depends" if may_harm else overall.verdict),
        **samples.described.fields(),
        versions=versions(),
        seeds=list(samples.seeds),
        objective=judge.objective.described,
        measures=asked,
        a=_described(a, b.scenario),
        b=_described(b, a.scenario),
        resuming=cases,
        resuming_is_a_guess=is_a_guess,
        recorded=summaries.recorded_waits(a.trials[0]),
        replayed={"A": summaries.replayed(a.trials[0]), "B": summaries.replayed(b.trials[0])},
        warnings=warnings_for(a.trials[0], [b.scenario]),
    )


def _resuming(plan: Plan, trial: Trial, share: float | None) -> Trial:
    """The runs in which this share of the jobs can resume, unless that changes nothing."""
    scenario, seeds = trial.main.samples.scenario, trial.main.samples.seeds
    if share is None or not scenario.spec.stops_jobs:
        return Trial(trial.main)
    if share == 1 and not scenario.is_generated and scenario.jobs(seeds[0])["resumable"].all():
        return Trial(trial.main)
    changed = Samples(scenario.with_workload(resumable_share=share), seeds)
    return Trial(plan.add(changed, trial.main.policy))


def _described(arm: Arm, other: Scenario) -> Side:
    """Where both sides have one name, its `changes` tell this one from the other."""
    scenario, spec = arm.scenario, arm.scenario.spec
    found = differences(scenario.document.data, other.document.data)
    changes = [f"{key}={spelled(value)[:40]}" for key, value, _ in found if value is not None]
    changes = changes[:MOST_CHANGES] + ["..."] * (len(changes) > MOST_CHANGES)
    return Side(
        **arm.played.fields(),
        **summaries.describe_inputs(scenario).fields(),
        scenario=scenario.name,
        changes=changes * (scenario.name == other.name),
        pools=[pool.name for pool in spec.cluster],
        load_scale=spec.workload.load_scale,
    )
