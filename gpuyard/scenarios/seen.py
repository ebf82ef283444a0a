"""What trained or chose a policy, as its header records it, and whether a run plays any of that.

Jobs are known by hashes of their own rows, so a log is recognised under another name, with other
rules, and as a part of a longer import.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios.scenario import Scenario
from gpuyard.scenarios.seeds import TRAINING_SEEDS, part_of

MARKS = 100  # jobs of each log, evenly spread, so an overlap of 1% is found


def marks_of(scenario: Scenario) -> list[str]:
    """What `train` records of a scenario: its generator, or jobs from all but its test part."""
    if scenario.is_generated:
        return [_generator_mark(scenario)]
    submit, windows = scenario.submit_times(), scenario.spec.workload.windows
    count = len(submit)
    if windows is not None:
        count = int(np.searchsorted(submit, windows.period("validation", submit)[1]))
    return _job_marks(scenario, np.unique(np.linspace(0, max(0, count - 1), MARKS).astype(int)))


def has_seen(training: Mapping[str, Any], scenario: Scenario, seeds: Sequence[int]) -> bool:
    """Whether these seeds measure jobs that may have trained or chosen this policy."""
    marks, names = (_texts(training.get(key)) for key in ("seen", "scenarios"))
    parts = {part_of(seed) for seed in seeds}
    if scenario.is_generated:
        is_known = _generator_mark(scenario) in marks if marks else scenario.name in names
        return is_known and ("validation" in parts or min(seeds) < TRAINING_SEEDS)
    if not marks:  # a header from before they were recorded has only the names
        is_split = scenario.spec.workload.windows is not None
        return scenario.name in names and not (is_split and parts == {"test"})
    measured = np.full(len(scenario.submit_times()), scenario.spec.workload.parts is None)
    for window in filter(None, map(scenario.window, seeds)):
        measured[window.rows.start : window.rows.stop] = True
    return not marks.isdisjoint(_job_marks(scenario, np.flatnonzero(measured)))


def _texts(stored: Any) -> set[str]:
    return set(map(str, stored)) if isinstance(stored, list) else set()


def _generator_mark(scenario: Scenario) -> str:
    spec = scenario.spec
    assert spec.workload.generate is not None
    return _hashes(
        [f"{spec.gpus} {spec.workload.generate.model_dump_json(exclude_defaults=True)}"]
    )[0]


def _job_marks(scenario: Scenario, rows: np.ndarray) -> list[str]:
    """An id and a duration may be another log's too, but hardly along with the same gap."""
    assert isinstance(scenario.workload, pl.DataFrame)
    gap = pl.col("submit").diff().fill_null(0)
    row = pl.format("{} {} {} {}", "id", "duration", pl.col("gpus").cast(float), gap)
    return _hashes(scenario.workload.select(row).to_series().gather(rows))


def _hashes(texts: Iterable[str]) -> list[str]:
    return [hashlib.blake2b(text.encode(), digest_size=6).hexdigest() for text in texts]
