"""Running Slurm's commands, and reading the `Key=value` records that `scontrol` prints."""

import itertools
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable

from gpuyard.serve.cluster import FatalError, RefusedError, TransientError, UnreachableError
from gpuyard.serve.monitoring import Monitor

Record = dict[str, str]
Version = tuple[int, int]

# The releases whose fields were checked.
KNOWN_VERSIONS = ((22, 5), (23, 2), (23, 11), (24, 5), (24, 11), (25, 5), (25, 11), (26, 5))
TIMEOUT_S = 60
NO_ANSWER = ("Unable to contact", "Connection refused")
TRY_AGAIN = ("Socket timed out", "Zero Bytes", "temporarily", "Unexpected message", "standby mode")


def run(*command: str) -> str:
    # The user's own defaults for these commands would change what they print and do.
    defaults = ("SQUEUE_", "SACCT_", "SCANCEL_", "SCONTROL_")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(defaults)}
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_S,
            env=inherited | {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC"},
            stdin=subprocess.DEVNULL,
        )
    except FileNotFoundError:
        raise UnreachableError(
            f"{command[0]} is not on the PATH; run this where Slurm is"
        ) from None
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"{command[0]} gave no answer in {TIMEOUT_S} s") from None
    if done.returncode:
        said = done.stderr.strip() or done.stdout.strip() or "it failed"
        for kind, signs in ((UnreachableError, NO_ANSWER), (TransientError, TRY_AGAIN)):
            for line in said.splitlines():
                if any(sign in line for sign in signs):
                    raise kind(f"{command[0]}: {line}")
        raise RefusedError(f"{command[0]}: {said.splitlines()[-1]}")
    return done.stdout


def change(monitor: Monitor, *command: str) -> None:
    """Run a command that changes something, and keep it in the decision log."""
    monitor.log(command[0], quiet=True, arguments=command[1:])
    run(*command)


def update_jobs(monitor: Monitor, jobs: Iterable[str], *settings: str) -> None:
    change(monitor, "scontrol", "update", f"JobId={job_list(jobs)}", *settings)


def job_list(jobs: Iterable[str]) -> str:
    """An array's tasks go in ranges. Slurm then changes them in one request, and keeps them as
    one record."""
    plain, tasks = [], defaultdict(list)
    for job in jobs:
        array, _, task = job.partition("_")
        if task:
            tasks[array].append(int(task))
        else:
            plain.append(job)
    for array, numbers in tasks.items():
        runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
        spans = ([number for _, number in run] for _, run in runs)
        listed = ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
        plain.append(f"{array}_[{listed}]" if numbers[1:] else f"{array}_{listed}")
    return ",".join(plain)


def show(*what: str) -> list[Record]:
    return [record_of(line) for line in run("scontrol", "--all", "-o", "show", *what).split("\n")]


def record_of(line: str) -> Record:
    # Free text, such as a comment, comes late, so the first value of each key is the real one.
    return dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line)))


def read_config() -> Record:
    return dict(re.findall(r"^(\w+) *= *(.*)$", run("scontrol", "show", "config"), re.MULTILINE))


def version_in(text: str) -> Version:
    """(0, 0) where there is none."""
    match = re.search(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else (0, 0)


def require_known(version: Version) -> None:
    if version not in KNOWN_VERSIONS:
        first, *_, last, found = (
            f"{year}.{month:02}" for year, month in (*KNOWN_VERSIONS, version)
        )
        raise FatalError(
            f"--apply: this is Slurm {found}; gpuyard knows the fields of {first} to {last}, and"
            " could misread this one's. Shadow mode still works"
        )


def seconds_at(text: str) -> int:
    """A time that Slurm printed. 0 where there is none."""
    return int(text) if text.isdecimal() else 0


def date(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
