"""The features' names and meanings."""

from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES

__all__ = ["CANDIDATE_FEATURES", "CLUSTER_FEATURES"]
