"""Training follows `--device`. Without a GPU, PyTorch's `meta` device stands in for one."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gpuyard
from gpuyard.eval.workers import Workers
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.learner import Setting
from gpuyard.training.learners.imitate import Imitation
from gpuyard.training.learners.ppo import PPO
from gpuyard.training.options import Options
from gpuyard.training.rollouts.batches import Batch
from gpuyard.training.rollouts.device import collect_on_device
from tests.building import generated

aten = torch.ops.aten
SMALL = gpuyard.load_scenario(generated())


def setting(device, **options):
    workers = Workers(2)
    options = Options(**{"envs": 2, "rollout": 16, "minibatch": 16} | options)
    return Setting(options, build_curriculum([SMALL], 0, {}, 0, workers), workers, device, None)


class Elsewhere(TorchDispatchMode):
    """Makes `meta` act like a GPU: reading back gives ones, and arithmetic on the CPU is noted."""

    def __init__(self):
        super().__init__()
        self.on_cpu, self.on_device = set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x) and x.dim()]
        if operation is aten._local_scalar_dense.default and args[0].is_meta:
            return 1.0
        if operation is aten._to_copy.default:
            if args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
                return torch.ones(args[0].shape, dtype=args[0].dtype)
        elif operation not in (aten.lift_fresh.default, aten.detach.default):
            (self.on_device if all(x.is_meta for x in tensors) else self.on_cpu).add(operation)
        return operation(*args, **kwargs)


@pytest.mark.parametrize("learner", [PPO, Imitation])
def test_every_tensor_of_an_update_follows_the_device(learner):
    with Elsewhere():
        built = learner(setting("meta"))
    with Elsewhere() as watched:
        steps, _ = built.update(9, 0.5)
    assert steps > 0 and aten.addmm.default in watched.on_device
    assert watched.on_cpu == set()


@pytest.mark.parametrize("on_device", [False, True])
def test_rollouts_record_the_probabilities_that_the_update_computes(on_device):
    """Whether they were drawn in the engine or on the device, in one thread or two."""
    ppo, rng = PPO(setting("cpu", envs=64)), np.random.default_rng(0)
    torch.nn.init.normal_(ppo.actor.output)
    if on_device:
        stretch = collect_on_device(ppo.lanes, ppo.actor, ppo.setting, rng)[-1].stretch
    else:
        stretch = ppo.lanes.collect(0, ppo.actor.weights(), 16, 0).stretch
    parts = stretch.rows, stretch.counts, stretch.cluster[:-1], stretch.can_wait, stretch.actions
    whole = Batch(*parts, ppo.device).select(np.arange(16))
    computed = whole.log_probabilities(ppo.actor(whole.decisions))
    np.testing.assert_allclose(computed.detach(), stretch.log_probabilities, atol=1e-4)


def test_mixed_precision_keeps_the_weights_in_float32():
    ppo = PPO(setting("cpu", mixed_precision=True))
    ppo.update(9, 0)
    assert ppo.weights().output.dtype == np.float32 and ppo.weights().output.any()


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
@pytest.mark.parametrize("algo", ["ppo", "imitate", "maskable-ppo"])
def test_a_run_on_a_gpu_plays_and_resumes_on_the_cpu(tmp_path, algo):
    options = {"algo": algo, "envs": 4, "rollout": 128, "mixed_precision": True}
    torch.cuda.reset_peak_memory_stats()
    policy = gpuyard.train(SMALL, out=tmp_path, device="cuda", steps=15_000, **options)
    assert torch.cuda.max_memory_allocated() > 0
    assert gpuyard.simulate(SMALL, policy)["occupancy"] > 0.5
    gpuyard.train(SMALL, out=tmp_path, device="cpu", steps=20_000, resume=True)
