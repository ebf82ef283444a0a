"""The hand-written policies. Each is a compiled function from the state to its next move."""

from gpuyard.baselines.playing import BASELINES, baseline_action, baseline_move, play_baseline

__all__ = ["BASELINES", "baseline_action", "baseline_move", "play_baseline"]
