"""Three fixed experiments. They illustrate what others have reported, on our own workloads."""

from gpuyard.eval.studies.running import STUDIES, run_study

__all__ = ["STUDIES", "run_study"]
