"""Training follows `--device`. Without a GPU, PyTorch's `meta` device stands in for one."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gpuyard
from gpuyard.eval.workers import Workers
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.imitate import Imitation
from gpuyard.training.learners.ppo import PPO
from gpuyard.training.options import Options
from gpuyard.training.rollouts.batches import Batch
from tests.building import generated

aten = torch.ops.aten
SMALL = gpuyard.load_scenario(generated())


def context(device, **options):
    workers = Workers(2)
    options = Options(**{"envs": 2, "rollout": 16, "minibatch": 16} | options)
    curriculum = build_curriculum([SMALL], options, workers)
    return LearnerContext(
        options, curriculum, workers, torch.device(device), network=options.network
    )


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


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (PPO, {"inference": "engine"}),
        (PPO, {"inference": "device"}),
        (PPO, {"network": "attention"}),
        (PPO, {"network": "graph"}),
        (Imitation, {}),
    ],
)
def test_every_tensor_of_an_update_follows_the_device(learner, options):
    with Elsewhere():
        built = learner(context("meta", **options))
    with Elsewhere() as watched:
        steps, _ = built.update(0, 0.5)
    assert steps > 0 and aten.addmm.default in watched.on_device
    assert watched.on_cpu == set()


@pytest.mark.parametrize(
    "options", [{}, {"inference": "device"}, {"network": "attention"}, {"network": "graph"}]
)
def test_rollouts_record_the_probabilities_that_the_update_computes(options):
    """Whether they were drawn in the engine or by PyTorch, in one thread or two."""
    ppo = PPO(context("cpu", envs=64, **options))
    for weight in ppo.actor.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    trajectories = ppo._rollout(np.random.default_rng(0))[-1].trajectories
    recorded = np.concatenate([each.logprobs for each in trajectories])
    whole = Batch.of(trajectories, ppo.device).select(np.arange(len(recorded)))
    np.testing.assert_allclose(whole.logprobs(ppo.actor(whole.obs)).detach(), recorded, atol=1e-4)
    assert len({tuple(each.actions) for each in trajectories}) > 1, "the forks part"
    assert len({each.obs.cluster[0].tobytes() for each in trajectories}) == 1, "from one state"


def test_an_untrained_actor_has_the_entropy_of_a_uniform_choice():
    ppo = PPO(context("cpu"))
    batch = Batch.of(ppo._rollout(np.random.default_rng(0))[0].trajectories, ppo.device)
    legal = batch.decisions.tables["candidate"].counts + batch.can_wait
    _, entropy = ppo._evaluate(batch, np.arange(len(legal)))
    assert entropy.item() == pytest.approx(np.log(legal).mean(), rel=1e-4)


def test_the_entropy_bonus_makes_a_confident_actor_less_sure():
    def entropy_after_updates(ent_coef):
        ppo = PPO(context("cpu", first_guess=True, ent_coef=ent_coef, learning_rate=0.03))
        batch = Batch.of(ppo._rollout(np.random.default_rng(0))[0].trajectories, ppo.device)
        for number in range(5):
            ppo.update(number, 0)
        return ppo._evaluate(batch, np.arange(len(batch.actions)))[1].item()

    assert entropy_after_updates(10) > 1.2 * entropy_after_updates(0)


def test_under_mixed_precision_the_ratio_is_one_before_any_update():
    ppo = PPO(context("cpu", mixed_precision=True, first_guess=True, minibatch=4096))
    torch.nn.init.normal_(ppo.actor.network.output, std=5)
    assert ppo.update(9, 0)[1]["approx_kl"] == 0
    assert ppo.policy().weights.output.dtype == np.float32


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
@pytest.mark.parametrize("algo", ["ppo", "imitate", "maskable-ppo"])
@pytest.mark.parametrize("network", ["mlp", "attention"])
def test_a_run_on_a_gpu_plays_and_resumes_on_the_cpu(tmp_path, algo, network):
    options = {
        "network": network,
        "algo": algo,
        "envs": 4,
        "rollout": 128,
        "mixed_precision": True,
        "inference": "device",
    }
    torch.cuda.reset_peak_memory_stats()
    policy = gpuyard.train(SMALL, out=tmp_path, device="cuda", steps=15_000, **options)
    assert torch.cuda.max_memory_allocated() > 0
    assert gpuyard.simulate(SMALL, policy)["occupancy"] > 0.5
    gpuyard.train(SMALL, out=tmp_path, device="cpu", steps=20_000, resume=True)
