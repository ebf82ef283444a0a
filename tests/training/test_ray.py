"""A real Ray cluster of one node, which the tests start and stop."""

import os
import signal
import socket
import time

import numpy as np
import pytest
import ray

import gpuyard
from gpuyard.training.checkpoints import RunFolder
from tests.building import generated

SMALL = gpuyard.load_scenario(generated())
pytestmark = pytest.mark.xdist_group("ray")


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        # Ray's API server asks cloud metadata addresses where it runs, even with its dashboard
        # and usage reports off. Tasks do not need it, and these tests stay on loopback.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *args, **kwargs: None)
        context = ray.init(
            "local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1"
        )
    assert context.address_info["gcs_address"].startswith("127.0.0.1:")
    yield context.address_info["gcs_address"]
    ray.shutdown()


def test_evaluation_gives_the_same_numbers_with_and_without_ray(address):
    arguments = SMALL, ["fifo", "random", "pretrained"]
    spread = gpuyard.evaluate(*arguments, seeds="0:4", ray=address)
    assert spread == gpuyard.evaluate(*arguments, seeds="0:4")


@pytest.mark.parametrize("algo", ["es", "ars"])
def test_a_search_finds_the_same_scores_with_and_without_ray(address, tmp_path, algo):
    options = {"algo": algo, "steps": 10_000, "population": 4, "validation_seeds": 2}
    for name, where in (("ray", address), ("here", None)):
        gpuyard.train(SMALL, out=tmp_path / name, ray=where, **options)
    np.testing.assert_equal(
        *(RunFolder(tmp_path / n).load_checkpoint()[2] for n in ("ray", "here"))
    )


def test_ppo_trains_on_ray(address, tmp_path):
    options = {"steps": 2_000, "envs": 4, "rollout": 256, "validation_seeds": 2}
    gpuyard.train(SMALL, out=tmp_path, ray=address, **options)
    assert RunFolder(tmp_path).load_checkpoint()[2]["network/actor.network.linear"].any()


def test_a_task_whose_worker_dies_under_it_runs_again(address, tmp_path):
    from gpuyard.eval.workers import RayWorkers

    def die_once(marker):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(60)
        return marker.name

    assert list(RayWorkers(address).map(die_once, [(tmp_path / "task",)])) == ["task"]


def test_an_address_where_nothing_listens_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(gpuyard.InputError, match="no Ray cluster answers at"):
            gpuyard.evaluate(SMALL, "fifo", ray=f"127.0.0.1:{ours.getsockname()[1]}")
