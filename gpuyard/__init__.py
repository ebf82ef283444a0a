"""Schedule shared GPU clusters with reinforcement learning."""

__version__ = "0.1.0"
