"""The same jobs under other rules: two sets side by side, or one value swept."""

from gpuyard.eval.what_if.comparing import compare
from gpuyard.eval.what_if.sweeping import sweep

__all__ = ["compare", "sweep"]
