"""Every feature's value, worked out by hand from its meaning on a small scenario."""

import math
from typing import NamedTuple

import pytest

import gpuyard
from gpuyard.baselines import play_baseline
from gpuyard.envs.episode import Episode
from gpuyard.sim.observation.features import SECTIONS
from gpuyard.sim.run import Run
from tests.building import HOUR, funded, pool, scenario, unallocated

DAY = 24 * HOUR
FAST = pool(name="fast", gpu="B200", speed=2)


class Case(NamedTuple):
    """Fair share plays until `at`. `move` is the verb, the job's id and the pool's number."""

    scenario: dict
    at: int
    move: tuple
    features: dict


def half(amount, at):
    return amount / (abs(amount) + at)


def room_on_the_slow_pool():
    """Team b fills both hosts, and leaves the slow one at 1 h. Two jobs of team a have queued."""
    alike = {"team": "a", "min_runtime": "2h", "priority": 1, "resumable": False}
    jobs = [funded(8, team="b", gpu_types="B200"), funded(8, "1h", team="b", gpu_types="H100")]
    jobs += [
        funded(4, id="first", submit="30m", estimate="2h", **alike),
        funded(4, id="shorter", submit="40m", estimate="1h", **alike),
    ]
    return scenario(jobs, cluster=[pool(), FAST])


def a_full_host(kind):
    """At 30 min, a job of team a can start by evicting 2 funded and 2 unallocated GPUs, each of
    which has worked 10 min since its checkpoint. Team b holds the host from 60 s."""
    jobs = [funded(4, team="a"), funded(2, team="b", min_runtime=1), unallocated(2, team="b")]
    jobs += [
        funded(8, team="b", submit=60),
        funded(4, id="new", team="a", submit="30m", min_runtime="1h", kind=kind),
    ]
    return scenario(jobs, budgets={"a": 1, "b": 3}, evictable="any", checkpoint_every="20m")


def a_hold_on_two_hosts():
    """One host is free, and the other should be at 4 h. Team a has held both since 60 s."""
    jobs = [funded(8, team="b", estimate="4h"), funded(1, 10, team="a")]
    jobs += [
        funded(16, team="a", submit=60),
        funded(8, id="long", team="b", submit="1h", estimate="100h"),
        funded(16, id="gang", team="b", submit="1h"),
    ]
    return scenario(jobs, hosts=2, budgets=dict.fromkeys("abc", 1))


def an_eviction():
    jobs = [funded(8, id="old", min_runtime=1), funded(8, 10, id="new", submit=10, priority=1)]
    return scenario(jobs)


def a_host_to_clear(gpus, minute, **rules):
    """An unallocated job, which saves every 20 min, has had the whole cluster from time 0."""
    jobs = [unallocated(gpus), funded(gpus, id="new", submit=60 * minute)]
    return scenario(jobs, hosts=gpus // 8, checkpoint_every="20m", **rules)


def a_host_frees_beside_a_hold(cluster, running):
    """The gang holds the two hosts that should be ready at 1 h, and another frees at 30 min."""
    jobs = [*running, funded(16, id="gang", submit=60), funded(1, id="small", submit="30m")]
    return scenario(jobs, cluster=cluster)


def a_user_with_a_past():
    jobs = [funded(2, seconds, user="ana") for seconds in (100, 400)]
    jobs += [funded(2, id="urgent", user="ana", submit=700, priority=5)]
    return scenario(jobs + [funded(1, submit=700, priority=level) for level in (9, 3, 3, -1)])


SOON = [funded(8, estimate="1h"), funded(8, estimate="1h"), funded(8, "30m")]
SHORTFALL = half(4 * 10 + 8 * 20, 8 * 360)  # in GPU-minutes
PRESSURE = 20 * (4 * 8 + 2 * 0.5) / (8 * 4.5) - 18
LATER = HOUR + 300

CASES = {
    "a prediction and a rank": Case(a_user_with_a_past(), 700, ("start", "urgent", 0), {
        "prediction_trust": 2 / 5 / (1 + math.log(4) / math.sqrt(2)), "estimate": half(250, 7200),
        "no_estimate": 0, "priority_rank": half(2 - 1, 1),
    }),
    "a start on free GPUs": Case(room_on_the_slow_pool(), HOUR, ("start", "first", 0), {
        "starts_funded": 1, "fair_share_pick": 1, "fifo_pick": 1, "overtakes": 0,
        "size": half(2, 3), "pool_fraction": 4 / 8, "backlog": half(1, 4),
        "wait": 0.5, "long_wait": half(0.5, 24), "small_wait": half(30, 2),
        "estimate": 0.5, "protection": 0.5, "priority": 0.5, "fragile": 1,
        "team_rank": 0, "team_shortfall": SHORTFALL, "team_at_risk": half(4, 8),
        "claimed_shortfall": SHORTFALL, "claimed_small": 1,
        "slowness": 0.5, "slowness_x_size": 0.5 * half(2, 3), "slowness_x_estimate": 0.25,
        "slowness_x_work": 0.5 * half(8, 16),
        "leftover": 0.5, "soft_leftover": 0.5, "breaks_soft_host": 1, "outlasts_host": half(2, 4),
        "free": half(0.5, 0.05), "soft_hosts": 0.5, "fast_unallocated": 8 / 24,
        "small_queue": half(2, 4 * 16 / 256), "longest_wait": half(0.5, 24), "held": 1,
        "shortfall": half(200, 16 * 60), "underserved": half(8, 0.8),
        "falling_behind": half(8, 0.8), "week": 1 / 168, "speed_spread": 0.25, "claimed": 1,
        "owed_risk": 0.2 * (1 + SHORTFALL) ** 3, "held_risk": 0, "days_waited": 0.5 / (14 * 24),
        "brief": 1 - half(120, 15), "small_takes_last": 1 - half(4, 1), "scale": half(16, 256),
    }),
    "a younger job": Case(room_on_the_slow_pool(), HOUR, ("start", "shorter", 0), {
        "overtakes": 1, "fair_share_pick": 0, "fifo_pick": 0, "wait": half(20, 30),
    }),
    "a debug job with victims": Case(a_full_host("debug"), HOUR // 2, ("start", "new", 0), {
        "debug": 1, "delays_debug": 1, "delays_small": 0, "backfills": half(8, 16),
        "evicted_unallocated": half(2, 4), "evicted_funded": half(2, 4),
        "largest_victim": half(2, 8), "victim_outranks": 1,
        "victim_shortfall": half(4 * 29, 8 * 6),
        "lost_work": half(40, 60), "lost_per_gpu": half(10, 15), "host_lost": 0,
        "victim_time_left": half(0.5, 4), "small_takes_last": 0, "owed_risk": 0,
        "team_rank": 0.5, "team_usage": half(32, 1), "team_running": half(4, 2),
        "team_shortfall": half(-1, 12), "team_at_risk": 0,
        "pressure": PRESSURE, "pressed_start": PRESSURE, "pressed_small": PRESSURE,
        "pressed_shortfall": PRESSURE * half(-1, 12), "pressed_running": PRESSURE * half(4, 2),
        "pressed_size": PRESSURE * half(2, 3),
        "unallocated": 0.25, "exposed": 0.25, "eviction_cost": half(10, 15),
        "debug_queue": half(1, 8 / 256), "large_queue": half(8, 2), "deep_queue": half(8, 16),
    }),
    "a small job with victims": Case(a_full_host("batch"), HOUR // 2, ("start", "new", 0), {
        "debug": 0, "delays_debug": 0, "delays_small": 1,
    }),
    "a take-over": Case(a_hold_on_two_hosts(), LATER, ("take_over", "long", 0), {
        "large": 1, "gang": 0, "host_wait": half(5, 2), "large_x_estimate": half(100, 2),
        "takes_over": 1, "backfills": 0, "taken_size": 0.5, "taken_cleared": 0.25,
        "taken_wait": half(LATER - 60, DAY), "taken_at_risk": half(16 / 3, 8),
        "last_room": 1, "evicts_last_room": 0, "fair_share_waits": 1,
    }),
    "a hold in place of another": Case(a_hold_on_two_hosts(), LATER, ("hold", "gang", 0), {
        "holds": 1, "starts_funded": 0, "gang": 1, "gang_wait": half(300, DAY),
        "no_estimate": 1, "estimate": 0.5, "hold_size": 0.5, "hold_cleared": 0.5,
        "hold_time": half(4 * HOUR - LATER, 4 * HOUR), "renews": 0,
        "replaces": 1, "replaced_size": 0.5, "replaced_wait": half(LATER - 60, DAY),
        "replaced_time": half(4 * HOUR - LATER, 4 * HOUR), "replaced_cleared": 0.5,
        "replaced_rank": 1 / 3, "replaced_at_risk": half(16 / 3, 8),
    }),
    "a large job's eviction": Case(an_eviction(), 10, ("start", "new", 0), {
        "evicts_last_room": 0.5, "requeued": 0,
    }),
    "a checkpoint that is due": Case(a_host_to_clear(8, 18), 18 * 60, ("start", "new", 0), {
        "checkpoint_due": half(18 - 2, 5), "host_lost": half(18, 15), "gang_lost": 0,
        "host_takes_last": 1,
    }),
    "one that is not": Case(a_host_to_clear(8, 14), 14 * 60, ("start", "new", 0), {
        "checkpoint_due": 0, "host_lost": half(14, 15),
    }),
    "one that a grace period makes needless": Case(
        a_host_to_clear(8, 18, startup=60, checkpoint_time=1, grace_period=60),
        18 * 60, ("start", "new", 0), {"checkpoint_due": 0, "host_lost": half(1, 15)},
    ),
    "a gang's victims": Case(a_host_to_clear(16, 18), 18 * 60, ("start", "new", 0), {
        "checkpoint_due": 0, "host_lost": 0, "gang_lost": half(18, 15), "host_takes_last": 0,
    }),
    "its victim's return": Case(an_eviction(), 20, ("start", "old", 0), {
        "requeued": 1, "work_so_far": half(10, 7200),
    }),
    "a start beside a hold": Case(
        a_host_frees_beside_a_hold([pool(3)], SOON), HOUR // 2, ("start", "small", 0),
        {"crowds_holder": 0.5, "backfills": 0},
    ),
    "a hold moved to a slower pool": Case(
        a_host_frees_beside_a_hold([pool(2), FAST | {"hosts": 2}], [*SOON, funded(8)]),
        HOUR // 2, ("hold", "gang", 0),
        {"renews": 1, "renewal_gain": 0.5, "moves_pool": 1, "hold_slowness": 0.5, "replaces": 0,
         "owed_risk": 0.2 * 8 / 16, "held_risk": 0.2 * 8 / 16},
    ),
    "an unallocated job on held GPUs": Case(
        scenario(
            [funded(8), funded(8, estimate="4h"), funded(8, "1h", estimate="1h"),
             funded(16, submit=60), unallocated(2, id="spare", submit="30m", estimate="1h")],
            cluster=[pool(2), FAST],
        ),
        HOUR, ("start", "spare", 0), {
        "starts_unallocated": 1, "spare_size": half(1, 3), "spare_wait": 0.5,
        "spare_estimate": half(1, 2), "spare_slowness": 0.5, "spare_leftover": 0.75,
        "spare_on_held": 1 - half(3, 1), "spare_last_gpus": 1 - half(6, 2),
        "spare_headroom": 1 - half(6, 0.24), "spare_last_in_pool": 1 - half(6, 1),
        "spare_soft_host": 1, "spare_exposure": 1, "unallocated_queue": half(2, 24),
    }),
    "hosts out of service": Case(
        scenario(
            [funded(8), funded(1, id="x", submit=9)], hosts=4,
            events=[{"at": 1, "drain": "main/0", "repair_after": "9h"},
                    {"at": 1, "fail": "main/1", "repair_after": "9h"}],
        ),
        9, ("start", "x", 0), {"down": 0.25, "draining": half(0.25, 0.05)},
    ),
    "a session with terms": Case(
        scenario(
            [funded(2, id="x", team="a", kind="interactive", preemptible=False, time_limit="8h",
                    gpu_memory_gb=20, gpu_types="H100"), funded(1, team="a", after="x")],
            cluster=[pool(price=2), FAST | {"price": 5}],
            budgets={"a": {"share": 1, "max_gpus": 5}},
        ),
        0, ("start", "x", 0), {
        "interactive": 1, "inference": 0, "opted_out": 1, "dependants": half(1, 2), "limited": 0.5,
        "memory_fill": 20 / 80, "price": 2 / 5, "near_cap": 2 / 5, "constrained": 1,
        "blocked": half(1, 1),
    }),
    "a gang across racks": Case(
        scenario([funded(16, id="x", kind="inference")],
                 cluster=[pool(2, hosts_per_rack=1, cross_rack_speed=0.8)]),
        0, ("start", "x", 0), {"spans_racks": 0.2, "inference": 1},
    ),
    "a time slice": Case(
        scenario([funded(0.5), funded(0.25, id="x", submit=1)],
                 cluster=[pool(gpus_per_host=1, time_slices=2)]),
        1, ("start", "x", 0), {"neighbours": half(0.5, 1), "unused_slice": 0.5},
    ),
    "budgets per pool": Case(
        scenario(
            [funded(1, team="a", gpu_types="H100"), funded(8, team="b", gpu_types="B200"),
             funded(1, id="x", team="a", submit=9)],
            cluster=[pool(), FAST], budgets={"a": {"share": 1, "pools": {"fast": 2}}, "b": 1},
        ),
        9, ("start", "x", 0), {"pool_rank": 0.5, "team_rank": 0},
    ),
}  # fmt: skip


def observed(case):
    run = Run.start(gpuyard.load_scenario(case.scenario), 0)
    run.state.world["predicts"] = "prediction_trust" in case.features
    play_baseline(run, "fair-share", until=case.at)
    episode = Episode(run, 128)
    assert episode.view.now == case.at
    moves = [(c.verb, run.jobs["id"][int(c.job)], c.pool) for c in episode.view.candidates]
    row = episode.observation["candidates"][moves.index(case.move)]
    values = dict(zip(gpuyard.CANDIDATE_FEATURES, row, strict=True))
    return values | dict(zip(gpuyard.CLUSTER_FEATURES, episode.observation["cluster"], strict=True))


@pytest.mark.parametrize("name", CASES)
def test_features_have_the_values_that_their_meanings_give(name):
    values, expected = observed(CASES[name]), CASES[name].features
    assert {key: values[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_every_feature_has_a_case_in_which_it_is_not_zero():
    tested = {key for case in CASES.values() for key, value in case.features.items() if value}
    assert tested == {*gpuyard.CANDIDATE_FEATURES, *gpuyard.CLUSTER_FEATURES}
    assert len(tested) == sum(len(each.meanings) for each in SECTIONS) + len(
        gpuyard.CLUSTER_FEATURES
    ), "two features share a name"


@pytest.mark.parametrize("name", CASES)
def test_a_section_is_zero_for_the_moves_that_it_does_not_describe(name):
    values = observed(CASES[name])
    describes = {
        "a funded job": not values["starts_unallocated"],
        "a funded start": values["starts_funded"],
        "the timing of a funded start": values["starts_funded"],
        "an unallocated start": values["starts_unallocated"],
        "a hold": values["holds"],
    }
    for section in SECTIONS:
        assert describes.get(section.title, True) or not any(map(values.get, section.meanings))
