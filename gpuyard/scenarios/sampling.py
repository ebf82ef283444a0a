"""Where a log has too few samples, the commands split it and resample it by themselves."""

from collections.abc import Iterable, Sequence
from typing import Any

from gpuyard.scenarios.durations import DAY
from gpuyard.scenarios.loading import load_scenario
from gpuyard.scenarios.scenario import Scenario
from gpuyard.scenarios.seeds import PARTS, part_of

MIN_SAMPLES = 5
# A smaller table is a case that someone wrote out, and not a sample of a workload.
LEAST_JOBS = 100
LEAST_DAYS_UNSPLIT = 14
TRAINING_LOAD_SCALE = (0.9, 1.25)


def needs_resampling(scenario: Scenario, *seed_sets: Sequence[int]) -> bool:
    """Whether that would turn too few samples, for one of the sets of seeds, into enough."""
    return _may_resample(
        scenario, {part_of(seed) for seeds in seed_sets for seed in seeds}
    ) and any(
        len(scenario.independent_seeds(seeds)) < MIN_SAMPLES <= len(seeds) for seeds in seed_sets
    )


def in_recorded_order(scenario: Scenario) -> Scenario:
    return load_scenario(scenario, {"workload.resample": False})


def split(scenario: Scenario) -> Scenario:
    """A log in its three parts, if it is not yet, and can be."""
    if scenario.spec.workload.windows is None and _is_a_sample(scenario):
        scenario = load_scenario(scenario, {"workload.windows": {}})
        if scenario.is_resampled and not all(map(scenario.lap, PARTS)):
            return in_recorded_order(scenario)
    return scenario


def for_training(scenario: Scenario) -> Scenario:
    """A log keeps two parts back, and its training part is resampled at varying loads."""
    scenario, changes = split(scenario), dict[str, Any]()
    if (windows := scenario.spec.workload.windows) is None:
        return scenario
    if _may_resample(scenario, ("train", "validation")):
        changes["workload.resample"] = True
    if (changes or scenario.is_resampled) and "training_load_scale" not in windows.model_fields_set:
        changes["workload.windows.training_load_scale"] = TRAINING_LOAD_SCALE
    return load_scenario(scenario, changes)


def _is_a_sample(scenario: Scenario) -> bool:
    """Times that a file sets on the clock of a whole log would lose their meaning."""
    spec = scenario.spec
    if scenario.is_generated or len(scenario.submit_times()) < LEAST_JOBS:
        return False
    pinned = spec.warmup or spec.horizon or spec.events or spec.budget_changes
    return spec.workload.parts is not None or not pinned


def _may_resample(scenario: Scenario, parts: Iterable[str]) -> bool:
    workload = scenario.spec.workload
    if workload.resample is not None or not _is_a_sample(scenario):
        return False
    if workload.windows is not None:
        return not workload.windows.jobs and all(map(scenario.lap, parts))
    lap = scenario.lap("test")
    return lap is not None and lap.length >= LEAST_DAYS_UNSPLIT * DAY
