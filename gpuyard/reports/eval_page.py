"""`eval`'s report.html."""

from collections.abc import Sequence
from typing import Any

from gpuyard.eval.comparison import Contest
from gpuyard.eval.details import Detail
from gpuyard.eval.results import Results
from gpuyard.reports import charts
from gpuyard.reports.eval_verdict import verdict_on
from gpuyard.reports.page import render
from gpuyard.reports.results import ScenarioResults, by_scenario, overview
from gpuyard.reports.timeline import Timeline, fit_timelines
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import moment

PAGE_BYTES = 9_900_000  # small enough to send by mail


def render_report(results: Results, contests: Sequence[Contest]) -> str:
    parts, scenarios = by_scenario(results), [each.samples.scenario for each in contests]
    details = [contest.details for contest in contests]
    sections = [_section(*each) for each in zip(parts, scenarios, details, strict=True)]
    values = {"results": results, "sections": sections, "overview": overview(parts)}
    timelines: list[dict[str, Timeline]] = [{} for _ in parts]
    room = PAGE_BYTES - len(render("report.html", timelines=timelines, **values).encode())
    # Each scenario's best policy gets room first, then each one's second best, and so on.
    order = sorted(
        (rank, at, policy)
        for at, part in enumerate(parts)
        for rank, policy in enumerate(part.best_first)
    )
    runs = [(scenarios[at], details[at][policy]) for _, at, policy in order]
    for (_, at, policy), timeline in zip(order, fit_timelines(runs, room), strict=True):
        timelines[at][policy] = timeline
    return render("report.html", timelines=timelines, **values)


def _section(
    part: ScenarioResults, scenario: Scenario, details: dict[str, Detail]
) -> dict[str, Any]:
    seed = details[part.policies[0]].seed
    warmup = scenario.for_seed(seed).spec.warmup
    return {
        "scenario": scenario,
        "part": part,
        "seed": seed,
        "warmup": moment(warmup) if warmup else None,
        "verdict": verdict_on(part),
        "cost": charts.cost_chart(part),
        "owed": charts.owed_chart(part),
        # In the order of the other charts, so that a policy keeps its colour.
        "usage": charts.usage_chart(scenario, {name: details[name] for name in part.policies}),
        "waits": charts.waits_chart(part),
        "gpu_time": charts.gpu_time_chart(part),
    }
