"""What is simulated: a cluster, its budgets and rules, and the jobs that arrive."""

from gpuyard.scenarios.changes import parse_changes
from gpuyard.scenarios.scenario import Scenario, ScenarioLike, builtin_names, load_scenario

__all__ = ["Scenario", "ScenarioLike", "builtin_names", "load_scenario", "parse_changes"]
