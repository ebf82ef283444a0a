"""What `serve slurm --apply` costs a real Slurm on which many jobs wait. Prints Markdown.

    python -m benchmarks.slurm_load [JOBS]

It takes about three minutes. The requests are slurmctld's own counts, from `sdiag`. The daemon runs
with its defaults.
"""

import os
import re
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

from tests.servers import logged, serve, until
from tests.servers.slurm import local_slurm

MEASURED_S = 90
SETTINGS = ("SchedulerParameters=sched_interval=60", "PriorityWeightAge=1000")  # the default pace


def passes(folder: Path) -> tuple[float, float]:
    """How many have ended, and their seconds in all."""
    address = until(lambda: re.search(r"http://\S+", (folder / "output.txt").read_text()))[0]
    text = urllib.request.urlopen(address).read().decode()
    count, seconds = (re.search(rf"pass_seconds_{k} (\S+)", text) for k in ("count", "sum"))
    assert count and seconds
    return float(count[1]), float(seconds[1])


def cpu_seconds(pid: int) -> float:
    """With those of the commands that it has run."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(slurm: Any, folder: Path) -> dict[str, str]:
    ages, at_start = slurm.jobs(), slurm.requests()
    daemon = serve(folder, "slurm --apply --metrics-port 0")
    try:
        until(lambda: passes(folder)[0] >= 2 or time.sleep(2), seconds=900)
        before = (time.monotonic(), cpu_seconds(daemon.pid), *passes(folder))
        requests = slurm.requests()
        time.sleep(MEASURED_S)
        made: Counter[str] = slurm.requests() - requests
        after = (time.monotonic(), cpu_seconds(daemon.pid), *passes(folder))
    finally:
        daemon.kill()
        daemon.wait()
    seconds, cpu, count, in_passes = (b - a for a, b in zip(before, after, strict=True))
    state, jobs = folder / "gpuyard-slurm", slurm.jobs()
    reasons = sum("AdminComment" in str(line["arguments"]) for line in logged(state, "scontrol"))
    reset = sum(
        (job.eligible, job.accrued) != (ages[name].eligible, ages[name].accrued)
        for name, job in jobs.items()
    )
    assert reasons and not logged(state, "trouble") and not logged(state, "start")
    print(f"<!-- {dict(made)} -->")
    return {
        "requests a second": f"{made.total() / seconds:.1f}",
        "of them, changes to jobs": f"{made['REQUEST_UPDATE_JOB'] / seconds:.1f}",
        "requests in the first two passes": f"{(requests - at_start).total():,}",
        "a pass, seconds": f"{in_passes / count:.2f}",
        "a pass, CPU-seconds with Slurm's commands": f"{cpu / count:.2f}",
        "jobs whose Eligible or age was reset": f"{reset:,}",
        "load average": f"{os.getloadavg()[0]:.1f}",
    }


def main(count: int = 5000) -> None:
    with local_slurm(4, *SETTINGS) as slurm, tempfile.TemporaryDirectory() as name:
        blocker = slurm.submit(32, work="sleep 3600")
        until(lambda: blocker in slurm.running())
        for number in range(count):
            gpus, account = 2 ** (number % 5), "abc"[number % 3]
            slurm.submit(gpus, f"--time={10 + number % 500}", account=account)
        until(lambda: all(job.accrued.isdecimal() for job in slurm.jobs().values()))
        figures = measure(slurm, Path(name))
    print(f"| {count:,} jobs wait | |\n|---|---:|")
    print(*(f"| {what} | {figure} |" for what, figure in figures.items()), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
