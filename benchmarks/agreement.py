"""The same workloads on a real Slurm or Kubernetes API server, and in the simulator.

    python -m benchmarks.agreement slurm|kubernetes POLICY [--workloads 4] [--keep DIR]

Each workload takes about ten minutes, in real time. Jobs only sleep, and resume where they were
stopped. One schedule says little, because a decision that falls the other way changes all that
follow. So each workload is simulated many times, with every job arriving and ending up to a second
later, and a real figure outside the range of those simulations is a bias. It prints Markdown.

The simulator also counts an eviction when it takes a start back before the job has begun. A daemon
then only drops that start, so those are left out.
"""

import argparse
import contextlib
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

import gpuyard
from gpuyard.metrics.measures import waits_of
from gpuyard.sim.run import Run
from tests.servers import logged, serve, until
from tests.servers.kubernetes import local_kubernetes
from tests.servers.slurm import local_slurm, resuming_sleep

HOSTS, JOBS, ARRIVALS_S, SIMULATIONS = 8, 120, 420, 200
TIMES = ("submit", "duration")
Job = dict[str, Any]


def workload(seed: int) -> list[Job]:
    rng = np.random.default_rng(seed)
    durations = rng.integers(20, 90, JOBS)
    columns = {
        "id": [f"job{number}" for number in range(JOBS)],
        "submit": np.sort(rng.choice(np.arange(2, ARRIVALS_S), JOBS, replace=False)),
        "duration": durations,
        "gpus": rng.choice([1, 2, 4, 8, 16], JOBS, p=[0.25, 0.2, 0.2, 0.22, 0.13]),
        "team": rng.choice(list("abc"), JOBS, p=[0.5, 0.3, 0.2]),
        "min_runtime": rng.choice([0, 20, 40], JOBS),
        "estimate": (durations * rng.uniform(1, 2, JOBS)).astype(int),
    }
    return pl.DataFrame(columns).to_dicts()


class OnSlurm:
    flags = "slurm"

    def __init__(self, server: Any) -> None:
        self.server, self.names = server, {}

    def submit(self, job: Job) -> None:
        work = resuming_sleep(job["duration"])
        comment = f"min_runtime={job['min_runtime']} estimate={job['estimate']}"
        name = self.server.submit(job["gpus"], account=job["team"], comment=comment, work=work)
        self.names[name] = job["id"]

    def is_busy(self, more_to_come: bool) -> bool:
        time.sleep(0 if more_to_come else 2)
        return more_to_come or bool(self.server.jobs())

    def waits(self) -> dict[str, int]:
        listed = self.server.run("sacct", "-aXDnP", "-S", "now-1day", "-o", "JobID,Submit,Start")
        # A job that finishes at the instant of its requeue gets one more row, with no start.
        rows = [line.split("|") for line in reversed(listed.splitlines()) if "None" not in line]
        rows.sort(key=lambda row: -int(row[1]))  # a requeue is submitted anew
        return {self.names[name]: int(start) - int(submit) for name, submit, start in rows}


class OnKubernetes:
    """Also plays the kubelets, which stop a pod at once, and a controller that replaces it."""

    def __init__(self, server: Any) -> None:
        self.server, self.flags = server, f"kubernetes --kubeconfig {server.kubeconfig}"
        self.jobs: dict[str, Job] = {}
        for number in range(HOSTS):
            server.add_node(f"n{number}")

    def submit(self, job: Job) -> None:
        self.jobs.setdefault(job["id"], job | {"created": time.time(), "left": job["duration"]})
        terms = {"min-runtime": job["min_runtime"], "estimate": job["estimate"], "resumable": True}
        shape = {"size": -(-job["gpus"] // 8), "gpus": min(job["gpus"], 8)}
        self.server.add_gang(job["id"], **shape, namespace=job["team"], terms=terms)

    def is_busy(self, more_to_come: bool) -> bool:
        pods, now = self.server.pods(), time.time()
        for name, job in self.jobs.items():
            own = {key: pod for key, pod in pods.items() if key.startswith(f"{name}-")}
            if own and all("nodeName" in pod["spec"] for pod in own.values()):
                job.setdefault("wait", now - job["created"])
                ran = now - job.setdefault("began", now)
                evicted = all("deletionTimestamp" in pod["metadata"] for pod in own.values())
                if evicted or ran >= job["left"]:
                    self.server.remove(own)
                    job["left"] -= ran
                    del job["began"]
                    if job["left"] > 0:
                        self.submit(job)
        return more_to_come or bool(pods)

    def waits(self) -> dict[str, int]:
        return {name: round(job["wait"]) for name, job in self.jobs.items()}


@contextlib.contextmanager
def real(kind: str) -> Iterator[Any]:
    with (
        local_slurm(HOSTS, "JobSubmitPlugins=lua") if kind == "slurm" else local_kubernetes() as on
    ):
        yield OnSlurm(on) if kind == "slurm" else OnKubernetes(on)


def play_for_real(kind: str, policy: str, seed: int, folder: Path) -> dict[str, Any]:
    flags = "--scenario scenario.yaml --state state --interval 1 --grace 0"
    flags += f" --evictions-per-minute 1000 --timeout 60 --policy {policy} --apply"
    folder.mkdir(parents=True)
    (folder / "scenario.yaml").write_text(yaml.safe_dump(scenario_of(workload(seed))))
    with real(kind) as cluster:
        daemon, loads = serve(folder, f"{cluster.flags} {flags}"), []
        try:
            until(lambda: "applying" in (folder / "output.txt").read_text(), seconds=900)
            time.sleep(5)  # for its first pass
            began, jobs = time.time(), workload(seed)
            while cluster.is_busy(bool(jobs)):
                assert daemon.poll() is None, (folder / "output.txt").read_text()
                while jobs and time.time() - began >= jobs[0]["submit"]:
                    cluster.submit(jobs.pop(0))
                loads.append(os.getloadavg()[0])
                time.sleep(0.25)
            waits = cluster.waits()
        finally:
            daemon.terminate()
            daemon.wait()
    return {"waits": [waits[job["id"]] for job in workload(seed)], "load": np.mean(loads)}


def delays_in(states: list[Path]) -> dict[str, float]:
    """The mean seconds from a decision until a pass sees the job run, as the scenario's rules."""
    plain, evicting = [], []
    for state in states:
        decided, evicts = {}, set()
        lines = [line for event in ("start", "evict", "started") for line in logged(state, event)]
        for line in sorted(lines, key=lambda line: line["time"]):
            if line["event"] == "start":
                decided[line["job"]] = line["time"]
                evicts.discard(line["job"])
            elif line["event"] == "evict":
                evicts.add(line["by"])
            else:
                seconds = line["time"] - decided[line["job"]]
                (evicting if line["job"] in evicts else plain).append(seconds)
    dispatch = float(np.mean(plain))
    return {"dispatch_delay": dispatch, "eviction_delay": max(0, np.mean(evicting) - dispatch)}


def scenario_of(jobs: list[Job], **delays: int) -> dict[str, Any]:
    return {
        "format": 1,
        "cluster": [{"name": "main", "gpu": "H100", "hosts": HOSTS, "gpus_per_host": 8}],
        "budgets": dict.fromkeys("abc", 1),
        "rules": {"tick": 1, **delays},
        "workload": {"jobs": jobs},
    }


def simulate(
    policy: str, seeds: range, delays: dict[str, float], user: str | None
) -> Iterator[dict[str, float]]:
    """The figures of all the workloads together, once for each simulation."""
    rng, player = np.random.default_rng(0), gpuyard.load_policy(policy)
    for _ in range(SIMULATIONS):
        waits, evictions = [], 0
        for seed in seeds:
            jobs = [j | {k: j[k] + int(rng.integers(2)) for k in TIMES} for j in workload(seed)]
            jobs = [job | {"user": user} for job in jobs]
            # The engine counts whole seconds, so a delay is rounded up or down at random.
            whole = {rule: int(seconds + rng.random()) for rule, seconds in delays.items()}
            run = Run.start(gpuyard.load_scenario(scenario_of(jobs, **whole)), 0)
            player.play(run)
            by_id = dict(zip(run.jobs["id"], waits_of(run)[1], strict=True))
            waits += [by_id[job["id"]] for job in jobs]
            begun = run.stays().filter(pl.col("end") > pl.col("start"))
            evictions += begun.filter(ended_by="evicted").height
        yield figures(seeds, waits, evictions)


def figures(seeds: range, waits: list[int], evictions: int) -> dict[str, float]:
    is_funded = [job["min_runtime"] > 0 for seed in seeds for job in workload(seed)]
    classes = {
        f"{sum(is_funded)} funded jobs": np.array(waits)[is_funded],
        f"all {len(waits)} jobs": np.array(waits),
    }
    return {
        f"wait of {name}, {statistic}": float(read(some))
        for name, some in classes.items()
        for statistic, read in (("mean", np.mean), ("p90", lambda w: np.percentile(w, 90)))
    } | {"evictions": evictions}


def main(kind: str, policy: str, workloads: int, keep: Path) -> None:
    seeds, played = range(workloads), []
    folders = [keep / f"{kind}-{Path(policy).stem}-{seed}" for seed in seeds]
    for seed, folder in zip(seeds, folders, strict=True):
        if not (folder / "real.json").exists():
            result = play_for_real(kind, policy, seed, folder)
            (folder / "real.json").write_text(json.dumps(result))
        played.append(json.loads((folder / "real.json").read_text()))
    states = [folder / "state" for folder in folders]
    counts = {e: sum(len(logged(s, e)) for s in states) for e in ("evict", "give_up", "fallback")}
    measured = figures(seeds, [wait for each in played for wait in each["waits"]], counts["evict"])
    delays = delays_in(states)
    user = "nobody" if kind == "slurm" else None  # durations are predicted by user, or else by team
    columns = [pl.DataFrame(simulate(policy, seeds, each, user)) for each in (delays, {})]
    print(f"| {policy} on {kind} | real | simulated | with no delays |\n|---|---:|---:|---:|")
    for name, value in measured.items():
        cells = (
            "{:.1f} ({:.0f} to {:.0f})".format(c[name].mean(), *np.percentile(c[name], [2.5, 97.5]))
            for c in columns
        )
        print(f"| {name} | {value:.1f} | {' | '.join(cells)} |")
    print(f"\nThe mean and the middle 95% of {SIMULATIONS} simulations. Measured delays:", end=" ")
    print(", ".join(f"{rule} {seconds:.1f} s" for rule, seconds in delays.items()))
    print(f"Starts given up: {counts['give_up']}. Fallbacks: {counts['fallback']}.", end=" ")
    print(f"Load average: {np.mean([each['load'] for each in played]):.1f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["slurm", "kubernetes"])
    parser.add_argument("policy")
    parser.add_argument("--workloads", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="Keep the real runs here, and reuse them.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.kind, given.policy, given.workloads, given.keep or Path(scratch))
