"""A scenario's budgets, rules and policy as the configuration of Slurm or of Kueue."""

from gpuyard.export.config.exporting import export_config

__all__ = ["export_config"]
