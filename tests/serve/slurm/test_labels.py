"""A scenario's rules name Slurm's jobs as an imported log does."""

import pytest

pytestmark = pytest.mark.xdist_group("slurm")


def test_a_job_has_its_user_partition_and_qos(slurm, start_daemon):
    job = slurm.submit(1, "--hold")
    terms = start_daemon(apply=False).cluster.read({}).jobs[job].terms
    printed = slurm.run("squeue", "-h", "-j", job, "-o", "%u %P %q").split()
    assert [terms[label] for label in ("user", "queue", "qos")] == printed
