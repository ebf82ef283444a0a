"""The time of one pass over 1,024 GPUs and 5,000 queued jobs, from the snapshot to the answer."""

import functools
import json
import time
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

import gpuyard

QUEUED, REPEATS = 5_000, 15


def busy_snapshot() -> dict:
    """Two days into ai2-1024, with later jobs added to the queue."""
    env, policy = gym.make("gpuyard/Cluster-v0", scenario="ai2-1024"), "fair-share"
    observation, _ = env.reset(seed=0)
    player = gpuyard.load_policy(policy)
    while (view := env.unwrapped.view()).now < 2 * 86_400:
        observation, *_ = env.step(player(observation, view))
    snapshot = gpuyard.take_snapshot(view)
    later = (
        gpuyard.load_scenario("ai2-1024")
        .jobs(0)
        .tail(QUEUED - sum("on" not in job for job in snapshot["jobs"]))
    )
    for job in later.drop("duration", "user", "workload", "patience").to_dicts():
        snapshot["jobs"].append(
            {k: v for k, v in job.items() if v is not None} | {"submit": view.now}
        )
    return snapshot


def settled(snapshot: dict, policy: object) -> dict:
    """The same once the policy's decisions are made: what a daemon meets on most passes."""
    decided = gpuyard.decide(snapshot, policy)
    jobs = {job["id"]: dict(job) for job in snapshot["jobs"]}
    for start in decided["starts"]:
        for victim in (each for each in decided["evictions"] if each["step"] == start["step"]):
            jobs[victim["job"]].pop("on")
        jobs[start["job"]] |= {"on": start["hosts"], "start": snapshot["now"]}
    return snapshot | {"jobs": list(jobs.values()), "holds": decided["holds"]}


def median_ms(call) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return 1000 * float(np.median(times))


def timings() -> Iterator[tuple[str, float, float]]:
    """Each case, its milliseconds, and those of `json.loads` of its snapshot."""
    busy = busy_snapshot()
    empty = busy | {"jobs": [job for job in busy["jobs"] if "on" not in job], "holds": []}
    for name in ("fair-share", "pretrained"):
        policy = gpuyard.load_policy(name)
        cases = {
            "a full cluster": settled(busy, policy),
            "5,000 new jobs": busy,
            "an empty cluster": empty,
        }
        for label, snapshot in cases.items():
            starts = len(gpuyard.decide(snapshot, policy)["starts"])
            took = median_ms(functools.partial(gpuyard.decide, snapshot, policy))
            peer = median_ms(functools.partial(json.loads, json.dumps(snapshot)))
            yield f"`{name}`: {label}, {starts} starts", took, peer
