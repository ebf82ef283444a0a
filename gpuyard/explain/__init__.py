"""Why a job waited or was evicted, and where a policy departs from fair share."""

from gpuyard.explain.job import explain_job
from gpuyard.explain.policy import explain_policy

__all__ = ["explain_job", "explain_policy"]
