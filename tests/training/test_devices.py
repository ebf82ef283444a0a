"""Training follows `--device`. Without a GPU, PyTorch's `meta` device stands in for one."""

import dataclasses
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gpuyard
from gpuyard.eval.workers import Workers
from gpuyard.training.checkpoints import RunFolder
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.imitate import Imitation
from gpuyard.training.learners.ppo import PPO
from gpuyard.training.options import OPTIONS_OF
from tests.building import generated

aten = torch.ops.aten
SMALL = gpuyard.load_scenario(generated())


def context(device, **options):
    workers, sizes = Workers(2), {"envs": 2, "rollout": 64, "minibatch": 64}
    own = {} if options.get("algo") == "imitate" else sizes
    options = OPTIONS_OF[options.get("algo", "ppo")](**own | options)
    curriculum = build_curriculum([SMALL], options, workers)
    # A dispatch mode sees only its own thread.
    here = SimpleNamespace(map=itertools.starmap) if device == "meta" else workers
    return LearnerContext(
        options, curriculum, here, here, torch.device(device), network=options.network
    )


def experience(ppo):
    groups = ppo.collector.collect(ppo.actor, np.random.default_rng(0), False)
    return groups, ppo.gatherer.gather(groups)


def evaluate(ppo, batch):
    whole = batch.choices.select(np.arange(len(batch.logprobs)))
    with torch.no_grad():
        return whole.logprobs_and_entropy(ppo.actor(whole.obs))


class Elsewhere(TorchDispatchMode):
    """Makes `meta` act like a GPU: reading back gives zeros, and arithmetic on the CPU is noted."""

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
                return torch.zeros(args[0].shape, dtype=args[0].dtype)
        elif operation not in (aten.lift_fresh.default, aten.detach.default, aten.copy_.default):
            (self.on_device if all(x.is_meta for x in tensors) else self.on_cpu).add(operation)
        return operation(*args, **kwargs)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (PPO, {"inference": "engine"}),
        (PPO, {"inference": "device"}),
        (PPO, {"network": "attention"}),
        (PPO, {"network": "graph"}),
        (Imitation, {"algo": "imitate"}),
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
    ppo = PPO(context("cpu", envs=100, rollout=32, **options))
    for weight in ppo.actor.parameters():
        torch.nn.init.normal_(weight, std=0.25)
    groups, batch = experience(ppo)
    np.testing.assert_allclose(evaluate(ppo, batch)[0], batch.logprobs, atol=1e-3)
    assert sum(len(group.trajectories) for group in groups) == 100, "though forks is 6"
    forks = [each.steps for each in groups[-1].trajectories]
    assert len({steps["action"][:-1].tobytes() for steps in forks}) > 1, "the forks part"
    for group in groups:
        assert len({each.steps["hours"][-1] for each in group.trajectories}) == 1, (
            "and end together"
        )


def test_only_the_moves_that_had_a_chance_are_kept():
    sizes = []
    for start in ({}, {"first_guess": True}):
        groups, batch = experience(PPO(context("cpu", rollout=1000, **start)))
        made = sum(each.decisions for each in groups[0].trajectories)
        sizes.append(len(batch.logprobs) / made)
        assert (
            batch.choices.decisions.tables["candidate"].counts + batch.choices.can_wait > 1
        ).all()
    assert sizes[0] == 1 and sizes[1] < 0.9


def test_a_fork_makes_about_as_many_decisions_as_rollout_asks():
    ppo, rng = PPO(context("cpu", envs=12, rollout=100, first_guess=True)), np.random.default_rng(0)
    groups = [group for _ in range(40) for group in ppo.collector.collect(ppo.actor, rng, False)]
    assert 80 < np.mean([each.decisions for group in groups for each in group.trajectories]) < 130


def test_an_untrained_actor_has_the_entropy_of_a_uniform_choice():
    ppo = PPO(context("cpu"))
    batch = experience(ppo)[1]
    legal = batch.choices.decisions.tables["candidate"].counts + batch.choices.can_wait
    assert evaluate(ppo, batch)[1].item() == pytest.approx(np.log(legal).mean(), rel=1e-4)


def test_the_entropy_bonus_makes_a_confident_actor_less_sure():
    def entropy_after_updates(ent_coef):
        options = {"first_guess": True, "ent_coef": ent_coef, "learning_rate": 0.03, "rollout": 64}
        ppo, judge = (PPO(context("cpu", **options)) for _ in range(2))
        for number in range(10):
            ppo.update(number, 0.1)
        return evaluate(ppo, experience(judge)[1])[1].item()

    assert entropy_after_updates(10) > 1.2 * entropy_after_updates(0)


def test_a_minibatch_in_shards_gives_the_gradients_of_a_whole_one(monkeypatch):
    gradients = []
    monkeypatch.setattr(PPO, "_step", lambda self, weights, own: gradients.append(own))
    for shard in (16, 10**6):
        monkeypatch.setattr("gpuyard.training.learners.ppo.SHARD", shard)
        PPO(context("cpu", rollout=128, minibatch=4096)).update(0, 0)
    assert gradients[0][0].abs().max() > 1e-3
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("options", [{}, {"inference": "device"}])
def test_the_number_of_threads_changes_no_number(options):
    states = []
    for threads in (1, 3):
        workers = Workers(threads)
        ppo = PPO(
            dataclasses.replace(
                context("cpu", envs=12, **options), workers=workers, threads=workers
            )
        )
        for number in range(4):
            ppo.update(number, 0)
        states.append(ppo.state())
    assert states[0]["network/actor.network.linear"].any()
    np.testing.assert_equal(*states)


@pytest.mark.parametrize(
    ("options", "cores", "on_gpu", "sizes"),
    [
        ({}, 2, False, (24, 4096, 4096)),
        ({}, 16, True, (96, 4096, 16_384)),
        ({"envs": 12}, 16, False, (12, 4096, 4096)),
        ({"network": "attention"}, 2, False, (192, 512, 4096)),
        ({"network": "attention"}, 16, True, (1536, 512, 32_768)),
    ],
)
def test_the_batch_suits_the_machine_unless_it_is_given(options, cores, on_gpu, sizes):
    settled = OPTIONS_OF["ppo"](**options).settled(cores, on_gpu)
    assert (settled.envs, settled.rollout, settled.minibatch) == sizes
    assert OPTIONS_OF["ppo"](**settled.model_dump()).settled(64, True) == settled


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
@pytest.mark.parametrize(
    ("algo", "network"),
    [("ppo", "mlp"), ("ppo", "attention"), ("imitate", "mlp"), ("maskable-ppo", "mlp")],
)
def test_a_run_on_a_gpu_plays_and_resumes_on_the_cpu(tmp_path, algo, network):
    options = {"algo": algo, "network": network, "validation_seeds": 1}
    options |= {} if algo == "imitate" else {"envs": 12, "rollout": 64}
    torch.cuda.reset_peak_memory_stats()
    policy = gpuyard.train(SMALL, out=tmp_path, device="cuda", steps=1500, **options)
    assert torch.cuda.max_memory_allocated() > 0
    assert gpuyard.simulate(SMALL, policy)["occupancy"] > 0.5
    before = RunFolder(tmp_path).load_checkpoint()[1]
    gpuyard.train(SMALL, out=tmp_path, device="cpu", steps=before.steps + 1, resume=True)
    assert RunFolder(tmp_path).load_checkpoint()[1].updates == before.updates + 1
