"""The Gymnasium environment keeps Gymnasium's contract, and ours."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given

import gpuyard
from gpuyard.baselines import BASELINES, play_baseline
from gpuyard.envs.rewards import divisors
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import BEST_FIT
from tests.building import HOUR, funded, generated, scenario, unallocated
from tests.strategies import scenarios, seeds

ID = "gpuyard:gpuyard/Cluster-v0"
SMALL = gpuyard.load_scenario(generated(warmup="6h"))


def finish(env, policy, seed=0):
    """Play an episode. Returns the sum of its rewards, and its last step."""
    obs, _ = env.reset(seed=seed)
    total = 0
    while True:
        step = obs, reward, terminated, truncated, _ = env.step(policy(obs, env.unwrapped.view()))
        total += reward
        if terminated or truncated:
            return total, step


@pytest.mark.filterwarnings("error", "ignore:action .* is masked")  # it acts at random
@pytest.mark.parametrize("described", ["ai2-88", scenario([funded(8)] * 3), scenario([funded(99)])])
def test_gymnasiums_checker_passes_with_no_warning(described):
    check_env(gym.make(ID, scenario=described).unwrapped)


@pytest.mark.parametrize("name", ["fifo", "fair-share"])
@given(scenarios)
def test_a_baseline_played_through_step_gives_the_identical_schedule(name, described):
    """Also with room for only two candidates, which are then the two baselines' own."""
    direct = Run.start(gpuyard.load_scenario(described), 0)
    play_baseline(direct, name)
    column = list(gpuyard.CANDIDATE_FEATURES).index(f"{name.replace('-', '_')}_pick")
    for places in (2, 128):
        env = gym.make(
            ID, scenario=direct.scenario, max_candidates=places, strict=True, warm_up_with=name
        )
        finish(env, lambda obs, view: np.r_[0.5, obs["candidates"][:, column]].argmax())
        stepped = env.unwrapped.view()._state
        assert stepped.log[: stepped.world["log_count"]].tolist() == (
            direct.state.log[: direct.state.world["log_count"]].tolist()
        )


@given(scenarios, seeds)
def test_any_actions_end_the_run_and_observations_stay_in_their_space(described, seed):
    """The actions ignore the mask, and lean to waiting."""
    env, rng = gym.make(ID, scenario=described), np.random.default_rng(seed)

    def careless(obs, view):
        assert obs in env.observation_space
        assert obs["action_mask"].any()
        return rng.choice([0, 0, 1, 2, 3, 100, -1, 1000])

    _, (_, _, terminated, truncated, info) = finish(env, careless)
    assert (terminated, truncated) == (not described["horizon"], bool(described["horizon"]))
    assert "occupancy" in info["metrics"]


@pytest.mark.parametrize("policy", ["fair-share", "random"])
def test_rewards_add_up_to_minus_the_cost_less_its_starting_value(policy):
    """With the reward's divisors, and the same floors on top of the losses as in the cost."""
    total, (*_, info) = finish(gym.make(ID, scenario=SMALL), gpuyard.load_policy(policy), seed=7)
    losses = np.array([value for key, value in info["metrics"].items() if key.startswith("loss_")])
    assert total == pytest.approx(-np.mean((losses / divisors(SMALL))[:5]))


def test_on_a_fixed_table_the_rewards_differ_as_the_leaderboards_costs_do():
    fixed = scenario([funded(8, "2h", team=team) for team in "aaaaab"] + [funded(1, 9, team="b")])
    fifo, fair_share = (
        finish(gym.make(ID, scenario=fixed), gpuyard.load_policy(name))[0]
        for name in ("fifo", "fair-share")
    )
    cost = gpuyard.evaluate(fixed, "fifo", seeds="0")["results"][0]["cost"]
    assert cost != 1
    assert fair_share - fifo == pytest.approx(cost - 1)


def test_weights_choose_the_losses():
    weights = dict.fromkeys(("owed", "debug_queue", "small_queue", "large_queue"), 0)
    total, (*_, info) = finish(gym.make(ID, scenario=SMALL, weights=weights), lambda *_: 1)
    assert total == pytest.approx(-info["metrics"]["loss_waste"] / divisors(SMALL)[1])


def test_a_seed_plays_the_jobs_of_simulate():
    _, (*_, info) = finish(gym.make(ID, scenario=SMALL), gpuyard.load_policy("fair-share"), seed=5)
    assert info["metrics"] == gpuyard.simulate(SMALL, seed=5)


def test_waiting_is_masked_when_only_ticks_remain_and_a_masked_action_is_flagged():
    env = gym.make(ID, scenario=scenario([funded(1, 60)]))
    _, info = env.reset()
    assert (
        info["action_mask"][:3].tolist() == env.unwrapped.action_masks()[:3].tolist() == [0, 1, 0]
    )
    _, _, terminated, _, info = env.step(0)
    assert terminated and info["invalid_action"] and info["dt"] == 60
    strict = gym.make(ID, scenario=scenario([funded(1, 60)]), strict=True)
    strict.reset()
    with pytest.raises(ValueError, match="action 0 is masked"):
        strict.step(0)


def test_on_overflow_every_team_keeps_a_candidate():
    jobs = [funded(gpus, team=team) for team in "abc" for gpus in range(1, 9)]
    env = gym.make(ID, scenario=scenario(jobs), max_candidates=4)
    env.reset()
    view = env.unwrapped.view()
    assert set(view.jobs.team[view.candidates.job]) == {0, 1, 2}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_goes_on_by_itself(clone):
    env = gym.make(ID, scenario=SMALL)
    env.reset(seed=3)
    for _ in range(200):
        env.step(1)
    twin = clone(env)
    expected = [env.step(step % 2) for step in range(200)]
    del env
    assert data_equivalence([twin.step(step % 2) for step in range(200)], expected, exact=True)


def test_render_gives_text_and_a_picture():
    described = scenario([funded(3), unallocated(2), funded(1, submit=9)], hosts=2)
    frames = {}
    for mode in ("ansi", "rgb_array"):
        env = gym.make(ID, scenario=described, render_mode=mode)
        obs, _ = env.reset()
        for _ in range(2):
            obs, *_ = env.step(gpuyard.load_policy("fair-share")(obs, env.unwrapped.view()))
        frames[mode] = env.render()
    assert frames["ansi"].splitlines()[2:] == ["main/0 PPPuu...", "main/1 ........"]
    assert (frames["rgb_array"] == (0xE6, 0x9F, 0)).all(axis=2).sum() > 200


def test_a_researcher_brings_their_own_observation_reward_and_candidates():
    def newest_only(view):
        waiting = view.jobs[view.jobs.status == "waiting"]
        return [gpuyard.Candidate(999, 0), gpuyard.Candidate(waiting.job[-1], 0)]

    env = gym.make(
        ID,
        scenario=scenario([funded(8, duration) for duration in (10, 20, 40)]),
        observation=lambda view: np.array([len(view.jobs)], np.float32),
        reward=lambda view: -view.dt,
        candidates=newest_only,
    )
    assert env.observation_space.shape == (1,)
    env.reset()
    steps = [env.step(1) for _ in range(3)]
    assert [(obs[0], reward) for obs, reward, *_ in steps] == [(2, -40), (1, -20), (0, -10)]


def test_the_view_is_read_only_and_has_no_future_job():
    env = gym.make(ID, scenario=scenario([funded(8, estimate=5), funded(8, submit=9)]))
    env.reset()
    jobs = env.unwrapped.view().jobs
    assert (jobs.id.tolist(), jobs.estimate.tolist()) == (["0"], [5])
    assert not {"duration", "work", "end"} & set(jobs.dtype.names)
    with pytest.raises(ValueError, match="read-only"):
        jobs.gpus[0] = 1


def test_an_env_forgets_its_old_log_without_changing_the_run():
    described = generated(horizon="40d", rules={"window": "1d"})
    env = gym.make(ID, scenario=described)
    _, (*_, info) = finish(env, gpuyard.load_policy("fair-share"))
    recorded = Run.start(gpuyard.load_scenario(described), 0)
    play_baseline(recorded, "fair-share")
    assert len(env.unwrapped.view()._state.log) < recorded.state.world["log_count"] / 2
    assert info["metrics"] == gpuyard.simulate(described)


@pytest.mark.parametrize("policy", ["fair-share", "tuned-linear", lambda obs, view: 1])
def test_a_policy_plays_the_warm_up_and_the_rest_exactly_as_simulate_does(policy):
    env = gym.make(ID, scenario=SMALL, warm_up_with=policy).unwrapped
    env.reset(seed=2)
    assert 6 * HOUR <= env.view().now < 7 * HOUR
    steps = [env.play(policy, 5 * HOUR), env.play(policy)]
    assert [step[3] for step in steps] == [False, True]
    assert sum(step[4]["dt"] for step in steps) == 42 * HOUR
    metrics = steps[-1][4]["metrics"]
    paid = sum(price * metrics[f"loss_{name}"] for name, price in env.prices.items())
    assert sum(step[1] for step in steps) == pytest.approx(-paid)
    assert metrics == gpuyard.simulate(SMALL, policy, seed=2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["tiresias", "slurm"])
def test_any_baseline_is_itself_through_play(name):
    env = gym.make(ID, scenario=SMALL, warm_up_with=None).unwrapped
    env.reset(seed=2)
    assert env.play(name)[4]["metrics"] == gpuyard.simulate(SMALL, name, seed=2)


def test_after_the_warm_up_the_first_steps_are_rewarded_and_placed_as_usual():
    env = gym.make(ID, scenario=SMALL, warm_up_with="fifo:placement=spread")
    env.reset(seed=0)
    assert sum(env.step(1)[1] for _ in range(20)) < 0
    assert env.unwrapped.view()._state.world["placement"] == BEST_FIT


@pytest.mark.parametrize("name", [*BASELINES, "fifo:placement=spread"])
def test_a_baseline_called_for_one_action_is_always_on_offer_or_refuses(name):
    env, policy = gym.make(ID, scenario=SMALL), gpuyard.load_policy(name)
    obs, _ = env.reset(seed=0)
    if name in ("fifo", "fair-share"):
        assert obs["action_mask"][policy(obs, env.unwrapped.view())]
    else:
        with pytest.raises(gpuyard.InputError, match="cannot be called for one action"):
            policy(obs, env.unwrapped.view())
        assert obs["action_mask"][policy.nearest_action(obs, env.unwrapped.view())]
