"""Seeded runs on a real Kubernetes API server, with kills, restarts and errors. Prints Markdown.

    python -m benchmarks.kubernetes_faults [SEEDS]

Each seed takes about five minutes, in real time. It exits with 1 if any rule was broken.
"""

import sys
import tempfile
from pathlib import Path

from tests.servers.kubernetes import local_kubernetes
from tests.servers.kubernetes_faults import FREEZE, KILL, RESTART, FaultyRun

NODES, JOBS, LIMIT_S = 3, 100, 900
MISHAPS = [KILL, KILL, KILL, FREEZE, RESTART, RESTART]
COLUMNS = ("jobs finished", "evictions", "mishaps", "requests", "requests spoiled")


def main(seeds: int = 3) -> int:
    print(f"| seed | {' | '.join(COLUMNS)} | leaders that acted | violations |")
    print("|---:" * (len(COLUMNS) + 3) + "|")
    violations = []
    for seed in range(seeds):
        with local_kubernetes() as kube, tempfile.TemporaryDirectory() as folder:
            for number in range(NODES):
                kube.add_node(f"n{number}")
            run = FaultyRun(kube, Path(folder), seed)
            run.play(JOBS, MISHAPS, LIMIT_S)
        counts = [run.counts[name] for name in (*COLUMNS, "leaders that acted")]
        print("|", " | ".join(map(str, [seed, *counts, len(run.violations)])), "|", flush=True)
        violations += run.violations
    print(*violations, sep="\n")
    return int(bool(violations))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
