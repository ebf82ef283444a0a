"""The hand-written policies. Each file here declares one, as `BASELINE`, and is found by itself."""

from gpuyard.baselines.core.registry import BASELINES, parse_baseline, settings_of
from gpuyard.baselines.core.runner import baseline_action, baseline_move, play_baseline

__all__ = [
    "BASELINES",
    "baseline_action",
    "baseline_move",
    "parse_baseline",
    "play_baseline",
    "settings_of",
]
