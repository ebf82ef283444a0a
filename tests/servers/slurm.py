"""The local Slurm. Jobs belong to the unprivileged user that it runs as."""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from tests.servers import script, until

PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd")
COLUMNS = {
    "state": "State",
    "nodes": "NodeList",
    "eligible": "EligibleTime",
    "accrued": "AccrueTime",
    "wanted": "ReqNodes",
    "nice": "Nice",
    "licenses": "Licenses",
    "restarts": "RestartCnt",
    "reason": "Reason",
    "told": "admin_comment",
}
AS_USER = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
AS_USER *= os.geteuid() == 0


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name, path=f"{os.defpath}:/usr/sbin")]


def resuming_sleep(seconds):
    """A job's script. It keeps the milliseconds of work left in ID.left, so that it resumes after
    a requeue, and the time of each warning in ID.warned."""
    return f"""trap stopped=1 TERM; trap 'date +%s >>$SLURM_JOB_ID.warned' URG
left=$(cat $SLURM_JOB_ID.left || echo {1000 * seconds}); end=$(($(date +%s%3N) + left))
while [ $left -gt 0 ] && [ -z "$stopped" ]; do
    sleep ${{left}}e-3 & wait; left=$((end - $(date +%s%3N)))
done
echo $left >$SLURM_JOB_ID.left"""


def is_watched(state):
    """Whether the watcher of a daemon with this state folder runs."""
    with (state / "watcher.log").open("a") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def stop_watcher(state):
    if is_watched(state):
        pids = until(lambda: re.findall(r"Process (\d+)", (state / "watcher.log").read_text()))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(os.getpgid(int(pids[-1])), signal.SIGTERM)


@contextlib.contextmanager
def local_slurm(hosts=4, *settings):
    """While it is up, SLURM_CONF points at it."""
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        slurm, before = LocalSlurm(Path(parent, "slurm")), os.environ.get("SLURM_CONF")
        os.environ["SLURM_CONF"] = str(slurm.folder / "slurm.conf")
        try:
            script("local-slurm", "start", slurm.folder, hosts, *settings)
            yield slurm
        finally:
            script("local-slurm", "stop", slurm.folder)
            del os.environ["SLURM_CONF"]
            os.environ |= {"SLURM_CONF": before} if before else {}


class LocalSlurm:
    def __init__(self, folder):
        self.folder = folder

    def run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.folder,
            capture_output=True,
            text=True,
            env=os.environ | {"SLURM_TIME_FORMAT": "%s"},
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def submit(self, gpus, *options, account="a", comment="", work="exec sleep 600"):
        """Slurm takes four seconds longer to end a job whose shell has a child."""
        shape = [f"--nodes={-(-gpus // 8)}", f"--gres=gpu:{min(gpus, 8)}"] * (gpus > 0)
        command = ["sbatch", "--parsable", "-o", "/dev/null", "-A", account, *shape, *options]
        command[1:1] = [f"--comment={comment}"] * bool(comment) + [f"--wrap={work}"]
        return self.run(*AS_USER, *command).strip()

    def jobs(self):
        fields = ",".join(f"{field}:^" for field in ("JobArrayID", *COLUMNS.values()))
        lines = self.run("squeue", "-hr", "-O", fields).splitlines()
        rows = (line.split("^")[:-1] for line in lines)
        return {row[0]: SimpleNamespace(**dict(zip(COLUMNS, row[1:], strict=True))) for row in rows}

    def requests(self):
        """How many of each kind slurmctld has had, not counting this one."""
        by_type = self.run("sdiag").partition("by message type")[2].partition("by user")[0]
        counts = re.findall(r"(REQUEST_\w+) .* count:(\d+)", by_type)
        return Counter({kind: int(n) for kind, n in counts if kind != "REQUEST_STATS_INFO"})

    def running(self):
        return {name: job.nodes for name, job in self.jobs().items() if job.state == "RUNNING"}

    def clear(self):
        if jobs := self.jobs():
            self.run("scancel", "--quiet", *jobs)
        until(lambda: not self.jobs())
        for name in re.findall(r"ReservationName=(\S+)", self.run("scontrol", "show", "res")):
            time.sleep(1)  # as `Gate.remove` does, and for its reason
            self.run("scontrol", "delete", f"ReservationName={name}")

    @contextlib.contextmanager
    def configured(self, lines, other_lines):
        """With other lines in slurm.conf for a while."""
        file = self.folder / "slurm.conf"
        text = file.read_text()
        file.write_text(text.replace(lines, other_lines))
        try:
            self.restart()
            yield
        finally:
            file.write_text(text)
            self.restart()

    def restart(self):
        script("local-slurm", "restart", self.folder)
