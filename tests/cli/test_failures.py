"""When memory or the disk runs out, or a file has rotted, a command ends with one line."""

import os
import resource
import subprocess
import sys
import threading

import numpy as np
import pytest
import yaml

import gpuyard
from gpuyard.cli.failures import message_for
from gpuyard.training.checkpoints import Counters, RunFolder
from gpuyard.training.options import Options
from tests.building import funded, scenario
from tests.command import gpuyard_in

# The limit comes once the engine is loaded, so that it does not depend on the libraries' size.
SHORT_OF_MEMORY = """
import resource, gpuyard
from gpuyard.cli.app import main
gpuyard.simulate(gpuyard.load_scenario("s.yaml", {"horizon": 60}), out="short")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
@pytest.mark.parametrize("duration", ["30d", "2d"], ids=["while playing", "while writing"])
def test_a_run_that_outgrows_the_memory(tmp_path, duration):
    jobs = [funded(8, duration, team=team, min_runtime=1) for team in "ab"]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario(jobs, tick=1)))
    command = [sys.executable, "-c", SHORT_OF_MEMORY, "simulate", "s.yaml", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("error: out of memory. Use a shorter scenario")
    assert not list((tmp_path / "out").iterdir())


def test_pytorch_and_threads_have_their_own_words_for_it():
    import torch

    with pytest.raises(RuntimeError) as tensor:
        torch.empty(2**58)
    usual = threading.stack_size(2**58)
    try:
        with pytest.raises(RuntimeError) as thread:
            threading.Thread().start()
    finally:
        threading.stack_size(usual)
    for caught in (tensor, thread):
        assert "lower `envs`" in message_for(caught.value, "train")
    assert message_for(RuntimeError("a fault in a user's policy"), "train") is None


def test_a_full_disk_under_tensorboard(tmp_path):
    from gpuyard.training.tensorboard import TensorBoardLog

    log, limits = TensorBoardLog(tmp_path, 0), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(gpuyard.InputError, match="agent: cannot write there: File too large"):
            log.update(1, {"loss": 1.0})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_flipped_bit_in_a_checkpoint(tmp_path):
    RunFolder(tmp_path).save_checkpoint(Options(), Counters(), {"weights": np.ones(64)})
    content = bytearray((path := tmp_path / "checkpoint.safetensors").read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)
    with pytest.raises(gpuyard.InputError, match="does not match its checksum"):
        gpuyard.train(out=tmp_path, resume=True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every name is Unicode")
def test_a_file_whose_name_is_not_utf_8(tmp_path):
    name = os.fsdecode(b"caf\xe9.yaml")
    (tmp_path / name).write_text(yaml.safe_dump(scenario([funded(1)])))
    error = gpuyard_in(tmp_path, f"eval {name} --policy fifo --out out", 1).stderr.splitlines()[-1]
    assert "is not UTF-8 text; rename it" in error and r"caf\udce9.yaml" in error
