"""The local Slurm. Jobs belong to the unprivileged user that it runs as."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from tests.servers import script, until

PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "munged", "mariadbd")
AS_USER = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name, path=f"{os.defpath}:/usr/sbin")]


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

    def submit(self, gpus, *options, account="a", comment="", work="sleep 600"):
        shape = [f"--nodes={-(-gpus // 8)}", f"--gres=gpu:{min(gpus, 8)}"] * (gpus > 0)
        command = ["sbatch", "--parsable", "-o", "/dev/null", "-A", account, *shape, *options]
        command += [f"--comment={comment}"] * bool(comment) + [f"--wrap={work}"]
        return self.run(*AS_USER * (os.geteuid() == 0), *command).strip()

    def jobs(self):
        fields = "JobArrayID:;,State:;,NodeList:;,EligibleTime:;,ReqNodes:;,RestartCnt:;,Reason:"
        rows = (line.split(";") for line in self.run("squeue", "-hr", "-O", fields).splitlines())
        names = ("state", "nodes", "eligible", "wanted", "restarts", "reason")
        return {row[0]: SimpleNamespace(**dict(zip(names, row[1:], strict=True))) for row in rows}

    def running(self):
        return {name: job.nodes for name, job in self.jobs().items() if job.state == "RUNNING"}

    def clear(self):
        if jobs := self.jobs():
            self.run("scancel", "--quiet", *jobs)
        until(lambda: not self.jobs())

    def restart(self):
        script("local-slurm", "restart", self.folder)
