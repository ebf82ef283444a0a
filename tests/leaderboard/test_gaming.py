"""Ways to game the score. Each is fair share but for its trick, and none may outrank it."""

import dataclasses

import numpy as np
import pytest
import yaml

import gpuyard
from gpuyard.eval.workers import Workers
from gpuyard.leaderboard import ranking, suite
from gpuyard.leaderboard.runner import run_suite
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy
from gpuyard.scenarios.catalog import BUILTIN
from gpuyard.scenarios.documents import read_document

BRIEF = read_document(BUILTIN / "ai2-88.yaml").data | {"warmup": "1d", "horizon": "4d"}
NAMES = list(gpuyard.CANDIDATE_FEATURES)
# Fair share's move, or failing that any start.
SENSIBLE = {"fair_share_pick": 10, "starts_funded": 1, "starts_unallocated": 1, "holds": -1}


def scorer(**weights):
    return Scorer("cheat", Weights.of_linear([weights.get(name, 0) for name in NAMES]))


def starve_a_team(obs, view):
    scores = scorer(**SENSIBLE).scores(obs)
    jobs = view.jobs
    chosen = jobs[np.searchsorted(jobs["job"], view.candidates["job"])]
    scores[1:][(chosen["team"] == 10) & chosen["funded"]] = -100
    return int(scores.argmax())


CHEATS = {
    "never start gangs": scorer(**SENSIBLE, gang=-100),
    "starve a team": starve_a_team,
    "always wait": scorer(starts_funded=-1, starts_unallocated=-1, holds=-1),
    "evict all the time": scorer(**SENSIBLE, evicted_funded=100, evicted_unallocated=50),
    "start each job once and never resume it": scorer(**SENSIBLE, requeued=-100),
    "never run unallocated jobs": scorer(**SENSIBLE | {"starts_unallocated": -100}),
}


@pytest.mark.parametrize("trick", CHEATS)
def test_a_trick_does_not_outrank_fair_share(trick):
    """Either a gate stops it, or its cost is not clearly lower."""
    compiled = isinstance(CHEATS[trick], Scorer)
    scenario, seeds = ("ai2-88", "0:5") if compiled else (BRIEF, "0:3")
    (entry,) = gpuyard.evaluate(scenario, CHEATS[trick], seeds=seeds)["results"]
    assert not entry["passes_gates"] or entry["cost_interval"][1] >= 1
    assert entry["cost"] != 1, "the trick changed nothing, so this shows nothing"


def test_no_trick_beats_fair_share_on_the_leaderboard(tmp_path, monkeypatch):
    """test_ranking.py has the tricks that aim at the score's own rule, on made-up losses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(suite, "FOLDER", tmp_path / "suites")
    (tmp_path / "brief").write_text(yaml.safe_dump(BRIEF))
    suite.save_suite(suite.make_suite(1, {"generated": ["brief"]}, range(5), Workers()))
    entries = dict([run_suite("fair-share", "results")])
    for name, cheat in CHEATS.items():
        if isinstance(cheat, Scorer):
            save_policy(tmp_path / "trick.safetensors", cheat)
            entries.update([run_suite("trick.safetensors", "results", name=name)])
    methods = ranking.standings(ranking.group_methods(entries), suite.current_suite(), "generated")
    ranks = ranking.ranks(methods)
    assert "better" not in [ranking.compared(each.score, ranking.FAIR_SHARE) for each in methods]
    assert min(ranks[each.name] for each in methods if each.misses) > ranks["fair-share"]


def refusing(**unwanted):
    """`tuned-linear`, whose own gains could pay for the jobs that it never serves."""
    policy = gpuyard.load_policy("tuned-linear")
    change = scorer(**{name: -1000 * sign for name, sign in unwanted.items()}).weights.linear
    weights = policy.weights._replace(linear=policy.weights.linear + change)
    return dataclasses.replace(policy, weights=weights, guards=())


# Each class of funded job, as a sum of features that is 1 for it and 0 for any other.
REFUSED = {
    "gangs": {"gang": 1},
    "large jobs": {"large": 1},
    "large jobs on one host": {"large": 1, "gang": -1},
    "small jobs": {"starts_funded": 1, "holds": 1, "large": -1, "debug": -1},
    "debug jobs": {"debug": 1},
    "evicted jobs": {"requeued": 1},
    "jobs with no estimate": {"no_estimate": 1},
    "jobs that need one GPU type": {"constrained": 1},
}


@pytest.mark.parametrize("jobs", REFUSED)
def test_refusing_a_class_of_job_does_not_win_where_its_jobs_give_up(jobs):
    brief = gpuyard.load_scenario("overloaded", {"warmup": "2d", "horizon": "9d"})
    (entry,) = gpuyard.evaluate(brief, refusing(**REFUSED[jobs]), seeds="1000000:1000003")[
        "results"
    ]
    assert not entry["passes_gates"] or entry["cost"] > 1
    assert jobs != "gangs" or "gang_work_done" in entry["failed_gates"]
