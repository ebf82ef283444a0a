"""Schedule shared GPU clusters with reinforcement learning.

Importing this package registers `gpuyard/Cluster-v0`. The rest loads when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from gpuyard.errors import InputError

if TYPE_CHECKING:
    from gpuyard.calibration import calibrate
    from gpuyard.envs import Candidate, View
    from gpuyard.eval.simulation import simulate
    from gpuyard.evaluation import evaluate
    from gpuyard.explain import explain_job, explain_policy
    from gpuyard.export.config import export_config
    from gpuyard.export.onnx_model import export_onnx
    from gpuyard.policies import batched, load_policy
    from gpuyard.scenarios import load_scenario
    from gpuyard.serve.scheduler import Scheduler
    from gpuyard.serve.snapshots import decide, take_snapshot
    from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES
    from gpuyard.sim.observation.graph import GRAPH_FEATURES
    from gpuyard.traces.importer import import_log
    from gpuyard.training.runs import train
    from gpuyard.what_if import compare, sweep

__version__ = "0.2.0"
__all__ = [
    "CANDIDATE_FEATURES",
    "CLUSTER_FEATURES",
    "GRAPH_FEATURES",
    "Candidate",
    "InputError",
    "Scheduler",
    "View",
    "batched",
    "calibrate",
    "compare",
    "decide",
    "evaluate",
    "explain_job",
    "explain_policy",
    "export_config",
    "export_onnx",
    "import_log",
    "load_policy",
    "load_scenario",
    "simulate",
    "sweep",
    "take_snapshot",
    "train",
]
_HOMES = {
    "CANDIDATE_FEATURES": "sim.observation.features",
    "CLUSTER_FEATURES": "sim.observation.features",
    "GRAPH_FEATURES": "sim.observation.graph",
    "Candidate": "envs",
    "Scheduler": "serve.scheduler",
    "View": "envs",
    "batched": "policies",
    "calibrate": "calibration",
    "compare": "what_if",
    "decide": "serve.snapshots",
    "evaluate": "evaluation",
    "explain_job": "explain",
    "explain_policy": "explain",
    "export_config": "export.config",
    "export_onnx": "export.onnx_model",
    "import_log": "traces.importer",
    "load_policy": "policies",
    "load_scenario": "scenarios",
    "simulate": "eval.simulation",
    "sweep": "what_if",
    "take_snapshot": "serve.snapshots",
    "train": "training.runs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpuyard' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpuyard.{_HOMES[name]}"), name)


gymnasium.register(
    "gpuyard/Cluster-v0",
    entry_point="gpuyard.envs.cluster:ClusterEnv",
    vector_entry_point="gpuyard.envs.vector:ClusterVectorEnv",
)
