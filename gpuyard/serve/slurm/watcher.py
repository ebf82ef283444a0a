"""Starting watcher.sh, which outlives the daemon so that no job stays tied to its nodes."""

import contextlib
import fcntl
import subprocess
from pathlib import Path

SCRIPT, LOG = Path(__file__).with_suffix(".sh"), "watcher.log"
MARK = ",,"  # ends each list of nodes that the daemon gives a job


def keep_watching(folder: Path, partition: str | None, lease: int) -> None:
    """A watcher keeps its log locked, so one from an earlier daemon carries on alone."""
    with (folder / LOG).open("a") as log, contextlib.suppress(BlockingIOError):
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        command = ["sh", str(SCRIPT), partition or "", f"{min(5, lease / 12):.2f}"]
        subprocess.run(
            ["sh", "-c", '"$@" &', "sh", *command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
