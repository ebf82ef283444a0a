"""Speed and memory beside the peers, in one run. Prints Markdown.

    python -m benchmarks.speed lublin_256.swf [PART ...]

Each part runs in a fresh process. Rates are per CPU-second on one core unless they are of threads
or training, and count all that a user would wait for: drawing jobs, building the state, resets,
and the measures at the end. Our environments never wait: they take the first candidate, which is
fair share's move where it has one.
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
from benchmarks import lublin, peers, scaling, snapshot
from gpuyard.envs.guards import GUARDS
from gpuyard.sim.run import Run

ID = "gpuyard/Cluster-v0"
POLICIES = ("fair-share", "slurm", "pretrained")


def one_pool() -> Any:
    return gpuyard.load_scenario("ai2-256", {"cluster": [scaling.POOL]})


def lublin_rows(first: int, count: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return lublin.rows_as_scenario(Path(sys.argv[1]), Path(folder), first, count)


def row(what: str, ours: float, against: str, theirs: float) -> None:
    shown = (
        f"{value:,.{0 if value > 100 else 1 if value > 1 else 2}f}" for value in (ours, theirs)
    )
    print(
        f"| {what} | {next(shown)} | {against}: {next(shown)} | {ours / theirs:.1f} |", flush=True
    )


def replay() -> None:
    window, fifo = lublin_rows(lublin.FIRST_ROWS[0], lublin.JOBS), gpuyard.load_policy("fifo")
    runs = [Run.start(window, 0) for _ in range(201)]
    fifo.play(first := runs.pop())
    theirs, waits = peers.accasim_fifo(first.jobs)
    starts = first.outcomes()["id", "submit", "first_start"].rows()
    assert {job: start - submit for job, submit, start in starts} == waits, "the starts differ"
    began = time.process_time()
    for run in runs:
        fifo.play(run)
    played = time.process_time()
    for _ in runs:
        gpuyard.simulate(window, fifo)
    jobs, whole = len(runs) * len(waits), time.process_time() - played
    row("`simulate` of 1,024 `lublin_256` jobs, jobs/s", jobs / whole, "accasim", theirs)
    row("the same, from a state that is built", jobs / (played - began), "accasim", theirs)


def env_rate(scenario: Any, steps: int = 200_000) -> float:
    env = gym.make(ID, scenario=scenario)
    env.reset(seed=0)
    env.step(1)
    began = time.process_time()
    for _ in range(steps):
        if env.step(1)[3]:
            env.reset()
    return steps / (time.process_time() - began)


def batch_rate(
    scenario: Any, count: int, steps: int, clock: Any = time.process_time, **options: Any
) -> float:
    env = gym.make_vec(ID, count, scenario=scenario, observation="packed", **options)
    env.reset(seed=0)
    actions, began = np.ones(count, int), clock()
    for _ in range(steps):
        env.step(actions)
    return count * steps / (clock() - began)


def steps() -> None:
    usual = gpuyard.load_scenario("ai2-256")
    cases = {"`ai2-256`": usual, "its jobs on one pool": one_pool()}
    for name, scenario in (cases | {"`lublin_256`": lublin_rows(0, 10_000)}).items():
        theirs = peers.choochoo(scenario)
        ours = batch_rate(scenario, 64, 25_000)
        row(f"a batch of 64 on {name}, steps/s", ours, "gpu-choochoo", theirs)
        guarded = batch_rate(scenario, 64, 25_000, guards=GUARDS)
        row("the same with the guards", guarded, "gpu-choochoo", theirs)
        if name in cases:
            row(
                "one env through `gym.make` on the same", env_rate(scenario), "gpu-choochoo", theirs
            )


def ppo() -> None:
    from benchmarks.training import rates

    ours, theirs = rates(one_pool(), {"steps": 3_000_000})[0], peers.choochoo_ppo(one_pool())
    row("PPO with updates, steps/s on two cores", ours, "MaskablePPO on gpu-choochoo", theirs)


def threads() -> None:
    one, two = (batch_rate(one_pool(), 256, 2000, time.perf_counter, threads=n) for n in (1, 2))
    row("two threads: a batch of 256, steps/s", two, "one thread", one)
    rates = []
    for count in (1, 1, 2):  # the first loads the machine code
        began = time.perf_counter()
        gpuyard.evaluate(one_pool(), "pretrained", seeds="0:8", threads=count)
        rates.append(8 / (time.perf_counter() - began))
    row("two threads: `eval`, runs/s", rates[2], "one thread", rates[1])


def decisions() -> None:
    """Jobs that give up later make the queue deeper, and leave the load as it is."""
    sizes = [gpuyard.load_scenario(name) for name in ("ai2-256", "ai2-1024")]
    key = "workload.generate.funded_patience"
    depths = [gpuyard.load_scenario("overloaded", {key: time}) for time in ("4h", "60h")]
    for policy in ("fair-share", "pretrained"):
        (small, _), (large, _) = (scaling.per_decision(each, policy, 2) for each in sizes)
        row(f"`{policy}` on `ai2-1024`, µs a decision", large, "`ai2-256`", small)
        (shallow, less), (deep, more) = (scaling.per_decision(each, policy, 2) for each in depths)
        deeper = (more - 1) / (less - 1)
        row(f"`{policy}`, a queue {deeper:.0f} times as deep, µs", deep, "`overloaded`", shallow)


def passes() -> None:
    for label, ours, theirs in snapshot.timings():
        row(f"a pass of {label}, ms", ours, "`json.loads`", theirs)


def varied() -> None:
    cases = scaling.varied()
    plain = cases.pop("plain")
    for policy in POLICIES:
        gpuyard.simulate(scaling.burst(10), policy)
        theirs = scaling.seconds(plain, policy)
        for label, scenario in cases.items():
            row(f"`{policy}`, {label}, s", scaling.seconds(scenario, policy), "plain", theirs)


def tenfold() -> None:
    print(f"\n| ten times the | {' | '.join(POLICIES)} |\n|---{'|---:' * len(POLICIES)}|")
    for label, scenario in scaling.tenfold().items():
        micros = (scaling.per_decision(scenario, policy, 1)[0] for policy in POLICIES)
        print(f"| {label} | {' | '.join(f'{each:.1f} µs' for each in micros)} |", flush=True)


def huge() -> None:
    shares = np.random.default_rng(0).lognormal(0, 1, 200).tolist()
    changes = {f"cluster.{n}.hosts": hosts for n, hosts in enumerate((1024, 512, 512))}
    changes |= {"budgets": {f"t{n}": share for n, share in enumerate(shares)}, "horizon": "19d"}
    seconds = scaling.seconds(large := gpuyard.load_scenario("ai2-1024", changes), "fair-share")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\n16,384 GPUs, 200 teams, {len(large.jobs()):,} jobs: {seconds:.0f} s, {peak:,.0f} MB.")


def starting() -> None:
    """A small `simulate`: the first ever, and the next."""
    small = {"format": 1, "cluster": [scaling.POOL]}
    small["workload"] = {"jobs": [{"id": "a", "submit": 0, "duration": "1h", "gpus": 8}]}
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s.yaml").write_text(json.dumps(small))
        for _ in range(2):
            began = sum(os.times()[2:4])
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "gpuyard",
                    "simulate",
                    f"{folder}/s.yaml",
                    "--out",
                    f"{folder}/out",
                ],
                env=os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""},
                check=True,
                capture_output=True,
            )
            seconds.append(sum(os.times()[2:4]) - began)
    print("\nA small `simulate`: {:.0f} s the first time, then {:.1f} s.".format(*seconds))


PARTS = {
    part.__name__: part
    for part in (steps, replay, threads, ppo, decisions, passes, varied, tenfold, huge, starting)
}


def main(log: str, *parts: str) -> None:
    if len(parts) == 1:
        return PARTS[parts[0]]()
    print("| | gpuyard | against | ratio |\n|---|---:|---|---:|", flush=True)
    for part in parts or PARTS:
        subprocess.run([sys.executable, "-m", "benchmarks.speed", log, part], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
