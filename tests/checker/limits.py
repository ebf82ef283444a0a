"""Which jobs a limit counts together, and how many GPUs a host has in service."""

import math
import operator

TESTS = {"": operator.contains, "least": operator.le, "most": operator.ge}


def applies(limit, job):
    for key, wanted in limit["when"].items():
        column, _, bound = key.partition("_at_")
        value = getattr(job, column)
        if wanted is not None and (value is None or not TESTS[bound](wanted, value)):
            return False
    return not limit["per"] or getattr(job, limit["per"]) is not None


def count_together(limit, job, other):
    same = not limit["per"] or getattr(job, limit["per"]) == getattr(other, limit["per"])
    return same and limit in job.limits and limit in other.limits


def in_service(periods, pool, host, time):
    """A pool keeps its first hosts, and loses its last."""
    for period in periods:
        if period["pool"] in (None, pool.name) and period["at"] <= time < period["until"]:
            kept = math.floor(period["fraction"] * (pool.hosts * pool.gpus_per_host) + 0.5)
            before = int(host.split("/")[-1]) * pool.gpus_per_host
            return min(max(0, kept - before), pool.gpus_per_host)
    return pool.gpus_per_host
