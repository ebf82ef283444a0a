"""The schedulers that people run, against the worked examples of their algorithms."""

import numpy as np
import pytest

import gpuyard
from benchmarks import lublin
from gpuyard.baselines import baseline_move, kai, kueue, settings_of, slurm
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.rules.fragmentation import growth
from gpuyard.sim.run import Run
from tests.building import HOUR, funded, pool, run, scenario, starts, trace, unallocated


def order(record, since=0):
    return [stay.job for stay in record.stays if stay.start >= since]


def test_easy_backfill_starts_what_cannot_delay_the_head():
    queue = {"H": (8, 5), "B": (3, 20), "C": (2, 20), "D": (1, 20), "E": (2, 10)}
    jobs = [funded(4, 10, estimate=10), funded(2, 4, estimate=4)]
    jobs += [funded(gpus, time, estimate=time, id=name) for name, (gpus, time) in queue.items()]
    found = starts(run(jobs, "easy-backfill", cluster=[pool(gpus_per_host=10)], preemption=False))
    assert [name for name in queue if found[name] == 0] == ["C", "E"]
    assert found["H"] == 10


def test_sjf_scores_the_known_slowdown_on_lublin(tmp_path):
    windows = lublin.windows(trace("swf/lublin_256.swf"), tmp_path)
    assert lublin.slowdown(windows, "sjf") == pytest.approx(35.97, abs=0.005)


def state_of(jobs, **more):
    return Run.start(gpuyard.load_scenario(scenario(jobs, **more)), 0)


def test_fair_tree_gives_the_known_factors_and_ties_share_a_rank():
    def account(share, **children):
        return {"share": share, "children": children}

    def factors(**used):
        tree = {
            "A": account(40, AA=account(30, u1=1), AB=account(10, u2=1, u3=1)),
            "B": account(60, BA=account(25, u4=1), BB=account(35, u5=1)),
        }
        started = state_of([funded(1, team="A/AA/u1")], budgets=tree)
        branches = started.scenario.branches
        for row, branch in zip(started.state.branches, branches, strict=True):
            below = (b.name[-2:] for b in branches if b.is_team and b.name.startswith(branch.name))
            row["usage_base"] = sum(used.get(name, 0) for name in below)
        baseline_move(started.state, "slurm")
        values = zip(branches, started.state.notes["value"].round(9), strict=True)
        return {branch.name[-2:]: value for branch, value in values if branch.is_team}

    assert factors(u1=20, u2=25, u4=25) == {"u5": 1, "u4": 0.8, "u1": 0.6, "u3": 0.4, "u2": 0.2}
    assert factors(u2=25) == {"u4": 1, "u5": 1, "u1": 0.6, "u3": 0.4, "u2": 0.2}


def test_multifactor_gives_the_known_priority():
    state = state_of([funded(8)], hosts=4).state
    state.world["now"], state.notes["value"][1] = 84 * HOUR, 0.6
    assert compiled(slurm.sort_key, state, settings_of("slurm")[0], 0) == (-6750, 0)


def compiled(kernel, *arguments):
    """Call a kernel, which Python cannot do directly."""
    return entry(lambda *given: kernel(*given))(*arguments)


def test_slurms_options_change_its_order():
    jobs = [funded(8, 10), funded(6, 10, submit=1, id="old"), funded(8, 10, submit=2, id="wide")]
    assert order(run(jobs, "slurm"), 10) == ["wide", "old"]
    assert order(run(jobs, "slurm:favour_small=true"), 10) == ["old", "wide"]
    assert order(run(jobs, "slurm:size_weight=0"), 10) == ["old", "wide"]


def test_slurm_reserves_for_the_second_job_in_line_too():
    """The small job cannot delay the first, which holds the other host, but would the second."""
    running = [funded(8, 100, estimate=100), funded(6, 200, estimate=200)]
    waiting = [funded(8, 500, estimate=500, submit=1) for _ in "12"]
    jobs = [*running, *waiting, funded(2, 900, estimate=900, submit=2, id="small")]
    assert starts(run(jobs, "slurm:reservations=0", hosts=2))["small"] == 2
    assert starts(run(jobs, "slurm", hosts=2))["small"] == 600


def test_without_backfill_slurm_lets_nothing_pass():
    jobs = [
        funded(4, 100, estimate=100),
        funded(8, 9, submit=1),
        funded(1, 9, estimate=9, submit=2),
    ]
    assert starts(run(jobs, "slurm"))["2"] == 2
    assert starts(run(jobs, "slurm:backfill=false"))["2"] == 109


@pytest.mark.parametrize(
    ("gpus", "quota", "weights", "used", "asked", "expected"),
    [
        (11, 2, (1, 4), (0, 0), (10, 10), [3, 8]),
        (16, 0, (1, 1), (0.75, 0.25), (16, 16), [4, 12]),
        (16, 0, (1, 1), (0, 0), (3, 16), [3, 13]),
    ],
)
def test_kai_divides_the_cluster_as_known(gpus, quota, weights, used, asked, expected):
    state = state_of([funded(1, team="a")], budgets=dict(zip("ab", weights, strict=True))).state
    notes = state.notes
    notes["value"][0], notes["quota"], notes["used"][1:], notes["request"][1:] = (
        gpus,
        quota,
        used,
        asked,
    )
    compiled(kai.divide, state, 0, 1.0)
    assert notes["value"][1:].tolist() == expected


def test_kueue_gives_the_known_share_value():
    state = state_of(
        [funded(1, team="a")], cluster=[pool(gpus_per_host=10)], budgets={"a": 1, "b": 1}
    ).state
    assert compiled(kueue.share_value, state, 1, 7) == 200


@pytest.mark.parametrize("policy", ["kueue", "kai"])
def test_a_queue_reclaims_up_to_its_share_and_no_further(policy):
    jobs = [funded(1, team="a", min_runtime=1) for _ in range(10)]
    jobs += [funded(1, team="b", submit=10, min_runtime=1) for _ in range(10)]
    rules = {"evictable": "any", "horizon": 11, "cluster": [pool(gpus_per_host=10)]}
    result = run(jobs, f"{policy}:k=0" if policy == "kai" else policy, **rules)
    assert result.metrics["preemptions"] == 5


def test_tiresias_gives_the_known_completion_time():
    jobs = [funded(gpus, time, min_runtime=1) for gpus, time in ((2, 2), (1, 8), (2, 6))]
    rules = {"cluster": [pool(gpus_per_host=2)], "evictable": "any", "tick": 1}
    assert run(jobs, "tiresias:discrete=false", **rules).metrics["mean_jct"] == pytest.approx(
        35 / 3
    )


def test_discrete_tiresias_evicts_a_job_once_it_has_passed_a_threshold():
    jobs = [funded(8, "1h", min_runtime=1), funded(8, 10, submit=1)]
    assert starts(run(jobs, "tiresias", evictable="any", tick=1))["1"] == 407


def test_a_static_quota_leaves_other_teams_gpus_idle():
    jobs = [funded(8, 100, team="a"), funded(8, 100, team="a"), unallocated(8, 100, team="a")]
    result = run(
        [*jobs, funded(24, 9, team="b", submit=999)],
        "static-quota",
        hosts=3,
        budgets={"a": 1, "b": 2},
    )
    assert list(starts(result).values()) == [0, 100, 200, 999]


def test_fastest_gpu_evicts_an_unallocated_job_for_the_faster_pool():
    cluster = [pool(), pool(name="fast", speed=2)]
    result = run([unallocated(8), funded(8, 9, submit=1)], "fastest-gpu", cluster=cluster)
    assert [stay.hosts for stay in result.stays if stay.job == "1"] == ["fast/0"]


def test_utilization_aware_starts_inference_then_large_and_short_jobs():
    queue = {"long": (8, 900), "narrow": (5, 100), "short": (8, 100)}
    jobs = [funded(gpus, 9, estimate=time, id=name) for name, (gpus, time) in queue.items()]
    jobs.append(funded(5, 9, kind="inference", id="serving"))
    assert order(run(jobs, "utilization-aware")) == ["serving", "short", "narrow", "long"]


@pytest.mark.parametrize(
    ("placement", "host"), [("best-fit", 1), ("spread", 2), ("fragmentation", 0)]
)
def test_placement_on_hosts_with_5_4_and_8_gpus_free(placement, host):
    """Sizes 1, 4 and 8 have come at 0.5, 0.3 and 0.2: the known changes are -0.2, +0.7 and +1.4."""
    started = state_of([funded(1)], hosts=3)
    state = started.state
    state.hosts["free"] = state.hosts["soft"] = 5, 4, 8
    state.sizes[[0, 1, 4, 8]] = 9, 4, 3, 2  # the job itself is the tenth
    gpuyard.load_policy(f"fifo:placement={placement}").play(started)
    assert started.stays()["hosts"].to_list() == [f"main/{host}"]
    if placement == "fragmentation":
        changes = [8 * compiled(growth, state, state.hosts[0], free, 1) for free in (5, 4, 8)]
        np.testing.assert_allclose(changes, [-0.2, 0.7, 1.4])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("slurm:age_wieght=1", "did you mean 'age_weight'"),
        ("slurm:max_age=soon", "is not a duration"),
        ("kai:k=1,k=2", "each option once"),
        ("fifo:placement=worst", "placement: should be 'best-fit'"),
    ],
)
def test_a_wrong_option_is_named(name, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.load_policy(name)


def test_slurms_debug_qos_goes_first():
    jobs = [funded(8, 10), funded(8, 10, submit=1, id="old")]
    jobs.append(funded(8, 10, submit=2, kind="debug", id="debug"))
    assert order(run(jobs, "slurm"), 10) == ["old", "debug"]
    assert order(run(jobs, "slurm:debug_weight=100"), 10) == ["debug", "old"]


@pytest.mark.parametrize(
    ("newcomer", "start"), [({"priority": 1}, 5), ({"kind": "debug"}, 5), ({}, 100)]
)
def test_slurm_preempts_only_a_lower_qos(newcomer, start):
    """Without backfill there is no hold, whose job could evict whatever the rules allow."""
    jobs = [funded(8, 100, min_runtime=1), funded(8, 10, submit=5, **newcomer)]
    assert starts(run(jobs, "slurm:backfill=false,preempt=true", evictable="any"))["1"] == start
    assert starts(run(jobs, "slurm:backfill=false", evictable="any"))["1"] == 100


def test_admission_fair_sharing_remembers_what_a_team_used():
    jobs = [funded(8, "1h", team="a"), funded(8, 9, team="a", submit=1, id="again")]
    jobs.append(funded(8, 9, team="b", submit=2, id="first time"))
    assert order(run(jobs, "kueue"), 10) == ["again", "first time"]
    assert order(run(jobs, "kueue:admission_fair_sharing=true"), 10) == ["first time", "again"]


def test_the_entry_penalty_shares_one_instant_between_teams():
    jobs = [funded(2, 9, team=team, id=f"{team}{n}") for team in "ab" for n in range(4)]
    assert order(run(jobs, "kueue:admission_fair_sharing=true"))[:4] == ["a0", "b0", "a1", "b1"]


@pytest.mark.parametrize(("second", "start"), [(4, 20), (5, 1000)])
def test_kai_consolidates_only_if_the_victim_has_somewhere_to_go(second, start):
    """Two hosts are each about half full when a job wants a whole one."""
    jobs = [funded(4, 1000, min_runtime=1), funded(4, 10), funded(second, 1000, min_runtime=1)]
    jobs.append(funded(8, 10, submit=20, id="whole"))
    moved = run(jobs, "kai:consolidation=true", hosts=2, evictable="any")
    assert starts(moved)["whole"] == start
    assert max(stay.end for stay in moved.stays if stay.job != "whole") == 1000
    assert starts(run(jobs, "kai", hosts=2, evictable="any"))["whole"] == 1000
