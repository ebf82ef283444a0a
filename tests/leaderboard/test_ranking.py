"""The score and the ranks, on entries whose losses are made up from fair share's."""

from pathlib import Path

import numpy as np
import pytest

from gpuyard.leaderboard import ranking, runner, tables
from gpuyard.leaderboard.entries import PolicyRecord, Training, result_of
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy


@pytest.fixture
def made_up(suite):
    """Makes an entry that costs `one` and `two` on those scenarios, and fails a gate on some."""
    _, fair_share = runner.run_suite("fair-share", "results", tracks=["generated"])

    def scaled(score, cost, fails):
        losses = {k: cost * (score.losses[k] + floor) - floor for k, floor in score.floors.items()}
        measures = score.measures | {"occupancy": score.measures["occupancy"] - 0.05 * fails}
        return score.model_copy(update={"losses": losses, "measures": measures})

    def make(name, one, two, fails=(), kind="onnx", **training):
        results = {}
        for scenario, costs in (("one", one), ("two", two)):
            pairs = zip(suite.scenarios[scenario].fair_share, np.resize(costs, 6), strict=True)
            scores = [scaled(score, cost, scenario in fails) for score, cost in pairs]
            results[scenario] = result_of(suite, scenario, scores)
        return fair_share.model_copy(
            update={
                "name": name,
                "results": results,
                "training": Training(**{"method": "ppo"} | training),
                "policy": PolicyRecord(kind=kind, name=name, sha256=f"{one}{two}"),
            }
        )

    return make


def rank(suite, *entries):
    methods = ranking.group_methods({Path(f"{at}.json"): each for at, each in enumerate(entries)})
    standings = ranking.standings(methods, suite, "generated")
    return {each.name: each for each in standings}, ranking.ranks(standings)


def test_the_score_is_the_geometric_mean_and_a_failed_gate_counts_at_least_1(suite, made_up):
    methods, ranks = rank(
        suite,
        made_up("passes", 0.25, 1.44),
        made_up("forfeits a gain", 0.25, 0.64, fails=["one"]),
        made_up("keeps a loss", 4, 0.64, fails=["one"]),
    )
    scores = {name: method.score.value for name, method in methods.items()}
    assert scores == pytest.approx({"passes": 0.6, "forfeits a gain": 0.8, "keeps a loss": 1.6})
    assert ranks == {"passes": 1, "forfeits a gain": 2, "keeps a loss": 3}
    assert methods["passes"].unseen_score == pytest.approx(1.44)
    assert methods["forfeits a gain"].costs["one"] == pytest.approx(0.25)


def test_the_table_shows_how_many_scenarios_passed_and_by_how_much_one_missed(suite, made_up):
    methods, _ = rank(suite, made_up("close", 0.5, 0.5, fails=["two"]))
    assert methods["close"].misses["two"]["occupancy"].miss == pytest.approx(0.03)
    usual = np.mean([run.measures["occupancy"] for run in suite.scenarios["two"].fair_share])
    miss = f"On two. Occupancy: {usual - 0.05:.1%}, which misses by 3.0 points"
    (row,) = tables.ranking(list(methods.values())).rows
    assert row[-2:] == ["1 of 2", miss]


def test_failing_every_gate_ranks_below_fair_share_however_low_the_cost(suite, made_up):
    _, ranks = rank(suite, made_up("cheat", 0.01, 0.01, ["one", "two"]), made_up("plain", 1, 1))
    assert ranks == {"plain": 1, "cheat": 2}


def test_an_erratic_method_does_not_share_the_first_rank_through_its_wide_interval(suite, made_up):
    erratic = [made_up("erratic", cost, cost, seed=n) for n, cost in enumerate((0.5, 3))]
    methods, ranks = rank(suite, made_up("steady", 0.6, 0.6), *erratic)
    assert ranking.compared(methods["steady"].score, methods["erratic"].score) == "tie"
    assert ranks == {"steady": 1, "erratic": 2}


def test_a_training_seed_that_fails_a_gate_is_not_hidden_by_one_that_passes(suite, made_up):
    seeds = made_up("m", 0.5, 0.5, seed=0), made_up("m", 0.1, 0.1, ["one", "two"], seed=1)
    (method,) = rank(suite, *seeds)[0].values()
    assert method.score.value == pytest.approx(0.75) and list(method.misses) == ["one", "two"]


def test_unverified_code_has_no_rank_and_is_in_no_headline(suite, made_up):
    methods, ranks = rank(suite, made_up("claim", 0.1, 0.1, kind="code"), made_up("real", 2, 2))
    assert ranks == {"real": 1}
    assert tables.headline(list(methods.values())) == (
        "real is first, with a score of 2.00. It loses to fair share."
    )


def test_the_headline_compares_with_the_best_tuned_rival(suite, made_up):
    methods, _ = rank(
        suite,
        made_up("agent", 0.5, 0.5),
        made_up("kai-tuned", 0.9, 0.9, kind="built-in"),
        made_up("slurm-tuned", [0.3, 0.9], [0.3, 0.9], kind="built-in"),
        made_up("self-tuned", 0.51, 0.51),
    )
    headline = tables.headline(list(methods.values()))
    assert "It beats fair share. It ties with the best tuned rival, slurm-tuned" in headline
    assert headline.endswith("It beats the second, self-tuned.")


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 0},
        {"seed": None},
        {"seed": 1, "method": "dqn"},
        {"seed": 1, "scenarios": ["one"]},
        {"seed": 1, "kind": "code"},
    ],
)
def test_policies_that_only_share_a_name_are_not_pooled(suite, made_up, other):
    methods, _ = rank(suite, made_up("agent", 0.5, 0.5, seed=0), made_up("agent", 2, 2, **other))
    assert list(methods) == ["agent (0.json)", "agent (1.json)"]


def test_policy_files_are_pooled_only_if_their_options_agree(suite):
    entries = []
    for seed, rate in enumerate((0.1, 0.1, 0.2)):
        header = {"method": "ppo", "seed": seed, "options": {"seed": seed, "learning_rate": rate}}
        save_policy(Path("p.safetensors"), Scorer("", Weights.zeros(), training=header))
        entries.append(runner.run_suite("p.safetensors", "results", tracks=["generated"])[1])
    assert sorted(len(method.entries) for method in rank(suite, *entries)[0].values()) == [1, 2]
