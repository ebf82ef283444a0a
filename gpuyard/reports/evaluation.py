"""`evaluate`: a comparison of policies, with its results file and its report."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpuyard.eval.comparison import compare_policies, inputs_of, load_scenarios
from gpuyard.eval.methods import load_methods
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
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
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Compare policies, and return what `results.json` holds.

    A dictionary of `policies` gives them names. A folder that `train --seeds` wrote counts as one
    method. With `out`, writes `results.json`, `report.html`, `results.csv` and `results.tex` there.
    `progress` is told the runs that are done, and their total.
    """
    loaded, methods, seeds = load_scenarios(scenarios), load_methods(policies), parse_seeds(seeds)
    inputs = inputs_of(*loaded, *(policy for policies in methods.values() for policy in policies))
    with claimed(out, "eval", FILES, inputs) as write:
        with open_workers(threads, ray) as workers:
            results, details = compare_policies(
                loaded, methods, seeds, workers, in_detail=out is not None, progress=progress
            )
        if out is not None:
            from gpuyard.reports.eval_page import render_report  # Matplotlib is slow to import

            page = render_report(results, loaded, details)
            write({"results.json": as_json(results), "report.html": page} | result_files(results))
    return results
