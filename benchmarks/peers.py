"""The other simulators, set up on our jobs. `pip install gpu-choochoo==0.1.0 accasim==1.1.3`."""

import collections.abc
import contextlib
import io
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl


def choochoo_env(scenario: Any) -> Any:
    """The same hosts and the first week's funded jobs. It drops the gangs. It has no preemption, so
    unallocated jobs would pile up in its queue, and slow it threefold."""
    from gpu_choochoo.envs.scheduler_env import GPUSchedulerEnv

    sizes = [pool.gpus_per_host for pool in scenario.spec.cluster for _ in range(pool.hosts)]
    hosts = [
        {"node_id": name, "gpu_type": "H100", "total_gpus": gpus, "total_vram_gb": 80 * gpus}
        for name, gpus in zip(scenario.spec.host_names, sizes, strict=True)
    ]
    keys = ("job_id", "arrival_time", "gpus_required", "duration_sec")
    week = scenario.jobs(0).filter(pl.col("submit") < 7 * 86_400, pl.col("min_runtime") > 0)
    rows = week.select("id", "submit", pl.col("gpus").cast(int), "duration").rows()
    jobs = [dict(zip(keys, row, strict=True), vram_required_gb=1) for row in rows]
    return GPUSchedulerEnv(hosts, jobs, max_nodes=len(hosts), max_steps=10**9)


def choochoo(scenario: Any) -> float:
    """Steps per CPU-second. Whenever jobs wait, it tries to start one of the first ten."""
    env = choochoo_env(scenario)
    uniforms = np.random.default_rng(0).random(10_000).tolist()
    env.reset(seed=0)
    began = time.process_time()
    for uniform in uniforms:
        waiting = min(len(env.cluster.pending_queue), env.max_queue_obs)
        if env.step(waiting and 1 + int(uniform * waiting))[2]:
            env.reset()
    return len(uniforms) / (time.process_time() - began)


def choochoo_ppo(scenario: Any) -> float:
    """MaskablePPO at its defaults, per wall second. Every action is allowed, which is the cheapest
    mask that it could have."""
    from sb3_contrib import MaskablePPO
    from sb3_contrib.common.wrappers import ActionMasker

    env = ActionMasker(choochoo_env(scenario), lambda env: np.ones(env.action_space.n, bool))
    model, began = MaskablePPO("MultiInputPolicy", env, seed=0), time.perf_counter()
    model.learn(4096)
    return model.num_timesteps / (time.perf_counter() - began)


def accasim_fifo(jobs: pl.DataFrame) -> tuple[float, dict[str, int]]:
    """Jobs per CPU-second on one node of 256 cores, and each job's wait."""
    collections.Mapping = collections.abc.Mapping  # it predates Python 3.10
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import FirstInFirstOut
    from accasim.base.simulator_class import Simulator

    system = {"start_time": 0, "equivalence": {"processor": {"core": 1}}}
    system |= {"groups": {"all": {"core": 256, "mem": 256}}, "resources": {"all": 1}}
    fields = {"job_id": ("id", "str"), "wait": ("waiting_time", "int")}
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        folder = Path(name)
        (folder / "system.json").write_text(json.dumps(system))
        lines = (
            f"{job} {submit} -1 {time} {size} -1 1 {size} {time} 1 1 1 1 -1 0 -1 -1 -1\n"
            for job, submit, time, size in jobs.select(
                "id", "submit", "duration", pl.col("gpus").cast(int)
            ).rows()
        )
        (folder / "jobs.swf").write_text("".join(lines))
        began = time.process_time()
        Simulator(
            str(folder / "jobs.swf"),
            str(folder / "system.json"),
            FirstInFirstOut(FirstFit()),
            statistics_output=False,
            show_statistics=False,
            RESULTS_FOLDER_PATH=name,
            SCHEDULE_OUTPUT={"format": "{job_id};{wait}", "attributes": fields},
        ).start_simulation()
        rate = len(jobs) / (time.process_time() - began)
        rows = (line.split(";") for line in (folder / "sched-jobs.swf").read_text().split())
        return rate, {job: int(wait) for job, wait in rows}
