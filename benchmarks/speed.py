"""Speed and memory on ai2-256, on one core, beside a peer in the same run. Prints Markdown.

    pip install gpu-choochoo==0.1.0
    python benchmarks/speed.py

Each row runs in a fresh process. Rates are per CPU-second, and count everything that a user would
wait for: drawing jobs, resets, choosing a random legal action, and the measures at the end.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ |= {"POLARS_MAX_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import gymnasium as gym
import numpy as np

import gpuyard

SCENARIO, ID, BATCH = "ai2-256", "gpuyard/Cluster-v0", 64
SMALL = """\
format: 1
cluster: [{name: main, gpu: H100, hosts: 2, gpus_per_host: 8}]
workload: {jobs: [{id: a, submit: 0, duration: 1h, gpus: 8}]}
"""


def fair_share() -> float:
    scenario = gpuyard.load_scenario(SCENARIO)
    jobs = sum(len(scenario.jobs(seed)) for seed in range(10))
    gpuyard.simulate(scenario)
    began = time.process_time()
    for seed in range(10):
        gpuyard.simulate(scenario, seed=seed)
    return jobs / (time.process_time() - began)


def one_env() -> float:
    env, chances = (
        gym.make(ID, scenario=SCENARIO),
        np.random.default_rng(0).random(300_000).tolist(),
    )
    obs, _ = env.reset(seed=0)
    began = time.process_time()
    for chance in chances:
        mask = obs["action_mask"]
        # The legal actions are consecutive, from 0 or else from 1.
        obs, _, _, truncated, _ = env.step(int(chance * np.count_nonzero(mask)) + (not mask[0]))
        if truncated:
            obs, _ = env.reset()
    return len(chances) / (time.process_time() - began)


def batch(mode: str, count: int, steps: int) -> float:
    env = gym.make_vec(ID, count, mode, scenario=gpuyard.load_scenario(SCENARIO))
    rng = np.random.default_rng(0)
    obs, _ = env.reset(seed=0)
    began = time.process_time()
    for _ in range(steps):
        mask = obs["action_mask"]
        obs, *_ = env.step((rng.random(count) * mask.sum(1, np.uint8)).astype(int) + 1 - mask[:, 0])
    return count * steps / (time.process_time() - began)


def peer() -> float:
    """The same 32 hosts and the first week's jobs. It has no preemption, and drops the gangs."""
    from gpu_choochoo.envs.scheduler_env import GPUSchedulerEnv

    scenario = gpuyard.load_scenario(SCENARIO)
    hosts = [
        {"node_id": name, "gpu_type": "H100", "total_gpus": 8, "total_vram_gb": 640}
        for name in scenario.spec.host_names
    ]
    keys = ("job_id", "arrival_time", "gpus_required", "duration_sec")
    rows = scenario.jobs(0).select("id", "submit", "gpus", "duration").rows()
    week = [row for row in rows if row[1] < 7 * 86_400]
    jobs = [dict(zip(keys, row, strict=True), vram_required_gb=1) for row in week]
    env = GPUSchedulerEnv(hosts, jobs, max_nodes=len(hosts), max_steps=10**9)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=10_000).tolist()
    env.reset(seed=0)
    began = time.process_time()
    for action in actions:
        env.step(action)
    return len(actions) / (time.process_time() - began)


ROWS = {
    "fair share, jobs/s": fair_share,
    "one env through `gym.make`, steps/s": one_env,
    f"native vector env of {BATCH}, steps/s": lambda: batch("vector_entry_point", BATCH, 25_000),
    "native vector env of 16, steps/s": lambda: batch("vector_entry_point", 16, 100_000),
    "peer: Gymnasium's `SyncVectorEnv` of 8 of ours, steps/s": lambda: batch("sync", 8, 10_000),
    "peer: gpu-choochoo 0.1.0, steps/s": peer,
}


def small_simulate() -> float:
    """Wall seconds of the whole command, once the engine is compiled."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s.yaml").write_text(SMALL)
        command = [sys.executable, "-m", "gpuyard", "simulate", "s.yaml", "--out", "run"]
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - began


def main() -> None:
    if len(sys.argv) > 1:
        rate = ROWS[sys.argv[1]]()
        print(json.dumps([rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
        return
    warm = f"import gymnasium, gpuyard; gymnasium.make_vec({ID!r}, scenario='ai2-88').reset()"
    subprocess.run([sys.executable, "-c", warm], check=True)
    print("| | rate | peak MB |\n|---|---:|---:|")
    for name in ROWS:
        done = subprocess.run([sys.executable, __file__, name], check=True, stdout=subprocess.PIPE)
        rate, megabytes = json.loads(done.stdout.splitlines()[-1])
        print(f"| {name} | {round(rate, -2):,.0f} | {megabytes:,.0f} |", flush=True)
    print(f"\nA small `gpuyard simulate` takes {small_simulate():.1f} s.")


if __name__ == "__main__":
    main()
