"""The hand-written policies. Each is a compiled function from the state to its next move."""

from gpuyard.baselines.options import BASELINES, settings_of
from gpuyard.baselines.runner import baseline_action, baseline_move, play_baseline

__all__ = ["BASELINES", "baseline_action", "baseline_move", "play_baseline", "settings_of"]
