"""A run that is interrupted, terminated or killed carries on from its last update."""

import signal
import subprocess
import time

import pytest
import yaml

import gpuyard
from gpuyard.training.checkpoints import RunFolder
from gpuyard.training.curves import costs_by_step
from tests.building import generated
from tests.command import GPUYARD, gpuyard_in

FEW = "--option validation_seeds=1"
QUICK = f"--option envs=2 --option rollout=128 {FEW}"


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_resumes_with_every_finished_update(tmp_path, monkeypatch, number, status):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated()))
    folder = RunFolder(tmp_path / "run")
    with subprocess.Popen(
        [GPUYARD, *f"train s.yaml --minutes 5 --out run {QUICK}".split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A test runner in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        seen = 0
        while seen < 6 and process.poll() is None:
            time.sleep(0.05)
            seen = folder.load_checkpoint()[1].updates if folder.has_checkpoint() else 0
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == status
    stopped = folder.load_checkpoint()[1]
    assert stopped.updates >= seen
    assert gpuyard.load_policy(folder.policy).training["scenarios"] == ["s.yaml"]
    monkeypatch.chdir(folder.path)  # from where `s.yaml` is no longer in sight
    gpuyard.train(out=".", resume=True, steps=stopped.steps + 1)
    assert folder.load_checkpoint()[1].updates == stopped.updates + 1


def test_a_run_stopped_before_its_first_update_resumes(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("gpuyard.training.runs.build_curriculum", interrupt)
        gpuyard.train("ai2-88", out=tmp_path, steps=1, rollout=16, validation_seeds=1)
    assert (
        gpuyard.load_policy(gpuyard.train(out=tmp_path, resume=True)).training["options"]["rollout"]
        == 16
    )


def test_several_seeds_train_into_their_own_folders(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated()))
    gpuyard_in(tmp_path, f"train s.yaml --algo es --steps 1 --seeds 3:5 --out runs {FEW}")
    trained = [gpuyard.load_policy(tmp_path / f"runs/seed-{n}") for n in (3, 4)]
    assert [policy.training["seed"] for policy in trained] == [3, 4]
    steps, costs = costs_by_step([tmp_path / f"runs/seed-{n}" for n in (3, 4)])
    assert steps[0] == 0 and costs.shape == (2, len(steps))
    assert "runs (2 seeds)" in (tmp_path / "runs/curve.svg").read_text()


def test_one_command_resumes_every_seed_and_eval_waits_for_that(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated()))
    out, options = tmp_path / "runs", {"envs": 2, "rollout": 64, "validation_seeds": 1}

    def interrupt(status):
        if status.fraction > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuyard.train(
            tmp_path / "s.yaml", out=out, seeds="0:3", steps=900, progress=interrupt, **options
        )
    with pytest.raises(gpuyard.InputError, match="seed-1 has not finished training; run `gpuyard"):
        gpuyard.evaluate(generated(), out)
    first = (out / "seed-0/checkpoint.safetensors").read_bytes()
    assert "seed-2: " in gpuyard_in(tmp_path, "train --resume --out runs").stdout
    (entry,) = gpuyard.evaluate(generated(), out, seeds="0:1")["results"]
    assert len(entry["training_seeds"]["costs"]) == 3 and (out / "curve.svg").exists()
    assert (out / "seed-0/checkpoint.safetensors").read_bytes() == first
