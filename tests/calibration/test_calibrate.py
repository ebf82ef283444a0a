"""Calibrating on logs that a known cluster recorded, so that the right answer is known."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import yaml

import gpuyard
from gpuyard.calibration import calibrate
from gpuyard.calibration.report import fitted_table
from gpuyard.calibration.result import Fitted
from tests.building import HOUR
from tests.calibration.logs import JOBS, calibrated, imported, recorded_log, replayed
from tests.command import gpuyard_in

DAY = 24 * HOUR
OUTAGES = [{"at": day * DAY, "until": (day + 1) * DAY, "fraction": 0} for day in (3, 12)]


@pytest.fixture(scope="module")
def limited():
    rules = {"preemption": False, "dispatch_delay": 7}
    return recorded_log(limits=[{"per": "user", "max_jobs": 3}], capacity=OUTAGES, rules=rules)


@pytest.fixture(scope="module")
def fit(limited, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    return calibrated(folder, limited), folder / "out"


def test_it_finds_a_limit_for_each_user_the_delay_and_the_outages(fit):
    result, out = fit
    assert (result["trusted"], result["warning"], result["unexplained"]) == (True, "", [])
    assert result["fitted"]["limits"] == [{"per": "user", "max_jobs": 3}]
    for name in ("today.yaml", "scenario.yaml"):
        spec = gpuyard.load_scenario(out / name).spec
        assert (len(spec.limits), spec.rules.dispatch_delay, spec.calibration.caveat) == (
            1,
            7,
            None,
        )
        assert spec.limits[0].fitted
        stops = [(p.at, p.until) for p in spec.capacity if p.fraction == 0]
        assert np.allclose(stops, [(o["at"], o["until"]) for o in OUTAGES], atol=HOUR)


def test_the_figures_are_those_of_the_log_and_of_the_written_scenario(fit, limited, tmp_path):
    result, out = fit
    assert json.loads((out / "calibration.json").read_text()) == result
    moved = shutil.copytree(out, tmp_path / "moved")
    gpuyard.simulate(moved / "today.yaml", out=tmp_path / "run")
    played = pl.read_csv(tmp_path / "run/outcomes.csv")
    waits = {
        "recorded": limited["recorded_wait"],
        "simulated": played["first_start"] - played["submit"],
    }
    for side, values in waits.items():
        held_out = values[-JOBS * 2 // 5 :].to_numpy()
        expected = [held_out.mean(), *np.percentile(held_out, [50, 90])]
        assert list(result["held_out"][side].values()) == pytest.approx(expected)


def test_the_page_says_that_the_size_over_time_is_an_input(fit):
    result, out = fit
    assert "an input, not a prediction" in (out / "report.html").read_text()
    unaided, aided = (result["held_out"][k] for k in ("simulated_at_constant_size", "simulated"))
    assert unaided["wait_mean"] < aided["wait_mean"] / 2


def test_the_terminal_counts_the_limits_that_it_leaves_out(fit):
    many = Fitted(**fit[0]["fitted"] | {"limits": fit[0]["fitted"]["limits"] * 9})
    result = SimpleNamespace(fitted=many, guesses=(), held_out=SimpleNamespace(since=0))
    assert [value for what, value in fitted_table(result, 2).rows if what == "Limit"] == [
        *["3 jobs at once for each user"] * 2,
        "7 more, which the report lists",
    ]


def test_held_out_waits_change_the_judgement_and_nothing_that_is_fitted(fit, limited, tmp_path):
    """One user's later jobs are held for two days, for a reason that the log does not show."""
    held = (pl.col("submit") >= fit[0]["held_out"]["from"]) & (pl.col("user") == "<b>cy")
    jobs = limited.with_columns(pl.col("recorded_wait") + 2 * DAY * held)
    result = calibrated(tmp_path, jobs)
    for key in ("fitted", "kept", "first_part", "validation", "guesses", "steps"):
        assert result[key] == fit[0][key]
    assert not result["trusted"]
    assert "Not explained: for all jobs" in result["unexplained"][0]
    assert "users: <b>cy," in " ".join(result["unexplained"])
    out = tmp_path / "out"
    assert "<b>cy" not in (out / "report.html").read_text()
    for name in ("today.yaml", "scenario.yaml"):
        assert gpuyard.load_scenario(out / name).spec.calibration.caveat == result["warning"]
    compared = gpuyard.compare(out / "today.yaml", (out / "scenario.yaml", "fair-share"), threads=1)
    assert result["warning"] in json.dumps(compared)


def test_it_finds_a_limit_on_one_user_alone(tmp_path):
    jobs = recorded_log(limits=[{"when": {"user": "bo"}, "max_jobs": 2}])
    result = calibrated(tmp_path, jobs)
    assert result["fitted"]["limits"] == [{"when": {"user": ["bo"]}, "per": "user", "max_jobs": 2}]
    assert result["held_out"]["simulated"] == result["held_out"]["recorded"]


def test_limits_on_users_are_judged_under_each_policy(tmp_path):
    """The search comes to the limit with another policy than the true one."""
    jobs = recorded_log("fifo", every=600, limits=[{"when": {"user": "bo"}, "max_jobs": 2}])
    result = calibrated(tmp_path, jobs)
    misfits = {step["step"]: step["misfit"] for step in result["steps"]}
    assert (result["fitted"]["policy"], misfits["limits for single users"]) == ("fifo", 0)


def test_a_user_who_arrives_with_the_validation_jobs_gets_a_limit_and_a_later_one_none(tmp_path):
    names = ["di"] * (JOBS * 45 // 100) + ["new"] * (JOBS * 15 // 100) + ["late"] * (JOBS * 2 // 5)
    user = pl.when(pl.col("user") == "di").then(pl.Series(names)).otherwise("user")
    most = {"bo": 2, "new": 1, "late": 1}
    hidden = [{"when": {"user": name}, "max_jobs": level} for name, level in most.items()]
    jobs = replayed(recorded_log(every=2000).with_columns(user=user), limits=hidden)
    limits = calibrated(tmp_path, jobs)["fitted"]["limits"]
    assert [limit["when"]["user"] for limit in limits] == [["bo"], ["new"]]


def test_a_fit_that_is_barely_better_than_none_is_dropped(tmp_path):
    """A delay explains 1 s of each wait, and nothing explains the hour that some jobs add."""
    jobs = recorded_log(every=4000).with_columns(recorded_wait=1 + HOUR * (pl.col("id") % 50 == 0))
    result = calibrated(tmp_path, jobs, capacity=[{"at": 0, "until": 1, "fraction": 0}])
    first, *_, last = (step["validation_misfit"] for step in result["steps"])
    assert last < first
    assert (result["kept"], result["fitted"]["dispatch_delay"]) == ("as imported", 0)


def lifted(after):
    """A limit on one user holds for that many jobs."""
    bound, free = recorded_log(limits=[{"when": {"user": "bo"}, "max_jobs": 2}]), recorded_log()
    return pl.concat([bound.head(after), free.slice(after)])


def test_a_fit_that_is_worse_than_none_on_the_validation_jobs_is_dropped(tmp_path):
    result = calibrated(tmp_path, lifted(after=JOBS * 45 // 100))
    first, *_, last = result["steps"]
    assert last["misfit"] < first["misfit"] and result["kept"] != last["step"]
    assert result["fitted"]["limits"] == [] and result["trusted"]
    assert not gpuyard.load_scenario(tmp_path / "out/today.yaml").spec.limits
    assert "validation jobs did not bear out" in (tmp_path / "out/report.html").read_text()


def test_a_fit_that_is_worse_than_none_on_the_held_out_jobs_is_kept_and_called_so(tmp_path):
    held_out = calibrated(tmp_path, lifted(after=JOBS * 60 // 100))["held_out"]
    assert held_out["uncalibrated"] == held_out["recorded"] != held_out["simulated"]
    assert "prefer the imported scenarios" in (tmp_path / "out/report.html").read_text()


def test_trusted_says_which_jobs_it_excepts(limited, tmp_path):
    """The last few jobs are large, and started at once whatever the limit."""
    late = pl.col("id") >= JOBS - 24
    jobs = limited.with_columns(
        gpus=pl.when(late).then(8).otherwise("gpus"),
        recorded_wait=pl.when(late).then(0).otherwise("recorded_wait"),
    )
    imported(tmp_path / "log", jobs)
    said = gpuyard_in(tmp_path, "calibrate log --out out").stdout
    excepted = "except for jobs of 8 to 63 GPUs (5% of the held-out jobs)."
    assert f"Trusted, {excepted}" in said and "held out, uncalibrated" in said
    assert excepted in gpuyard.load_scenario(tmp_path / "out/today.yaml").spec.calibration.caveat


@pytest.mark.parametrize("policy", ["sjf", "fifo"])
def test_it_finds_the_policy_of_a_log_with_no_users(tmp_path, policy):
    result = calibrated(tmp_path, recorded_log(policy, every=480).drop("user"))
    spec = gpuyard.load_scenario(tmp_path / "out/today.yaml").spec
    assert (spec.policy, spec.calibration.guesses[0], spec.limits) == (policy, policy, ())
    assert result["held_out"]["simulated"] == result["held_out"]["recorded"]


def test_what_the_scenario_already_says_is_kept(limited, tmp_path):
    given = {"policy": "kueue", "capacity": OUTAGES, "limits": [{"per": "user", "max_jobs": 3}]}
    result = calibrated(tmp_path, limited, **given)
    written = yaml.safe_load((tmp_path / "out/today.yaml").read_text())
    assert {key: written[key] for key in given} == given
    assert written["calibration"]["guesses"] == ["kueue"]
    assert result["fitted"]["size_over_time"] == "given"


def test_progress_only_grows_and_ends_at_one(limited, tmp_path):
    seen = []
    log = imported(tmp_path / "log", limited.head(100))
    calibrate(log / "today.yaml", tmp_path / "out", progress=lambda done, _: seen.append(done))
    assert len(seen) > 10
    assert (seen, seen[-1]) == (sorted(seen), 1)


def test_a_log_that_cannot_be_checked_is_refused_and_nothing_is_written(fit, limited, tmp_path):
    faster = {"workload": {"jobs": "jobs.csv", "load_scale": 2}}
    log = imported(tmp_path / "log", limited)
    at_once = limited.with_columns(submit=pl.col("id") // 800 * DAY)
    cases = {
        "no today.yaml is there": (tmp_path, {}),
        "no waits to reproduce": (imported(tmp_path / "a", limited.drop("recorded_wait")), {}),
        "18 to fit on and 12 to check on": (imported(tmp_path / "b", limited.head(30)), {}),
        "all arrive at once": (imported(tmp_path / "e", at_once), {"held_out": 0.3}),
        "can run no job": (imported(tmp_path / "f", limited.with_columns(gpus=64)), {}),
        "recorded at its own load": (imported(tmp_path / "c", limited, **faster), {}),
        "no policy of ours": (imported(tmp_path / "d", limited, policy="os:getcwd"), {}),
        "calibrated already": (fit[1], {}),
        "held-out: 40 is not a fraction": (log, {"held_out": 40}),
        "would be overwritten": (log, {"out": log}),
    }
    for message, (folder, arguments) in cases.items():
        with pytest.raises(gpuyard.InputError, match=message):
            calibrate(folder, **{"out": tmp_path / "out"} | arguments)
    assert not (tmp_path / "out").exists()
