"""Four fixed experiments. They illustrate what others have reported, on our own workloads."""

from gpuyard.studies.runner import run_study

__all__ = ["run_study"]
