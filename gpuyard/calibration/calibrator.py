"""`calibrate`: fit on a log's first part, judge once on the rest, and write the scenarios."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from gpuyard.calibration import findings
from gpuyard.calibration.misfit import by_size, misses, summary
from gpuyard.calibration.replay import Guess, Replay
from gpuyard.calibration.search import Search
from gpuyard.errors import InputError
from gpuyard.eval.simulation import policy_for, versions
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
from gpuyard.outputs import claimed
from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.calibration import HELD_OUT, LEAST_JOBS
from gpuyard.scenarios.limits import Limit

FORMAT = 1
SCENARIOS = ("today.yaml", "scenario.yaml")
FILES = (*SCENARIOS, "calibration.json", "report.html")
SEARCH_SHARE = 0.9  # of the progress bar
HEADING = """\
# Written by `gpuyard calibrate`; report.html says how well it reproduces the log.
# `limits`, `capacity`, `rules.dispatch_delay` and today's `policy` may have been fitted.
# The imported file lists the other assumptions.
"""


def calibrate(
    imported: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    held_out: float = HELD_OUT,
    threads: int | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> dict[str, Any]:
    """Fit what the log in the folder `imported` leaves out, and return what `calibration.json`
    holds. The last `held_out` of the jobs are kept from the fit, and decide `trusted`.

    Writes `today.yaml`, `scenario.yaml`, a copy of their jobs, `calibration.json` and
    `report.html` in `out`. `progress` is called with the fraction that is done, and a note.
    """
    tell = progress or (lambda fraction, note: None)
    today, proposed = _load(Path(imported))
    whole = Replay(today)
    jobs = whole.scenario.jobs()
    cut = _first_held_out(today, jobs, held_out)
    inputs, copies = (*today.inputs, *proposed.inputs), _job_files(today, proposed)
    with claimed(out, "calibrate", [*FILES, *copies], inputs) as write:
        result, texts, runs = _fit(today, proposed, whole, jobs, cut, threads, tell)
        write(copies | dict(zip(FILES, texts, strict=True)))
    tell(1, f"{runs} runs")
    return result


def _fit(
    today: Scenario,
    proposed: Scenario,
    whole: Replay,
    jobs: pl.DataFrame,
    cut: int,
    threads: int | None,
    tell: Callable[[float, str], None],
) -> tuple[dict[str, Any], Sequence[str], int]:
    """The result, the texts of the `FILES`, and the number of runs that it took."""
    with open_workers(threads, None) as workers:
        search = Search(
            Replay(today, cut), jobs, workers, lambda done, note: tell(SEARCH_SHARE * done, note)
        )
        search.run()
        tell(SEARCH_SHARE, "the held-out jobs")
        best = search.best
        checked = dict.fromkeys([best, replace(best, reading="constant")])
        played = list(workers.map(whole.waits, [(guess,) for guess in checked]))
    waits, unaided = (played[at].filter(pl.col("submit") >= cut) for at in (0, -1))
    if waits.is_empty():
        raise InputError(f"{today.name}: the cluster can run none of the held-out jobs")
    result = _result(search, whole, cut, waits, unaided)
    result["rejected"] = len(_compared(jobs)) - len(played[0])
    from gpuyard.calibration.report import render_calibration  # Matplotlib is slow to import

    capacity = [] if today.spec.capacity else whole.capacity(best)
    mark = {"trusted": result["trusted"], "warning": result["warning"]}
    guesses = {"guesses": [guess["policy"] for guess in result["guesses"]]}
    texts = (
        _yaml(_fitted(today, best, capacity, mark | guesses) | {"policy": best.policy}),
        _yaml(_fitted(proposed, best, capacity, mark)),
        as_json(result),
        render_calibration(result),
    )
    return result, texts, len(search.trials) + len(checked)


def _load(imported: Path) -> list[Scenario]:
    folder = imported.parent if imported.name in SCENARIOS else imported
    for name in SCENARIOS:
        if not os.path.isfile(folder / name):
            raise InputError(f"{folder}: no {name} is there; give the folder that `import` wrote")
    today, proposed = (load_scenario(folder / name) for name in SCENARIOS)
    if today.spec.calibration is not None:
        cause = "it has been calibrated already; start from the folder that `import` wrote"
        raise today.document.error(("calibration",), cause)
    if today.spec.workload.load_scale != 1:
        cause = "the log's waits were recorded at its own load; change this after calibrating"
        raise today.document.error(("workload", "load_scale"), cause)
    if today.is_generated or not today.workload["recorded_wait"].count():  # type: ignore[index]
        cause = "the log does not say when its jobs started, so there are no waits to reproduce"
        raise InputError(f"{today.name}: {cause}")
    policy_for(today, None)
    return [today, proposed]


def _compared(jobs: pl.DataFrame) -> pl.DataFrame:
    return jobs.filter(pl.col("min_runtime") > 0).drop_nulls("recorded_wait")


def _first_held_out(today: Scenario, jobs: pl.DataFrame, held_out: float) -> int:
    """The time from which jobs are held out."""
    if not 0 < held_out < 1:
        raise InputError(f"held-out: {held_out:g} is not a fraction between 0 and 1")
    submit = _compared(jobs)["submit"]
    cut = submit[int((len(submit) - 1) * (1 - held_out)) + 1] if len(submit) > 1 else 0
    before, after = (submit < cut).sum(), (submit >= cut).sum()
    if min(before, after) < LEAST_JOBS:
        raise InputError(
            f"{today.name}: too few funded jobs with a recorded wait: {before:,} to fit on and "
            f"{after:,} to check on, where each part needs {LEAST_JOBS}"
        )
    return cut


def _job_files(*scenarios: Scenario) -> dict[str, bytes]:
    files = {s.inputs[-1] for s in scenarios if isinstance(s.spec.workload.jobs, str)}
    if len({file.resolve() for file in files}) > 1:
        raise InputError(f"{scenarios[0].name} and {scenarios[1].name} must name one job table")
    return {file.name: file.read_bytes() for file in files}


def _result(
    search: Search, whole: Replay, cut: int, waits: pl.DataFrame, unaided: pl.DataFrame
) -> dict[str, Any]:
    best, spec = search.best, whole.scenario.spec
    sizes = {name: {"jobs": len(part)} | summary(part) for name, part in by_size(waits).items()}
    return {
        "format": FORMAT,
        "versions": versions(),
        "scenario": whole.scenario.name,
        "description": spec.description,
        "trusted": not misses(summary(waits)),
        "warning": findings.warning(waits),
        "unexplained": findings.unexplained(waits, whole.schedule, best.gpus),
        "fitted": {
            "policy": best.policy,
            "dispatch_delay": best.dispatch_delay,
            "cluster_gpus": spec.gpus,
            "usual_gpus": best.gpus,
            "size_over_time": "given" if spec.capacity else best.reading,
            "limits": _limit_rows(best.limits),
        },
        "first_part": search.trials[best].figures,
        "held_out": {"from": cut, "jobs": len(waits)}
        | summary(waits)
        | {"simulated_at_constant_size": summary(unaided)["simulated"], "by_size": sizes},
        "guesses": [
            {"policy": t.guess.policy, "misfit": t.misfit, "simulated": t.figures["simulated"]}
            for t in search.guesses()
        ],
        "steps": [
            {"step": name, "misfit": t.misfit, "simulated": t.figures["simulated"]}
            for name, t in search.steps
        ],
    }


def _limit_rows(limits: Sequence[Limit]) -> list[dict[str, Any]]:
    return [limit.model_dump(mode="json", exclude_defaults=True) for limit in limits]


def _fitted(
    scenario: Scenario, guess: Guess, capacity: list[dict[str, Any]], calibration: dict[str, Any]
) -> dict[str, Any]:
    """The scenario as its file has it, with what was fitted."""
    data = dict(scenario.document.data)
    if isinstance(scenario.spec.workload.jobs, str):
        data["workload"] = data["workload"] | {"jobs": scenario.inputs[-1].name}
    delay = scenario.spec.rules.dispatch_delay or guess.dispatch_delay
    guessed = [limit.model_copy(update={"fitted": True}) for limit in guess.limits]
    fitted = {
        "rules": (data.get("rules") or {}) | {"dispatch_delay": delay},
        "limits": _limit_rows([*scenario.spec.limits, *guessed]),
        "capacity": data.get("capacity") or capacity,
    }
    first = {"format": data["format"], "calibration": calibration}
    return first | data | {key: value for key, value in fitted.items() if value}


def _yaml(data: dict[str, Any]) -> str:
    options: Any = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return HEADING + "".join(
        yaml.safe_dump({key: value}, default_flow_style=style, **options)
        for key, value in data.items()
        for style in [None if key in ("cluster", "workload", "limits", "capacity") else False]
    )
