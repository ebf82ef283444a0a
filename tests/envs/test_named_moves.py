"""A policy that names a move's hosts and victims."""

import gymnasium as gym
import numpy as np
import pytest

import gpuyard
from gpuyard import Candidate
from tests.building import funded, generated, play, scenario, unallocated

# Jobs 0 to 4 fill three hosts, and then 5 and 6 come.
JOBS = [
    *(unallocated(4, "9h", team="a") for _ in range(3)),
    funded(4, "9h", team="a"),
    funded(8, "9h", team="b", min_runtime=1),
    funded(4, "1h", team="b", submit="1m"),
    funded(16, "1h", team="b", submit="1m"),
]


@pytest.fixture
def env():
    made = gym.make("gpuyard/Cluster-v0", scenario=scenario(JOBS, hosts=3), strict=True).unwrapped
    made.reset(seed=0)
    for job, host in enumerate([0, 0, 1, 1, 2]):
        made.step(Candidate(job, 0, hosts=[host]))
    assert made.view().now == 60
    return made


@pytest.mark.parametrize(
    ("move", "host", "victim"),
    [
        (Candidate(5, 0, victims=[1]), 0, 1),
        (Candidate(5, 0, hosts=[1]), 1, 2),
        (Candidate(5, 0, victims=[0], hosts=np.array([0])), 0, 0),
    ],
)
def test_the_job_gets_the_named_host_and_victim(env, move, host, victim):
    env.step(move)
    view = env.view()
    assert view.placements.host[view.placements.job == 5].tolist() == [host]
    assert view.jobs.job[view.jobs.preemptions > 0].tolist() == [victim]


def test_a_hold_keeps_the_named_rows_of_hosts(env):
    env.step(Candidate(6, 0, "hold", hosts=env.view().hosts[[0, 2]]))
    assert env.view().hosts.held.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        (Candidate(0, 0), "job 0 is not waiting"),
        (Candidate(99, 0), "job 99 is not waiting"),
        (Candidate(5, 1), "cannot run in pool 1"),
        (Candidate(6, 0), "too few hosts"),
        (Candidate(5, 0, victims=[]), "too few hosts"),
        (Candidate(5, 0, victims=[3]), "job 3 is protected"),
        (Candidate(5, 0, victims=[4]), "no claim on job 4"),
        (Candidate(5, 0, victims=[6]), "job 6 is not running"),
        (Candidate(5, 0, victims=[0, 1]), "job 0 is a needless victim"),
        (Candidate(5, 0, victims=[2], hosts=[0]), "host 0 would have no room"),
        (Candidate(5, 0, hosts=[2]), "host 2 would have no room"),
        (Candidate(5, 0, hosts=[0, 1]), "takes 1 hosts"),
        (Candidate(6, 0, "hold", hosts=[0, 0]), "named twice"),
        (Candidate(6, 0, "hold", hosts=[0, -1]), "host -1 is not in this pool"),
        (Candidate(5, 0, hosts=["main/0"]), "go by their numbers"),
    ],
)
def test_an_illegal_move_is_refused_with_its_reason_and_changes_nothing(env, move, reason):
    before = env.view().placements.copy()
    with pytest.raises(ValueError, match=reason):
        env.step(move)
    assert (env.fork().view().placements == before).all()


def test_without_strict_it_falls_back_and_warns_once(env, recwarn):
    env.strict = False
    infos = [env.step(Candidate(5, 0, victims=[3]))[4] for _ in range(2)]
    assert infos[0]["invalid_action"] and infos[0]["invalid_reason"] == "job 3 is protected"
    assert [str(each.message)[:18] for each in recwarn] == ["job 3 is protected"]


def wild(seed):
    """Any waiting job, on any hosts, with any of their jobs as victims."""
    rng = np.random.default_rng(seed)

    def policy(obs, view):
        for offered in view.candidates[rng.permutation(len(view.candidates))]:
            gpus = view.jobs.gpus[view.jobs.job == offered.job][0]
            own = np.flatnonzero(view.hosts.pool == offered.pool)
            for _ in range(4):
                hosts = rng.permutation(own)[: -(-gpus // 8)]
                on_them = np.unique(view.placements.job[np.isin(view.placements.host, hosts)])
                victims = on_them[rng.random(len(on_them)) < 0.6] if rng.random() < 0.6 else "rank"
                victims = "rank" if offered.verb == "hold" else victims
                move = Candidate(offered.job, offered.pool, offered.verb, victims, hosts)
                if view.fault(move) is None:
                    return move
        return int(view.candidates.fair_share.any())

    return policy


@pytest.mark.parametrize("seed", range(3))
def test_no_named_move_breaks_a_rule(seed):
    result = play(generated(horizon="12h"), wild(seed), seed=seed)
    assert result.metrics["preemptions"] > 0 and result.metrics["illegal_share"] == 0


def test_explain_replays_named_moves(tmp_path):
    gpuyard.simulate(generated(horizon="8h"), wild(0), out=tmp_path)
    assert (tmp_path / "moves.csv").read_text().count("named") > 20
    victim = next(line for line in (tmp_path / "events.csv").open() if ",evict," in line).split(
        ","
    )[2]
    assert "evicted by job" in gpuyard.explain_job(tmp_path, victim)
