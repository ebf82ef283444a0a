"""The daemon's load on a real Kubernetes API server while thousands of jobs wait. Prints Markdown.

    python -m benchmarks.kubernetes_load [JOBS [POLICY]]

The cluster has 1,024 GPUs, and is full. Beside the daemon's figures are those of a plain list of
the same pods, which a scheduler with no watch would need for each pass.
"""

import json
import os
import random
import re
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.servers import serve, until
from tests.servers.kubernetes import LocalKubernetes, local_kubernetes
from tests.servers.kubernetes_proxy import Proxy

NODES, SECONDS, INTERVAL_S = 128, 120, 5
SHAPES = [(1, 1), (1, 2), (1, 4), (1, 8), (2, 8), (4, 2)]  # pods, and the GPUs of each
KINDS = ("events", "/status", "leases", "watch", "binding")  # of request, by a word in the path
CHANCES = [40, 20, 15, 15, 7, 3]


def fill(kube: LocalKubernetes, jobs: int) -> None:
    rng = random.Random(0)
    for number in range(NODES):
        kube.add_node(f"n{number}")
        kube.add_pod(f"running-{number}", 8, rng.choice("abc"), nodeName=f"n{number}")
    for number, (pods, gpus) in enumerate(rng.choices(SHAPES, CHANCES, k=jobs)):
        terms = {"min-runtime": rng.choice(["0", "1h", "8h"]), "estimate": "12h"}
        kube.add_gang(f"job{number}", pods, gpus=gpus, namespace=rng.choice("abc"), terms=terms)


def passes_so_far(folder: Path) -> tuple[float, float]:
    """How many, and their wall time in all."""
    if not (address := re.search(r"http://\S+", (folder / "output.txt").read_text())):
        return 0, 0
    text = urllib.request.urlopen(address[0]).read().decode()
    values = {
        s.name: s.value for each in text_string_to_metric_families(text) for s in each.samples
    }
    return values["gpuyard_pass_seconds_count"], values["gpuyard_pass_seconds_sum"]


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(
    proxy: Proxy, folder: Path, pid: int, each_second: Callable[[], None]
) -> dict[str, str]:
    def totals() -> tuple[float, ...]:
        return (*passes_so_far(folder), cpu_seconds(pid), proxy.bytes, time.monotonic())

    before, first, loads = totals(), len(proxy.requests), []
    for _ in range(SECONDS):
        each_second()
        loads.append(os.getloadavg()[0])
        time.sleep(1)
    passes, wall, cpu, size, seconds = (b - a for a, b in zip(before, totals(), strict=True))
    kinds = Counter(
        next((kind for kind in KINDS if kind in path), "other")
        for _, path in proxy.requests[first:]
    )
    return {
        "requests a second": f"{kinds.total() / seconds:.2f}",
        **{
            f"of which {kind.strip('/')}": f"{kinds[kind] / seconds:.2f}"
            for kind in (*KINDS, "other")
        },
        "kB received a second": f"{size / seconds / 1e3:.1f}",
        "CPU seconds a pass": f"{cpu / passes:.3f}",
        "wall seconds a pass": f"{wall / passes:.3f}",
        "the machine's load average": f"{sum(loads) / len(loads):.1f}",
    }


def main(jobs: str = "5000", policy: str = "pretrained") -> None:
    with local_kubernetes() as kube, tempfile.TemporaryDirectory() as name:
        fill(kube, int(jobs))
        folder, running = Path(name), kube.pods()
        to_end = [(n, p["metadata"]["namespace"]) for n, p in running.items() if "running" in n]

        def end_one() -> None:
            if random.random() < 0.25:
                kube.call("DELETE", "Pod", *to_end.pop(), gracePeriodSeconds=0)

        random.seed(0)
        with Proxy(kube, folder / "kubeconfig") as proxy:
            flags = f"--kubeconfig {proxy.kubeconfig} --policy {policy} --interval {INTERVAL_S}"
            with serve(folder, f"kubernetes --apply {flags} --metrics-port 0") as daemon:
                try:
                    until(lambda: passes_so_far(folder)[0] >= 2, seconds=900)
                    still = measure(proxy, folder, daemon.pid, lambda: None)
                    busy = measure(proxy, folder, daemon.pid, end_one)
                    status = Path(f"/proc/{daemon.pid}/status").read_text()
                finally:
                    daemon.terminate()
        began = time.process_time()
        listed = kube.admin.open("GET", "/api/v1/pods", {}, 120).data
        pods, cpu = len(json.loads(listed)["items"]), time.process_time() - began
    print(f"| {jobs} jobs, {policy} | nothing changes | a node comes free every 4 s |")
    print("|---|---:|---:|")
    for label in still:
        print(f"| {label} | {still[label]} | {busy[label]} |")
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1e3
    print(
        f"\nPeak memory: {peak:.0f} MB. One list of the {pods} pods is {len(listed) / 1e6:.1f} MB,"
    )
    print(f"and takes {cpu:.2f} CPU seconds to receive and parse.")


if __name__ == "__main__":
    main(*sys.argv[1:])
