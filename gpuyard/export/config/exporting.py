"""`export-config`: the files, and what the simulation says is lost on the way into them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.eval.assessment import assess
from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.plan import Plan, Trial
from gpuyard.eval.samples import Samples
from gpuyard.eval.simulation import policy_for, versions
from gpuyard.eval.workers import open_workers
from gpuyard.export.config import kueue, slurm
from gpuyard.export.config.translation import Gap, Translation, with_gap
from gpuyard.files import as_json
from gpuyard.metrics import Objective
from gpuyard.outputs import claimed
from gpuyard.policies import Policy, PolicyLike, load_policy
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.classification import classify
from gpuyard.scenarios.jobs import complete
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds

FORMAT, SUMMARY = 1, "export.json"
TARGETS = {"slurm": slurm.translate, "kueue": kueue.translate}


def export_config(
    scenario: ScenarioLike,
    to: str,
    out: str | os.PathLike[str],
    *,
    policy: PolicyLike | None = None,
    seeds: str | Sequence[int] = TEST_SEEDS,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Write in `out` the configuration of `slurm` or `kueue` that is nearest to a scenario under a
    policy, by default its own. Returns what `export.json` holds: the steps to install it, what it
    cannot express, and how it plays against the scenario as it was asked for."""
    if (to := to.lower()) not in TARGETS:
        raise InputError(f"to: no scheduler is called {to!r}; {suggest(to, TARGETS)}")
    loaded = load_scenario(scenario)
    asked = policy_for(loaded, policy)
    samples = loaded.independent_seeds(parse_seeds(seeds))
    translation = _translate(loaded, to, asked.name, _all_kinds_of_job(loaded, samples[0]))
    names = [*translation.files, SUMMARY]
    with claimed(out, "export-config", names, inputs_of(loaded, asked)) as write:
        simulated = [gap for gap in translation.gaps if gap.is_simulated]
        results = _play(loaded, asked, simulated, samples, threads, progress)
        calibration = loaded.spec.calibration
        summary = {
            "format": FORMAT,
            "versions": versions(),
            "scenario": loaded.name,
            "to": to,
            "seeds": samples,
            "files": list(translation.files),
            "steps": translation.steps,
            "names": translation.names,
            "asked": results[0],
            "exported": results[-1],
            "gaps": [
                {"text": gap.text} | each for gap, each in zip(simulated, results[1:], strict=True)
            ],
            "not_simulated": [gap.text for gap in translation.gaps if not gap.is_simulated],
            "caveat": calibration.caveat if calibration else None,
        }
        write(translation.files | {SUMMARY: as_json(summary)})
    return summary


def _translate(scenario: Scenario, to: str, policy: str, jobs: pl.DataFrame) -> Translation:
    """A fitted limit stands for something that is there already, such as a user's chains of jobs.
    So it stays in the simulation, and out of the files, where it would throttle real people."""
    fitted = tuple(limit for limit in scenario.spec.limits if limit.fitted)
    known = tuple(limit for limit in scenario.spec.limits if not limit.fitted)
    spec = scenario.spec.model_copy(update={"limits": known})
    made = TARGETS[to](replace(scenario, spec=spec), policy, jobs)
    for at, gap in enumerate(made.gaps):
        if "limits" in gap.spec:
            made.gaps[at] = replace(gap, spec={**gap.spec, "limits": gap.spec["limits"] + fitted})
    if fitted:
        made.steps.append(
            "Keep any limits that you have now. Those that `calibrate` fitted are guesses, so they "
            "are simulated but not exported."
        )
    return made


def _all_kinds_of_job(scenario: Scenario, seed: int) -> pl.DataFrame:
    """A window of a log may lack a priority or a kind that the rest of it has."""
    spec = scenario.spec
    if spec.workload.parts is None or not isinstance(scenario.workload, pl.DataFrame):
        return scenario.jobs(seed)
    return complete(classify(scenario.workload, spec.workload.classify), spec.rules)


def _play(
    scenario: Scenario,
    policy: Policy,
    gaps: list[Gap],
    seeds: list[int],
    threads: int | None,
    progress: Callable[[int, int], None] | None,
) -> list[dict[str, Any]]:
    """The scenario as asked, and then with one gap more at a time, each against the first."""
    stages = [(scenario, policy)]
    for gap in gaps:
        scenario = with_gap(scenario, gap)
        stages.append((scenario, policy := load_policy(gap.policy) if gap.policy else policy))
    plan = Plan()
    trials = [Trial(plan.add(Samples(own, seeds), policy)) for own, policy in stages]
    with open_workers(threads, None) as workers:
        plan.play(workers, progress)
    assessed = [assess([trial], trials[0], Objective()) for trial in trials]
    return [
        {"policy": policy.name, "metrics": own.measures}
        | (own.judgement().as_dict() if at else {"cost": 1.0})
        for at, ((_, policy), own) in enumerate(zip(stages, assessed, strict=True))
    ]
