"""The view, and the packed and graph observations."""

import copy
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings

import gpuyard
from gpuyard.envs import ClusterEnv
from gpuyard.envs.view import TABLES
from gpuyard.sim.observation.graph import EDGES, NODES
from gpuyard.sim.tables.records import ENTRIES
from tests.building import funded, generated, pool, scenario, unallocated
from tests.strategies import scenarios, seeds

ID = "gpuyard:gpuyard/Cluster-v0"
BUSY = gpuyard.load_scenario(generated(warmup="1d"))


def contents(view):
    return [repr(getattr(view, name)) for name in TABLES], view.now, view.dt, view.losses


def test_the_views_tables_on_a_small_cluster():
    jobs = [
        funded(6, id="big", team="b", estimate=50, workload="llm", gpu_memory_gb=40, priority=2),
        unallocated(2, id="spare", team="a"),
        funded(1, id="later", team="a", after="big"),
        funded(16, id="gang", team="a", submit=9, time_limit=99),
        unallocated(1, id="new", team="a", submit=20),
    ]
    budgets = {"a": 1, "b": {"share": 3, "max_gpus": 12}}
    env = ClusterEnv(scenario(jobs, cluster=[pool(2, price=3)], budgets=budgets))
    env.reset()
    for _ in range(3):  # two starts, and the gang's hold
        env.step(1)
    view = env.view()
    assert view.now == 20
    assert view.jobs[["job", "id", "team", "status", "job_class", "gpus", "pool"]].tolist() == [
        (0, "big", 1, "running", "small", 6, 0),
        (1, "spare", 0, "running", "unallocated", 2, 0),
        (3, "gang", 0, "waiting", "large", 16, -1),
        (4, "new", 0, "waiting", "unallocated", 1, -1),
    ]
    big, _, gang, _ = view.jobs
    assert (big.workload, big.gpu_memory_gb, big.estimated_end, big.priority) == ("llm", 40, 50, 2)
    assert (gang.time_limit, gang.hold_pool, gang.submit, gang.start) == (99, 0, 9, -1)
    assert view.blocked.tolist() == [(2, 1, -1, "big")]
    assert view.placements.tolist() == [(0, 0, 6), (1, 0, 2)]
    assert view.hosts[["name", "state", "gpus", "free", "held"]].tolist() == [
        ("main/0", "up", 8, 0, True),
        ("main/1", "up", 8, 8, True),
    ]
    assert view.pools[["name", "gpu", "gpus", "free", "price", "holder"]].tolist() == [
        ("main", "H100", 16, 8, 3, 3)
    ]
    assert view.teams[["name", "share", "demand", "running"]].tolist() == [
        ("a", 0.25, 16, 0),
        ("b", 0.75, 6, 6),
    ]
    assert view.teams.max_gpus[1] == 12 and isinstance(view.teams[:1], np.recarray)


@pytest.mark.parametrize("count", [None, 2])
def test_a_kept_view_never_changes(count):
    """Not even the tables that were not read before the env moved on."""
    envs = gym.make_vec(ID, count, scenario=BUSY) if count else gym.make(ID, scenario=BUSY)
    own = envs.envs[0] if count else envs.unwrapped
    envs.reset(seed=0)
    kept, expected = [], []
    for _ in range(5):
        kept.append(own.view())
        expected.append(contents(own.fork().view()))
        for _ in range(50):
            envs.step([1, 1] if count else 1)
    assert expected[0] != expected[1]
    assert list(map(contents, kept)) == expected == list(map(contents, copy.deepcopy(kept)))


@pytest.mark.filterwarnings("error", "ignore:action .* is masked")  # it acts at random
@pytest.mark.parametrize("kind", ["packed", "graph"])
def test_gymnasiums_checker_passes(kind):
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".*unconventional shape"
        )  # it hopes for images or vectors
        check_env(gym.make(ID, scenario=BUSY, observation=kind).unwrapped)


def test_a_packed_batch_has_the_live_rows_of_the_padded_one():
    padded, packed = (
        gym.make_vec(ID, 3, scenario=BUSY, observation=kind) for kind in (None, "packed")
    )
    padded.reset(seed=0), packed.reset(seed=0)
    for step in range(300):
        full, lean = (batch.step([step % 3, 1, 2])[0] for batch in (padded, packed))
        live = full["action_mask"][:, 1:] > 0
        owners, ends = live.nonzero()[0], np.r_[0, live.sum(axis=1).cumsum()]
        expected = {"candidates": full["candidates"][live], "batch": owners, "ptr": ends}
        np.testing.assert_equal(lean, full | expected)
    assert lean in packed.observation_space


@settings(max_examples=settings.default.max_examples // 4)
@given(scenarios, seeds)
def test_the_graph_agrees_with_the_view_and_with_what_a_move_then_does(described, seed):
    env, rng = (
        ClusterEnv(described, observation="graph", reward=lambda view: 0),
        np.random.default_rng(seed),
    )
    graph, _ = env.reset(seed=0)
    plain = env.fork()
    plain._observation = "padded"
    for _ in range(60):
        view, edges = env.view(), {name: graph[name]["edge_index"] for name in EDGES}
        jobs = view.jobs.job
        assert all(abs(graph[node]["x"]).max(initial=0) <= 1 for node in NODES)
        assert jobs[edges["job__on__host"][0]].tolist() == view.placements.job.tolist()
        assert edges["job__on__host"][1].tolist() == view.placements.host.tolist()
        assert edges["job__of__team"][1].tolist() == view.jobs.team.tolist()
        assert edges["job__holds__host"][1].tolist() == view.hosts.held.nonzero()[0].tolist()
        assert jobs[edges["candidate__for__job"][1]].tolist() == view.candidates.job.tolist()
        action, logged = (
            rng.choice(np.flatnonzero(env.action_masks())),
            view._state.world["log_count"],
        )
        graph, *_ = env.step(action)
        np.testing.assert_equal(plain.step(action)[0]["cluster"], graph["cluster"][0])
        if action:
            takes, evicts = (
                set(edges[name][1, edges[name][0] == action - 1])
                for name in ("candidate__takes__host", "candidate__evicts__job")
            )
            log = view._state.log[logged : view._state.world["log_count"]]
            kinds = np.array(ENTRIES)[log["kind"]]
            assert set(log["host"][np.isin(kinds, ("dispatch", "hold"))]) == takes
            assert set(log["job"][kinds == "evict"]) == set(jobs[list(evicts)])


def test_pytorch_geometric_takes_the_graph_and_batches_it_as_we_do():
    from torch_geometric.data import Batch, HeteroData

    batch = gym.make_vec(ID, 3, scenario=BUSY, observation="graph", warm_up_with="fair-share")
    batch.reset(seed=0)
    obs = batch.step([1, 1, 1])[0]
    assert obs in batch.observation_space
    singles = [HeteroData(env._observe()).apply(torch.as_tensor) for env in batch.envs]
    ours, theirs = HeteroData(obs).apply(torch.as_tensor), Batch.from_data_list(singles)
    assert ours.validate() and ours["job", "on", "host"].num_edges > 10
    torch.testing.assert_close(ours.to_dict(), theirs.to_dict())
