"""Speed and memory beside the peers, in one run. Prints Markdown.

    python -m benchmarks.speed lublin_256.swf

Each figure comes from a fresh process. Rates are per CPU-second on one core unless they are of
threads or training, and count all that a user would wait for: drawing jobs, building the state,
choosing a random legal action, resets, and the measures at the end.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import gymnasium as gym
import numpy as np

import gpuyard
from benchmarks import lublin, peers
from gpuyard.sim.run import Run

ID, POOL = "gpuyard/Cluster-v0", {"name": "main", "gpu": "H100", "hosts": 32, "gpus_per_host": 8}


def scenario() -> Any:
    return gpuyard.load_scenario("ai2-256", {"cluster": [POOL]})


def replay() -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        window = lublin.windows(Path(sys.argv[1]), Path(folder))[0]
    fifo, runs = gpuyard.load_policy("fifo"), [Run.start(window, 0) for _ in range(201)]
    fifo.play(first := runs.pop())
    theirs, waits = peers.accasim_fifo(first.jobs)
    ours = {
        job: start - submit
        for job, submit, start in first.outcomes()["id", "submit", "first_start"].rows()
    }
    assert ours == waits, "the start times differ"
    began = time.process_time()
    for run in runs:
        fifo.play(run)
    played = time.process_time()
    for _ in runs:
        gpuyard.simulate(window, fifo)
    jobs = len(runs) * len(ours)
    return [jobs / (time.process_time() - played), jobs / (played - began), theirs]


def one_env() -> list[float]:
    env, chances = gym.make(ID, scenario=scenario()), np.random.default_rng(0).random(300_000)
    obs, _ = env.reset(seed=0)
    began = time.process_time()
    for chance in chances.tolist():
        mask = obs["action_mask"]
        # The legal actions are consecutive, from 0 or else from 1.
        obs, _, _, truncated, _ = env.step(int(chance * np.count_nonzero(mask)) + (not mask[0]))
        if truncated:
            obs, _ = env.reset()
    return [len(chances) / (time.process_time() - began)]


def batch(count: int, steps: int, threads: int = 1, clock: Any = time.process_time) -> list[float]:
    env, rng = (
        gym.make_vec(ID, count, scenario=scenario(), threads=threads),
        np.random.default_rng(0),
    )
    obs, _ = env.reset(seed=0)
    began = clock()
    for _ in range(steps):
        mask = obs["action_mask"]
        obs, *_ = env.step((rng.random(count) * mask.sum(1, np.uint8)).astype(int) + 1 - mask[:, 0])
    return [count * steps / (clock() - began)]


def ppo() -> list[float]:
    from benchmarks.training import rate
    from gpuyard.training.learners.ppo import PPO

    return [rate(scenario(), PPO, "cpu", {}), peers.choochoo_ppo(scenario())]


def evaluation() -> list[float]:
    rates = []
    for threads in (1, 1, 2):  # the first loads the machine code
        began = time.perf_counter()
        gpuyard.evaluate(scenario(), "pretrained", seeds="0:8", threads=threads)
        rates.append(8 / (time.perf_counter() - began))
    return rates[1:]


def per_decision(policy: str, *scenarios: Any) -> list[float]:
    """Microseconds of CPU for each move or wait, then the mean demand, for each scenario."""
    player, figures = gpuyard.load_policy(policy), []
    player.play(Run.start(gpuyard.load_scenario("gangs"), 0))
    for each in scenarios:
        runs, began = [Run.start(each, seed) for seed in range(3)], time.process_time()
        for run in runs:
            player.play(run)
        worlds = np.array([run.state.world for run in runs])
        decisions = worlds["decisions"].sum() or worlds["changes"].sum()
        figures += [1e6 * (time.process_time() - began) / decisions]
        figures += [worlds["demand_time"].sum() / worlds["available_time"].sum()]
    return figures


def sizes(policy: str) -> list[float]:
    return per_decision(policy, *map(gpuyard.load_scenario, ("ai2-256", "ai2-1024")))


def depths(policy: str) -> list[float]:
    """Jobs that give up later make the queue deeper, and leave the load as it is."""
    key = "workload.generate.funded_patience"
    return per_decision(
        policy, *(gpuyard.load_scenario("overloaded", {key: t}) for t in ("4h", "60h"))
    )


def huge() -> list[float]:
    shares = np.random.default_rng(0).lognormal(0, 1, 200).tolist()
    changes = {f"cluster.{n}.hosts": hosts for n, hosts in enumerate((1024, 512, 512))}
    changes |= {"budgets": {f"t{n}": share for n, share in enumerate(shares)}, "horizon": "19d"}
    large, began = gpuyard.load_scenario("ai2-1024", changes), time.perf_counter()
    gpuyard.simulate(large)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [seconds, peak / 1024, len(large.jobs())]


def starting() -> list[float]:
    """Wall seconds of a small `simulate`: the first ever, and the next."""
    small = {"format": 1, "cluster": [POOL]}
    small["workload"] = {"jobs": [{"id": "a", "submit": 0, "duration": "1h", "gpus": 8}]}
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s.yaml").write_text(json.dumps(small))
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "gpuyard", "simulate", f"{folder}/s.yaml", "--out", folder],
                env=os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""},
                check=True,
                capture_output=True,
            )
            seconds.append(time.perf_counter() - began)
    return seconds


TASKS = {
    "replay": replay,
    "choochoo": lambda: [peers.choochoo(scenario())],
    "vector": lambda: batch(32, 50_000),
    "one env": one_env,
    "ppo": ppo,
    "threads": lambda: [batch(256, 4000, n, time.perf_counter)[0] for n in (1, 2)],
    "evaluation": evaluation,
    "sizes": lambda: sizes("fair-share") + sizes("pretrained"),
    "depths": lambda: depths("fair-share") + depths("pretrained"),
    "huge": huge,
    "starting": starting,
}


def figures(task: str) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.speed", sys.argv[1], task]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def row(what: str, ours: float, against: str, theirs: float) -> None:
    shown = (f"{value:,.{0 if value > 100 else 1}f}" for value in (ours, theirs))
    print(f"| {what} | {next(shown)} | {against} {next(shown)} | {ours / theirs:.1f} |", flush=True)


def main() -> None:
    print("| | gpuyard | against | ratio |\n|---|---:|---|---:|")
    whole, engine, accasim = figures("replay")
    row("FIFO on 1,024 `lublin_256` jobs through `simulate`, jobs/s", whole, "accasim:", accasim)
    row("the same, from a state that is built", engine, "accasim:", accasim)
    (choochoo,) = figures("choochoo")
    row("vector env of 32, steps/s", *figures("vector"), "gpu-choochoo:", choochoo)
    row("one env through `gym.make`, steps/s", *figures("one env"), "gpu-choochoo:", choochoo)
    ours, theirs = figures("ppo")
    row("PPO with updates, steps/s on two cores", ours, "MaskablePPO on gpu-choochoo:", theirs)
    for task, what in (("threads", "vector env of 256, steps/s"), ("evaluation", "`eval`, runs/s")):
        one, two = figures(task)
        row(f"two threads: {what}", two, "one thread:", one)
    by_size, by_depth = (np.reshape(figures(task), (2, 4)) for task in ("sizes", "depths"))
    for at, policy in enumerate(("fair-share", "pretrained")):
        row(
            f"`{policy}` on `ai2-1024`, µs a decision", by_size[at, 2], "`ai2-256`:", by_size[at, 0]
        )
        shallow, shallow_demand, deep, deep_demand = by_depth[at]
        deeper = (deep_demand - 1) / (shallow_demand - 1)
        row(f"`{policy}`, a queue {deeper:.0f} times as deep, µs", deep, "`overloaded`:", shallow)
    seconds, megabytes, jobs = figures("huge")
    print(f"\n16,384 GPUs, 200 teams, {jobs:,.0f} jobs: {seconds:.0f} s and {megabytes:,.0f} MB.")
    print(
        "A small `simulate`: {:.0f} s the first time, then {:.1f} s.".format(*figures("starting"))
    )


if __name__ == "__main__":
    print(json.dumps(TASKS[sys.argv[2]]())) if sys.argv[2:] else main()
