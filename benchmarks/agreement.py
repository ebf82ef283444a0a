"""One workload on a real Slurm or Kubernetes API server, and in the simulator. Prints Markdown.

    python -m benchmarks.agreement slurm|kubernetes POLICY

It takes about ten minutes, in real time. Jobs only sleep, and resume where they were stopped.
"""

import contextlib
import sys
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
from tests.servers.slurm import local_slurm

HOSTS, JOBS, ARRIVALS_S, CLOSE_S = 4, 60, 420, 5
TIMES = ("submit", "duration")
Job = dict[str, Any]


def workload() -> list[Job]:
    rng = np.random.default_rng(0)
    durations = rng.integers(20, 90, JOBS)
    columns = {
        "id": [f"job{number}" for number in range(JOBS)],
        "submit": np.sort(rng.choice(np.arange(2, ARRIVALS_S, 2), JOBS, replace=False)),
        "duration": durations,
        "gpus": rng.choice([1, 2, 4, 8, 16], JOBS, p=[0.25, 0.2, 0.2, 0.22, 0.13]),
        "team": rng.choice(list("abc"), JOBS, p=[0.5, 0.3, 0.2]),
        "min_runtime": rng.choice([0, 20, 40], JOBS),
        "estimate": (durations * rng.uniform(1, 2, JOBS)).astype(int),
    }
    return pl.DataFrame(columns).to_dicts()


class OnSlurm:
    flags = "slurm --lease 30"

    def __init__(self, server: Any) -> None:
        self.server, self.names = server, {}

    def submit(self, job: Job) -> None:
        done = f"{job['id']}.done"  # a line for each second of work
        work = f"touch {done}; until [ $(wc -l <{done}) -ge {job['duration']} ]"
        work += f"; do sleep 1; echo >>{done}; done"
        comment = f"min_runtime={job['min_runtime']} estimate={job['estimate']}"
        name = self.server.submit(job["gpus"], account=job["team"], comment=comment, work=work)
        self.names[name] = job["id"]

    def is_busy(self) -> bool:
        return bool(self.server.jobs())

    def waits(self) -> dict[str, int]:
        listed = self.server.run("sacct", "-aXDnP", "-S", "now-1day", "-o", "JobID,Submit,Start")
        rows = [line.split("|") for line in reversed(listed.splitlines())]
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

    def is_busy(self) -> bool:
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
        return bool(pods)

    def waits(self) -> dict[str, int]:
        return {name: round(job["wait"]) for name, job in self.jobs.items()}


@contextlib.contextmanager
def real(kind: str) -> Iterator[Any]:
    with (
        local_slurm(HOSTS, "JobSubmitPlugins=lua") if kind == "slurm" else local_kubernetes() as on
    ):
        yield OnSlurm(on) if kind == "slurm" else OnKubernetes(on)


def play_for_real(kind: str, policy: str, folder: Path) -> dict[str, int]:
    flags = "--scenario scenario.yaml --state state --interval 0.5 --evictions-per-minute 100"
    with real(kind) as cluster:
        daemon = serve(folder, f"{cluster.flags} --policy {policy} --apply {flags}")
        try:
            until(lambda: "applying" in (folder / "output.txt").read_text(), seconds=300)
            began, jobs = time.time(), workload()
            while cluster.is_busy() or jobs:
                assert daemon.poll() is None, (folder / "output.txt").read_text()
                while jobs and time.time() - began >= jobs[0]["submit"]:
                    cluster.submit(jobs.pop(0))
                time.sleep(0.25)
            return cluster.waits()
        finally:
            daemon.terminate()
            daemon.wait()


def shaken(scenario: dict[str, Any], policy: str) -> dict[str, np.ndarray]:
    """Simulated waits when each job comes and ends up to a second later, a row for each try."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(200):
        jobs = [job | {key: job[key] + int(rng.integers(2)) for key in TIMES} for job in workload()]
        run = Run.start(gpuyard.load_scenario(scenario | {"workload": {"jobs": jobs}}), 0)
        gpuyard.load_policy(policy).play(run)
        rows.append(waits_of(run)[1])
    funded = [job["min_runtime"] > 0 for job in workload()]
    return {"funded": np.array(rows)[:, funded], "all": np.array(rows)}


def described(kind: str) -> dict[str, Any]:
    return {
        "format": 1,
        "cluster": [{"name": "main", "gpu": "H100", "hosts": HOSTS, "gpus_per_host": 8}],
        "budgets": dict.fromkeys("abc", 1),
        "rules": {"tick": 1, "dispatch_delay": int(kind == "slurm"), "eviction_delay": 1},
        "workload": {"jobs": workload()},
    }


def main(kind: str, policy: str) -> None:
    scenario = described(kind)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "scenario.yaml").write_text(yaml.safe_dump(scenario))
        measures = gpuyard.simulate(folder, policy, out=folder / "run")
        jobs = pl.read_csv(folder / "run/outcomes.csv")
        waits = play_for_real(kind, policy, folder)
        evictions, given_up = (logged(folder / "state", event) for event in ("evict", "give_up"))
    jobs = jobs.with_columns(
        simulated=pl.col("first_start") - pl.col("submit"), real=pl.col("id").replace_strict(waits)
    )
    print(f"| {policy} on {kind} | real | simulated | shaken, middle 90% |\n|---|---:|---:|---:|")
    tries = shaken(scenario, policy)
    for label, some in (("funded", jobs.filter(pl.col("min_runtime") > 0)), ("all", jobs)):
        for measure, read in (("mean", np.mean), ("p90", lambda w: np.percentile(w, 90))):
            values = (f"{read(some[column].to_numpy()):.1f}" for column in ("real", "simulated"))
            low, high = np.percentile([read(row) for row in tries[label]], [5, 95])
            cells = " | ".join([*values, f"{low:.0f} to {high:.0f}"])
            print(f"| {len(some)} {label} jobs' wait, {measure} | {cells} |")
    print(f"| evictions | {len(evictions)} | {measures['preemptions']} | |")
    apart = jobs.filter((pl.col("real") - pl.col("simulated")).abs() > CLOSE_S)
    listed = ", ".join(f"{i} {a}/{b}" for i, a, b in apart.select("id", "real", "simulated").rows())
    print(f"\nGangs: {(jobs['gpus'] > 8).sum()}. Given up: {[e['reason'] for e in given_up]}.")
    print(f"{len(apart)} waits differ by over {CLOSE_S} s (real/simulated): {listed}")


if __name__ == "__main__":
    main(*sys.argv[1:])
