"""What a scenario's samples are: seeds of a generator, windows of a log, or one whole log."""

from collections.abc import Sequence
from typing import Any

from gpuyard.scenarios import Scenario

SHAKES = 4


def shaken_copies(scenario: Scenario) -> list[Scenario]:
    """A log with its arrivals moved by seconds, several times. Generated jobs need none.

    No schedule should hang on a few seconds, so what these reruns change is luck.
    """
    return [] if scenario.is_generated else [scenario.shaken(k + 1) for k in range(SHAKES)]


def describe_samples(scenario: Scenario, seeds: Sequence[int]) -> dict[str, Any]:
    """The keys `sample_kind` and `window_dates` of a result."""
    dates = [
        {"seed": seed, "start": window.dates[0], "end": window.dates[1]}
        for seed in seeds
        if (window := scenario.window(seed)) is not None
    ]
    kind = "windows" if dates else "seeds" if scenario.is_seeded else "log"
    return {"sample_kind": kind, "window_dates": dates or None}
