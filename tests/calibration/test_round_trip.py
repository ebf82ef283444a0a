"""`today.yaml` is today: a log that is imported and played gives the log again."""

import numpy as np
import polars as pl
import pytest

import gpuyard
from gpuyard.traces.slurm.sacct import COMMAND
from tests.building import play
from tests.command import gpuyard_in
from tests.servers import until


@pytest.mark.parametrize("side", ["today", "scenario"])
def test_a_job_that_is_not_evicted_takes_its_recorded_time_on_either_side(tmp_path, side):
    (tmp_path / "log.csv").write_text("id,submit,duration,gpus\na,0,100,8\nb,10,50,8\n")
    log = gpuyard.import_log(tmp_path / "log.csv", tmp_path / "log", gpus=8)
    assert [(s.start, s.end) for s in play(getattr(log, side)).stays] == [(0, 100), (100, 150)]


@pytest.mark.xdist_group("slurm")
def test_the_waits_on_a_real_slurm_are_reproduced(slurm_server, tmp_path):
    """Three waves of jobs each fill both hosts. Slurm takes up to a second to start the next wave,
    which no log counts as run time, so the waits are long beside that."""
    slurm = slurm_server
    slurm.clear()
    jobs = [(16, 15), *[(4, 4)] * 4, *[(2, 1)] * 8]
    ids = [slurm.submit(gpus, "--time=1", work=f"sleep {seconds}") for gpus, seconds in jobs]
    sacct = [*COMMAND.replace("YYYY-MM-DD", "now-1hour").split(), "--jobs", ",".join(ids)]
    until(lambda: not slurm.jobs())
    until(lambda: slurm.run(*sacct).count("COMPLETED") == len(ids))
    (tmp_path / "sacct.txt").write_text(slurm.run(*sacct))
    (tmp_path / "nodes.txt").write_text(slurm.run("scontrol", "show", "nodes", "-o"))
    (tmp_path / "config.txt").write_text(slurm.run("scontrol", "show", "config"))

    gpuyard_in(tmp_path, "import sacct.txt --nodes nodes.txt --config config.txt --out log")
    played = gpuyard.simulate(tmp_path / "log/today.yaml")
    recorded = pl.read_csv(tmp_path / "log/jobs.csv")["recorded_wait"].to_numpy()
    assert len(recorded) == len(ids) and recorded.mean() > 5
    assert played["wait_mean"] == pytest.approx(recorded.mean(), rel=0.2)
    assert played["wait_p90"] == pytest.approx(np.percentile(recorded, 90), rel=0.2)
