"""The same jobs under other rules: two sets side by side, or one value swept."""

from gpuyard.what_if.comparison import compare
from gpuyard.what_if.sweeps import sweep

__all__ = ["compare", "sweep"]
