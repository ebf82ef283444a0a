"""The examples run, on scenarios that are small enough for a test."""

import importlib

import gymnasium as gym
import numpy as np
import pytest
import torch

import gpuyard
from tests.building import ROOT, funded, generated, scenario


def test_ppo_learns_to_let_short_jobs_go_first(tmp_path, monkeypatch):
    """Fair share starts the long job, which is the oldest, and keeps all the others waiting."""
    ppo = importlib.import_module("examples.ppo")
    for name, value in {"NUM_ENVS": 4, "NUM_STEPS": 64, "NUM_MINIBATCHES": 4}.items():
        monkeypatch.setattr(ppo, name, value)
    jobs = [funded(7, "4h", estimate="4h"), *[funded(6, "5m", estimate="5m")] * 3]
    queue = gpuyard.load_scenario(scenario(jobs))
    actor = ppo.train(queue, tmp_path, seed=0, updates=30, validate_every=30)
    steps, costs = np.loadtxt(tmp_path / "curve.csv", delimiter=",", skiprows=1, usecols=(0, 1)).T
    assert steps.tolist() == [0, 7680]
    assert costs[1] < 1
    envs = gym.make_vec("gpuyard/Cluster-v0", 1, scenario=queue, observation="packed")
    seen = ppo.tensors(envs.reset(seed=0)[0])
    (view,) = envs.call("view")
    is_short = torch.tensor([False, *(view.candidates.job > 0).tolist()])
    before, after = (ppo.logits_of(each, *seen)[0].softmax(0) for each in (ppo.Actor(), actor))
    assert before[is_short].sum() < 0.6 and after[is_short].sum() > 0.8


@pytest.mark.parametrize("described", [generated(horizon="8h")])
def test_eval_scores_the_look_ahead(described):
    results = gpuyard.evaluate(described, f"{ROOT}/examples/look_ahead.py:policy", seeds="0")
    assert 0.2 < results["results"][0]["cost"] < 1.5
    assert results["results"][0]["cost"] != 1
