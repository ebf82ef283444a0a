"""Small scenarios, written in a line or two, and their results."""

import tempfile
from pathlib import Path

import pytest

import gpuyard
from gpuyard.scenarios.spec import Spec
from tests.checker import check

HOUR = 3600
ROOT = Path(__file__).parent.parent
TRACES = ROOT.parent / "shared" / "traces"


def funded(gpus, duration="100h", **more):
    return {"gpus": gpus, "duration": duration, "submit": 0} | more


def unallocated(gpus, duration="100h", **more):
    return funded(gpus, duration, min_runtime=0, **more)


def pool(hosts=1, **more):
    return {"name": "main", "gpu": "H100", "hosts": hosts, "gpus_per_host": 8} | more


def scenario(jobs, hosts=1, cluster=None, **more):
    """Jobs with no id get their row's number. Keys that are not a scenario's own are rules."""
    top = {key: more.pop(key) for key in Spec.model_fields if key in more}
    return {
        "format": 1,
        "cluster": cluster or [pool(hosts)],
        "rules": more,
        "workload": {"jobs": [{"id": row} | job for row, job in enumerate(jobs)]},
    } | top


def play(described, policy="fair-share", seed=0):
    """The run's record, once the checker has accepted it."""
    with tempfile.TemporaryDirectory() as folder:
        gpuyard.simulate(described, policy, seed=seed, out=folder)
        return check(folder)


def run(jobs, policy="fair-share", **more):
    return play(scenario(jobs, **more), policy)


def starts(record):
    return {name: outcome.first_start for name, outcome in record.outcomes.items()}


def stays(record, job):
    return [(s.start, s.end, s.ended_by) for s in record.stays if s.job == job]


def generated(hosts=4, horizon="2d", **more):
    """A small relative of the built-in scenarios."""
    return {
        "format": 1,
        "cluster": [pool(hosts), pool(2, name="fast", gpu="B200", speed=1.6)],
        "budgets": {"a": 50, "b": {"share": 50, "children": {"x": 3, "y": 1}}},
        "rules": {"startup": 60, "checkpoint_every": "30m", "dispatch_delay": 5},
        "workload": {"generate": {}},
        "horizon": horizon,
    } | more


def trace(name):
    if not (TRACES / name).exists():
        pytest.skip(f"the job log {name} is not in ../shared/traces")
    return TRACES / name
