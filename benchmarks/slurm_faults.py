"""A seeded run on a real Slurm in which the daemon is killed, slurmctld restarts and requests fail.

    python -m benchmarks.slurm_faults [SEED]

It takes about ten minutes. It fails unless, by Slurm's accounting and the jobs' own records, every
job finished once, and none was evicted while protected, without its consent or without a warning.
The seed fixes the jobs, the times of the faults, and which requests fail by their number.

With an odd seed, the daemon is killed for good during a victim's grace period. That victim's node
is then drained for good, and its jobs are requeued. Every job must still finish, with no --release.
"""

import contextlib
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tests.command import gpuyard_in
from tests.servers import logged, serve, stand_in, until
from tests.servers.slurm import is_watched, local_slurm, resuming_sleep, stop_watcher

HOSTS, JOBS, ARRIVALS_S, KILLS, RESTARTS, GRACE_S = 4, 60, 360, 5, 2, 3
FLAGS = f"slurm --apply --interval 1 --lease 20 --grace {GRACE_S} --timeout 60 --state state"
COMMENTS = {  # and for how long each protects a job
    "min_runtime=0": 0,
    "min_runtime=15": 15,
    "": np.inf,
    "min_runtime=0 resumable=false": np.inf,
}
# Of the commands that change something, and of those that read, these many in a hundred fail. Half
# of the failures come after the command has had its effect, as when only the answer is lost.
FAILING = """
echo >>{folder}/calls; RANDOM=$(({seed} * 100000 + $(wc -l <{folder}/calls))); : $RANDOM
case "$*" in *update*|*create*|*requeue*|*signal*) rate=10 ;; *) rate=1 ;; esac
if ((RANDOM % 100 < rate)); then
  ((RANDOM % 2)) && $real "$@" >/dev/null
  errors=("Socket timed out on send/recv operation" "Unable to contact slurm controller")
  echo "${{errors[RANDOM % 2]}}" | tee -a {folder}/errors >&2; exit 1
fi"""


def plan(seed: int) -> list[tuple[float, str, dict[str, Any]]]:
    rng, events = np.random.default_rng(seed), []
    for _ in range(JOBS):
        job = {
            "gpus": int(rng.choice([2, 4, 8, 16])),
            "account": str(rng.choice(list("abc"), p=[0.6, 0.3, 0.1])),
            "comment": str(rng.choice(list(COMMENTS), p=[0.4, 0.4, 0.1, 0.1])),
            "seconds": int(rng.integers(10, 45)),
        }
        events.append((rng.uniform(0, ARRIVALS_S), "submit", job))
    for number in range(KILLS):  # some outlast the lease, so that Slurm takes over
        at = (number + rng.uniform(0.4, 0.6)) * ARRIVALS_S / KILLS
        events += [(at, "kill", {}), (at + rng.uniform(0, 20), "revive", {})]
    events += [(rng.uniform(0, ARRIVALS_S), "restart", {}) for _ in range(RESTARTS)]
    if seed % 2:  # in place of the last kill
        events[JOBS + 2 * KILLS - 2 : JOBS + 2 * KILLS] = [(at, "abandon", {})]
    return sorted(events, key=lambda event: event[0])


def drain(slurm: Any, node: str) -> list[str]:
    """Returns the jobs that were on the node."""
    slurm.run("scontrol", "update", f"NodeName={node}", "State=drain", "Reason=repairs")
    jobs = slurm.run("squeue", "-h", "-t", "running", "-w", node, "-o", "%i").split()
    for job in jobs:
        with contextlib.suppress(AssertionError):  # it has just finished
            slurm.run("scontrol", "requeue", "Incomplete", job)
    return jobs


def play(slurm: Any, seed: int, folder: Path) -> tuple[dict[str, str], dict[str, float]]:
    """Returns each job's comment, and when some were drained, once the queue is empty."""
    for command in ("scontrol", "squeue", "scancel"):
        stand_in(folder, command, FAILING.format(folder=folder, seed=seed))
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    daemon, comments, killed = serve(folder, FLAGS, environment), {}, False
    state, drained = folder / "state", {}

    def supervise() -> None:
        """As systemd would. The daemon gives up by itself only if its first pass fails."""
        nonlocal daemon
        if daemon.poll() is not None and not killed:
            assert "Traceback" not in (said := (folder / "output.txt").read_text()), said
            daemon = serve(folder, FLAGS, environment)
        time.sleep(0.5)

    try:
        until(lambda: logged(state, "scontrol"), supervise, seconds=900)
        began = time.monotonic()
        for at, event, job in plan(seed):
            while time.monotonic() < began + at:
                supervise()
            if event == "submit":
                work = resuming_sleep(job.pop("seconds"))
                comments[slurm.submit(**job, work=work)] = job["comment"]
            elif event == "restart":
                slurm.restart()
            elif event == "abandon":
                warned = len(logged(state, "warn"))
                with contextlib.suppress(AssertionError):  # then the last victim's node will do
                    until(lambda warned=warned: logged(state, "warn")[warned:], supervise, 60)
                daemon.kill()
                killed, job_id = True, logged(state, "warn")[-1]["by"]
                *_, start = (each for each in logged(state, "start") if each["job"] == job_id)
                now = time.time() - 1
                drained = dict.fromkeys(drain(slurm, start["hosts"][0]), now)
            elif killed := event == "kill":
                daemon.kill()
        until(lambda: not slurm.jobs(), supervise, seconds=1200)
        if killed:
            until(lambda: not is_watched(state))
    finally:
        daemon.kill()
        daemon.wait()
        stop_watcher(state)
    return comments, drained


def check(slurm: Any, comments: dict[str, str], drained: dict[str, float]) -> Counter[str]:
    def stays() -> dict[str, list[tuple[str, str, str]]]:
        found = defaultdict(list)
        listed = slurm.run("sacct", "-aXDnP", "-S", "now-1day", "-o", "JobID,State,Start,End")
        for job, state, start, end in (line.split("|") for line in listed.splitlines()):
            found[job].append((state, start, end))
        return found

    with contextlib.suppress(AssertionError):  # the accounting lags; what is missing counts below
        until(lambda: all(own[-1][0] == "COMPLETED" for own in stays().values()), seconds=60)
    wrong: Counter[str] = Counter()
    accounts = stays()
    for job, comment in comments.items():
        states = Counter(state for state, _, _ in accounts[job])
        wrong["lost, or finished twice"] += states["COMPLETED"] != 1
        wrong["finished with work left"] += int((slurm.folder / f"{job}.left").read_text()) > 0
        file = slurm.folder / f"{job}.warned"
        warnings = [*map(int, file.read_text().split())] if file.exists() else []
        for start, end in (
            (int(a), int(b)) for state, a, b in accounts[job] if state == "REQUEUED"
        ):
            if end >= drained.get(job, np.inf):
                continue
            wrong["evicted while protected, or without consent"] += end - start < COMMENTS[comment]
            wrong["evicted without a warning"] += not any(start <= at <= end for at in warnings)
    return wrong


def main(seed: int = 0) -> None:
    with local_slurm(HOSTS, "JobSubmitPlugins=lua") as slurm, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wrong = check(slurm, *play(slurm, seed, folder))
        gpuyard_in(folder, "serve slurm --state state --release")
        stop_watcher(folder / "state")
        wrong["left in force"] = slurm.run("scontrol", "show", "res").count("gpuyard")
        events = {e: len(logged(folder / "state", e)) for e in ("start", "evict", "give_up")}
        freed = (folder / "state/watcher.log").read_text().count("may use any node")
        errors = len((folder / "errors").read_text().splitlines())
    print(
        f"Seed {seed}: {JOBS} jobs, {KILLS} kills, {RESTARTS} restarts, {errors} failed commands."
    )
    print(f"The daemon came back: {not seed % 2}. Jobs that the watcher freed: {freed}.")
    print(f"The daemon's events: {events}. Load average: {os.getloadavg()[2]:.1f}.")
    print(*(f"{what}: {count}" for what, count in wrong.items()), sep="\n")
    assert events["evict"] and not wrong.total()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
