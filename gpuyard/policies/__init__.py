"""From a name, a file or a function to a policy that can play a run. Nothing here needs torch."""

from gpuyard.policies.batches import batched
from gpuyard.policies.loader import PolicyLike, load_policy, policy_names
from gpuyard.policies.policy import Policy

__all__ = ["Policy", "PolicyLike", "batched", "load_policy", "policy_names"]
