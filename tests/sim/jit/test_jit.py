"""The compile cache, and the engine as plain Python."""

import json
import os
import subprocess
import sys

import pytest

import gpuyard
from gpuyard.sim.accounting.end_times import seconds_for
from tests.building import ROOT

CALLEE = """
from gpuyard.sim.jit.decorators import kernel
from constants import STEP

@kernel
def add(x):
    return x + STEP
"""
CALLER = """
import callee
from gpuyard.sim.jit.decorators import entry

@entry
def twice(x):
    return 2 * callee.add(x)

print(twice(1), "compiled" if twice.stats.cache_misses else "cached")
"""


def python(folder, *arguments, **environment):
    command, environment = [sys.executable, "-B", *arguments], os.environ | environment
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_machine_code_is_kept_until_something_that_it_uses_changes(tmp_path):
    def run(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        return python(tmp_path, "caller.py", NUMBA_CACHE_DIR=str(tmp_path / "cache"))

    assert run(constants="STEP = 1", callee=CALLEE, caller=CALLER) == "4 compiled"
    assert run(callee="# A comment.\n" + CALLEE) == "4 cached"
    assert run(constants="STEP = 2") == "6 compiled"
    assert run(callee=CALLEE.replace("+", "-")) == "-2 compiled"
    for file in (tmp_path / "cache").rglob("*.nbc"):  # as after a power cut
        file.write_bytes(b"")
    assert run() == "-2 compiled"


def test_calling_a_kernel_from_python_raises():
    with pytest.raises(TypeError, match="seconds_for is a kernel"):
        seconds_for(1.0, 1.0)


def test_the_engine_gives_the_same_schedules_as_plain_python():
    """On a cluster with nearly everything: racks, slices, faults, services, caps and sessions."""
    described = {
        "format": 1,
        "cluster": [
            {"name": "a", "gpu": "H100", "hosts": 4, "gpus_per_host": 8, "hosts_per_rack": 2,
             "cross_rack_speed": 0.8},
            {"name": "b", "gpu": "B200", "hosts": 1, "gpus_per_host": 2, "time_slices": 4},
        ],
        "budgets": {"x": {"share": 60, "max_gpus": 24}, "y": {"share": 40, "pools": {"b": 90}}},
        "services": [{"name": "chat", "team": "y", "gpus": 1, "peak_replicas": 3}],
        "failures": {"fault_every": "1d"},
        "rules": {"half_life": "3h", "checkpoint_every": "30m", "max_min_runtime": "1h"},
        "workload": {"generate": {"funded_load": 2, "sizes": {"0.25": 3, "1": 4, "8": 2, "16": 1},
                                  "sessions_per_gpu_day": 0.1, "dependent": 0.1}},
        "horizon": "12h",
    }  # fmt: skip
    policies = ["fifo", "fair-share", "slurm", "kai:consolidation=true", "pretrained"]
    code = f"""
import json, sys, gpuyard
from gpuyard.sim.rules.eviction import has_claim
assert type(has_claim) is type(json.dumps), "a debugger can step into it"
print(json.dumps([gpuyard.simulate({described}, policy) for policy in {policies}]))"""
    interpreted = json.loads(python(ROOT, "-c", code, NUMBA_DISABLE_JIT="1"))
    assert interpreted == [gpuyard.simulate(described, policy) for policy in policies]
    assert len({measures["mean_jct"] for measures in interpreted}) == len(policies)
    assert interpreted[1]["preemptions"] > 0
