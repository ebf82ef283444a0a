"""Which jobs may be evicted at all: those that opted in, and those that the operator adds."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuyard.serve.cluster import Job


class Evict(StrEnum):
    OPTED_IN = "opted-in"
    RESUMABLE = "resumable"  # also those that would come back, and do not say otherwise
    ALL = "all"


def objection(job: "Job", evict: Evict) -> str:
    """Why a job may not be evicted, or nothing."""
    if job.spared or job.opted_in or evict == Evict.ALL:
        return job.spared
    if not job.terms.get("resumable", True):
        return "it is not resumable"
    return "" if evict == Evict.RESUMABLE else "it has not opted in to eviction"


def require_consent(jobs: Iterable["Job"], evict: Evict) -> None:
    """Mark the jobs that may not be evicted."""
    for job in jobs:
        job.spared = objection(job, evict)
        # Unallocated time is free because it can be taken back, so this job has to pay.
        if job.spared and job.terms.get("min_runtime") == 0:
            job.terms["min_runtime"] = None
