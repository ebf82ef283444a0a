"""`evaluate`: a comparison of policies, with its results file and its report."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from gpuyard.eval.comparison import Contest, inputs_of, load_scenarios
from gpuyard.eval.methods import REFERENCE, load_methods
from gpuyard.eval.plan import Plan, Progress
from gpuyard.eval.provenance import versions
from gpuyard.eval.results import Results
from gpuyard.eval.summaries import MeasuresLike, measure_check, named_measures
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
from gpuyard.metrics import Objective, ObjectiveLike
from gpuyard.outputs import claimed
from gpuyard.policies import PolicyLike
from gpuyard.reports.result_files import TABLE_FILES, result_files
from gpuyard.scenarios import ScenarioLike
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds

FILES = ("results.json", "report.html", *TABLE_FILES)


def evaluate(
    scenarios: ScenarioLike | Sequence[ScenarioLike],
    policies: PolicyLike | Sequence[PolicyLike] | Mapping[str, PolicyLike],
    *,
    seeds: str | Sequence[int] = TEST_SEEDS,
    objective: ObjectiveLike = "cost",
    measures: MeasuresLike = (),
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Compare policies, and return what `results.json` holds.

    A dictionary of `policies` gives them names. A folder that `train --seeds` wrote counts as one
    method. A result's `cost` is that of the `objective`. The verdict also speaks of the `measures`:
    keys of `metrics.json`, or functions of a run's outcomes. With `out`, writes `results.json`,
    `report.html`, `results.csv` and `results.tex` there. `progress` is told the runs that are done,
    and their total.
    """
    loaded, methods, seeds = load_scenarios(scenarios), load_methods(policies), parse_seeds(seeds)
    goal, (asked, own) = Objective.of(objective), named_measures(measures)
    inputs = inputs_of(*loaded, *(policy for policies in methods.values() for policy in policies))
    with claimed(out, "eval", FILES, inputs) as write:
        plan = Plan(own)
        contests = [Contest(plan, each, methods, seeds, out is not None) for each in loaded]
        with open_workers(threads, ray) as workers:
            plan.play(workers, progress, measure_check(asked))
        entries = [contest.entries(goal) for contest in contests]
        results = Results(
            versions=versions(),
            seeds=list(seeds),
            objective=goal.described,
            measures=asked,
            results=[each[name] for each in entries for name in methods],
            reference=[each[REFERENCE] for each in entries],
        )
        if out is not None:
            from gpuyard.reports.eval_page import render_report  # Matplotlib is slow to import

            files = {"results.json": as_json(results.as_dict())} | result_files(results)
            write(files | {"report.html": render_report(results, contests)})
    return results.as_dict()
