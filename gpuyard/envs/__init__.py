"""The Gymnasium environment, its native vector form, and the view behind custom parts."""

from gpuyard.envs.cluster import ClusterEnv
from gpuyard.envs.named_moves import Candidate
from gpuyard.envs.vector import ClusterVectorEnv
from gpuyard.envs.view import View

__all__ = ["Candidate", "ClusterEnv", "ClusterVectorEnv", "View"]
