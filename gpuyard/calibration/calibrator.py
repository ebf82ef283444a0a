"""`calibrate`: check the imported folder, fit its log, and write the scenarios and the report."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from gpuyard.calibration.findings import still_assumed
from gpuyard.calibration.fitting import fit
from gpuyard.calibration.parts import cuts
from gpuyard.calibration.replay import Replay
from gpuyard.calibration.result import Result, limit_row
from gpuyard.errors import InputError
from gpuyard.eval.simulation import policy_for
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
from gpuyard.outputs import claimed
from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.calibration import HELD_OUT
from gpuyard.scenarios.capacity import CapacityPeriod

SCENARIOS = ("today.yaml", "scenario.yaml")
FILES = (*SCENARIOS, "calibration.json", "report.html")
HEADING = """\
# Written by `gpuyard calibrate`; report.html says how well it reproduces the log.
# `limits`, `capacity`, `rules.dispatch_delay` and today's `policy` may have been fitted.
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
    return calibrate_folder(Path(imported), out, held_out, threads, progress).as_data()


def calibrate_folder(
    imported: Path,
    out: str | os.PathLike[str],
    held_out: float,
    threads: int | None,
    progress: Callable[[float, str], None] | None,
) -> Result:
    tell = progress or (lambda fraction, note: None)
    today, proposed = _load(imported)
    jobs = Replay(today).scenario.jobs()
    parts = cuts(today.name, jobs, held_out)
    inputs, copies = (*today.inputs, *proposed.inputs), _job_files(today, proposed)
    with claimed(out, "calibrate", [*FILES, *copies], inputs) as write:
        with open_workers(threads, None) as workers:
            result, capacity = fit(today, jobs, parts, workers, tell)
        from gpuyard.calibration.report import render_calibration  # Matplotlib is slow to import

        documents = [_fitted(each, today, result, capacity) for each in (today, proposed)]
        documents[0]["calibration"]["guesses"] = [guess.policy for guess in result.guesses]
        documents[0]["policy"] = result.fitted.policy
        texts = [*map(_yaml, documents), as_json(result.as_data()), render_calibration(result)]
        write(copies | dict(zip(FILES, texts, strict=True)))
    tell(1, "done")
    return result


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


def _job_files(*scenarios: Scenario) -> dict[str, bytes]:
    files = {s.inputs[-1] for s in scenarios if isinstance(s.spec.workload.jobs, str)}
    if len({file.resolve() for file in files}) > 1:
        raise InputError(f"{scenarios[0].name} and {scenarios[1].name} must name one job table")
    return {file.name: file.read_bytes() for file in files}


def _fitted(
    scenario: Scenario, today: Scenario, result: Result, capacity: tuple[CapacityPeriod, ...]
) -> dict[str, Any]:
    """The scenario as its file has it, with what was fitted."""
    data = dict(scenario.document.data)
    if isinstance(scenario.spec.workload.jobs, str):
        data["workload"] = data["workload"] | {"jobs": scenario.inputs[-1].name}
    delay = scenario.spec.rules.dispatch_delay or result.fitted.dispatch_delay
    guessed = [limit.model_copy(update={"fitted": True}) for limit in result.fitted.limits]
    read = () if result.fitted.size_over_time == "given" else capacity
    policies = today.spec.policy, result.fitted.policy
    fitted = {
        "assumptions": list(still_assumed(scenario.spec.assumptions, *policies)),
        "rules": (data.get("rules") or {}) | {"dispatch_delay": delay},
        "limits": [limit_row(limit) for limit in (*scenario.spec.limits, *guessed)],
        "capacity": data.get("capacity") or [p.model_dump(exclude_none=True) for p in read],
    }
    mark = {"trusted": result.trusted, "warning": result.warning}
    first = {"format": data["format"], "calibration": mark}
    return first | data | {key: value for key, value in fitted.items() if value}


def _yaml(data: dict[str, Any]) -> str:
    options: Any = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return HEADING + "".join(
        yaml.safe_dump({key: value}, default_flow_style=style, **options)
        for key, value in data.items()
        for style in [None if key in ("cluster", "workload", "limits", "capacity") else False]
    )
