"""What Slurm's accounting knows: past usage, and the accounts' shares."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import Any

from gpuyard.serve.cluster import Stay
from gpuyard.serve.slurm.commands import date, run
from gpuyard.traces.declarations import declared, in_comment
from gpuyard.traces.slurm.notation import gpus_in
from gpuyard.traces.slurm.shares import read_sshare

# The first and last are not read: they take the line break between two jobs.
FIELDS = ("Cluster%1", "JobID", "Start", "End", "Account", "AllocTRES", "Comment", "UID")


def past_stays(since: int, partition: str | None) -> Iterator[Stay]:
    scope = [f"--partition={partition}"] if partition else []
    mark, now = secrets.token_hex(8), int(time.time())
    command = ["sacct", "-a", "-X", "-D", "-n", "-P", f"--delimiter={mark}", *scope]
    cells = run(*command, "-S", date(max(since, 1)), "-o", ",".join(FIELDS)).split(mark)
    step = len(FIELDS) - 1
    for at in range(1, len(cells) - step + 1, step):
        job, start, end, account, tres, comment = cells[at : at + step - 1]
        # A running job's comment is not stored yet, so that stay is taken from the queue.
        if start.isdecimal() and end.isdecimal() and (gpus := gpus_in(tres)[0]):
            terms: dict[str, Any] = {}
            with contextlib.suppress(ValueError):
                terms = declared(in_comment(comment))
            yield Stay(job, int(start), min(int(end), now), account, gpus, terms.get("min_runtime"))


def shares() -> dict[str, Any] | None:
    return read_sshare(run("sshare", "-a", "-P", "-o", "Account,User,RawShares"))
