"""`eval`'s verdict, for each thing that `results.json` can say."""

import copy
import json

import pytest

import gpuyard
from gpuyard.cli.display import show_results
from gpuyard.reports.eval_verdict import verdict_on
from gpuyard.reports.results import by_scenario
from gpuyard.reports.verdict import trade_offs
from gpuyard.reports.wording import hours_and_minutes
from tests.building import ROOT, funded, scenario
from tests.what_if.cases import CONVOY

WIN = {"verdict": "wins", "no_winner": [], "samples": 20, "cost": 0.6, "cost_interval": [0.5, 0.7]}


@pytest.fixture(scope="module")
def played():
    return gpuyard.evaluate(scenario(CONVOY, preemption=False), ["fifo", "sjf"])


def said(played, sjf=(), fifo=(), everyone=()):
    results = copy.deepcopy(played)
    for entry, own in zip(results["reference"] + results["results"], ((), fifo, sjf), strict=True):
        entry |= {"passes_gates": True, "failed_gates": []} | dict(everyone) | dict(own)
    return verdict_on(by_scenario(results)[0])


@pytest.mark.parametrize(
    ("sjf", "headline"),
    [
        (WIN, "sjf beats fair share: it costs 40% less (95% interval: 30% to 50% less)"),
        (WIN | {"verdict": "ties", "cost_interval": [0.3, 1.2]}, "sjf cannot be told from fair"),
        (WIN | {"verdict": "loses", "cost": 3}, "No policy beats fair share."),
        ({"cost": 0.6}, "not called a win: one log is one sample"),
        ({"cost": 0.6, "samples": 3, "sample_kind": "windows"}, "3 windows are too few"),
        (
            {"cost": 0.9, "no_winner": ["within_shaken_spread"], "shaken": {"spread": 0.2}},
            "by seconds alone changes its cost by 20 points",
        ),
    ],
)
def test_the_headline_claims_no_more_than_the_statistics(played, sjf, headline):
    assert headline in said(played, {"verdict": "no_winner"} | sjf, {"cost": 9}).headline


def test_an_idle_cluster_gets_a_warning_instead_of_a_winner():
    jobs = [funded(1, 60, submit=600 * n) for n in range(9)]
    answer = verdict_on(by_scenario(gpuyard.evaluate(scenario(jobs), "sjf"))[0])
    assert answer.headline.startswith("No winner") and "nearly idle" in answer.warnings[0]


def test_a_lead_over_another_winner_may_be_noise(played):
    answer = said(played, WIN | {"beats": ["fair-share"]}, WIN | {"cost": 0.61})
    assert "Its lead over fifo is within the noise." in answer.points


def test_training_seeds_and_missing_windows_are_told(played):
    seeds = {"costs": [0.5, 0.7, 0.6], "passes_gates": [True, False, True]}
    windows = {"sample_kind": "windows", "samples": 6}
    notes = " ".join(said(played, {"training_seeds": seeds}, everyone=windows).notes)
    assert "3 training seeds, which cost 0.50 to 0.70. Of those, 2 pass" in notes
    assert "20 seeds were asked for, but this part of the log has only 6 windows" in notes


def test_jobs_that_never_ran_are_counted(capsys):
    jobs = [funded(8, "9h"), funded(99), funded(8, patience="1h")]
    show_results(gpuyard.evaluate(scenario(jobs), "fifo"))
    shown = capsys.readouterr().out
    assert "left out of every wait: 1 under fair-share and 1 under fifo" in shown
    assert "gave up before they started (50% under fair-share" in shown and "over 54.0 min" in shown


def test_results_of_the_first_release_are_still_shown(capsys):
    show_results(json.loads((ROOT / "tests/formats/1/results.json").read_text()))
    assert "fair share" in capsys.readouterr().out.splitlines()[-3]


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.2, "0 s"), (43, "43 s"), (222, "3 min 42 s"), (3599, "1 h"), (4576, "1 h 16 min")],
)
def test_a_time_is_told_in_hours_and_minutes(seconds, words):
    assert hours_and_minutes(seconds) == words


@pytest.mark.parametrize(
    ("after", "start"),
    [
        ([30, 60, 90, 120, 150, 9000], "the p90 wait falls"),
        ([900, 1200, 1800, 2400, 3000, 60], "on average, but"),
    ],
)
def test_a_gain_on_every_seed_is_clear_and_one_on_a_single_seed_is_noise(after, start):
    def side(waits):
        per_seed = [{"metrics": {"wait_p90": wait}} for wait in waits]
        return {"metrics": {"wait_p90": sum(waits) / len(waits)}, "per_seed": per_seed}

    gains, _ = trade_offs("B", side([300, 600, 900, 1200, 1500, 90000]), side(after))
    assert gains.startswith(f"What B gains: {start}")


def test_turning_more_unallocated_jobs_away_is_something_given_up():
    before, after = (
        {"metrics": {"gave_up_share_unallocated": share}, "per_seed": []} for share in (0.6, 0.66)
    )
    assert trade_offs("B", before, after)[1] == (
        "What it gives up: the share of unallocated jobs that give up rises from 60.0% to 66.0%."
    )
