"""`eval`'s verdict, for each thing that `results.json` can say."""

import copy
import json

import pytest

import gpuyard
from gpuyard.cli.display import show_results
from gpuyard.eval.results import Results
from gpuyard.reports.eval_verdict import verdict_on
from gpuyard.reports.results import by_scenario
from gpuyard.reports.verdict import changes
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
    return verdict_on(by_scenario(Results(**results))[0])


@pytest.mark.parametrize(
    ("sjf", "headline"),
    [
        (WIN, "sjf beats fair share: it costs 40% less (95% interval: 30% to 50% less)"),
        (WIN | {"verdict": "ties", "cost_interval": [0.3, 1.2]}, "sjf cannot be told from fair"),
        (WIN | {"verdict": "loses", "cost": 3}, "No policy beats fair share."),
        ({"cost": 0.6}, "not called a win: one log is one sample"),
        ({"cost": 0.6, "samples": 3, "sample_kind": "windows"}, "3 windows are too few"),
        ({"cost": 0.6, "no_winner": ["seen"]}, "not called a win: these jobs or seeds trained"),
    ],
)
def test_the_headline_claims_no_more_than_the_statistics(played, sjf, headline):
    assert headline in said(played, {"verdict": "no_winner"} | sjf, {"cost": 9}).headline


def test_an_idle_cluster_gets_a_warning_instead_of_a_winner():
    jobs = [funded(1, 60, submit=600 * n) for n in range(9)]
    answer = verdict_on(by_scenario(Results(**gpuyard.evaluate(scenario(jobs), "sjf")))[0])
    assert answer.headline.startswith("No winner") and "nearly idle" in answer.warnings[0]


def test_a_lead_over_another_winner_may_be_noise(played):
    answer = said(played, WIN | {"beats": ["fair-share"]}, WIN | {"cost": 0.61})
    assert "Its lead over fifo is within the noise." in answer.points


def test_training_seeds_and_missing_windows_are_told(played):
    seeds = {
        "policies": [],
        "sd": 0.1,
        "costs": [0.5, 0.7, 0.6],
        "passes_gates": [True, False, True],
    }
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
    assert "fair share" in capsys.readouterr().out.rpartition("\n\n")[2]


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.2, "0 s"), (43, "43 s"), (222, "3 min 42 s"), (3599, "1 h"), (4576, "1 h 16 min")],
)
def test_a_time_is_told_in_hours_and_minutes(seconds, words):
    assert hours_and_minutes(seconds) == words


@pytest.mark.parametrize(
    ("after", "interval", "sentences"),
    [
        (60, (-600, -480), ["It gains: the p90 wait falls from 10 min to 1 min."]),
        (60, (-1200, 120), []),
        (1200, (300, 900), ["It gives up: the p90 wait rises from 10 min to 20 min."]),
        (1200, (-60, 1260), ["It may give up: the p90 wait rises from 10 min to 20 min."]),
    ],
)
def test_a_gain_must_be_clear_and_a_loss_is_told_even_if_not(played, after, interval, sentences):
    judged = Results(**played).results[0].model_copy(update={"differences": {"wait_p90": interval}})
    assert [*changes(judged, {"wait_p90": 600}, {"wait_p90": after}, [])] == sentences


def test_the_verdict_names_the_teams_that_lose_and_gain_most(played):
    points = said(played, WIN, {"cost": 9}).points
    assert "Worse off: 1 of 3 teams, most of all team long (1 job: mean wait from 59" in "".join(
        points
    )
    assert "Better off: 1 of 3 teams, most of all team short (20 jobs" in "".join(points)
