"""What is simulated: a cluster, its budgets and rules, and the jobs that arrive."""

from gpuyard.scenarios.catalog import builtin_names, descriptions, tracks
from gpuyard.scenarios.changes import parse_changes
from gpuyard.scenarios.loading import ScenarioLike, load_scenario
from gpuyard.scenarios.scenario import Scenario
from gpuyard.scenarios.windows import Window

__all__ = [
    "Scenario",
    "ScenarioLike",
    "Window",
    "builtin_names",
    "descriptions",
    "load_scenario",
    "parse_changes",
    "tracks",
]
