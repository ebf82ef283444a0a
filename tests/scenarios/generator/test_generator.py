"""The generator offers the load that it is asked for, and the seed alone decides the jobs."""

import numpy as np
import polars as pl
import pytest

from gpuyard import InputError, load_scenario
from tests.building import generated


def test_the_seed_decides_the_jobs():
    scenario = load_scenario(generated())
    assert scenario.jobs(1).equals(load_scenario(generated()).jobs(1))
    assert not scenario.jobs(1).equals(scenario.jobs(2))


def test_the_offered_load_is_the_one_asked_for():
    scenario = load_scenario(generated(hosts=60, horizon="280d"))
    jobs, capacity = scenario.jobs(0), (480 + 16 * 1.6) * 280 * 86400
    for funded in (True, False):
        chosen = jobs.filter(pl.col("kind") == "batch", (pl.col("min_runtime") > 0) == funded)
        assert (chosen["gpus"] * chosen["duration"]).sum() / capacity == pytest.approx(
            0.8, abs=0.06
        )
    debug = jobs.filter(kind="debug")
    assert len(debug) / 496 / 280 == pytest.approx(0.35, rel=0.06)
    assert debug["duration"].max() <= 900


def test_estimates_are_noisy_and_min_runtimes_say_nothing_of_the_duration():
    jobs = load_scenario("ai2-256").jobs(0).filter(pl.col("min_runtime") > 0, kind="batch")
    error = np.log((jobs["estimate"] / jobs["duration"]).to_numpy())
    assert (error.mean(), error.std()) == pytest.approx((0.3, 0.7), abs=0.03)
    assert abs(np.corrcoef(jobs["min_runtime"], jobs["duration"].log())[0, 1]) < 0.03


def test_too_many_jobs_are_refused_before_any_is_drawn():
    with pytest.raises(InputError, match="generate: this would draw about"):
        load_scenario(generated(hosts=10_000, horizon="3000d"))


def test_a_seed_that_draws_no_job_is_named():
    with pytest.raises(InputError, match="with seed 3 there are no jobs: none arrives in time"):
        load_scenario(generated(horizon=1)).jobs(3)
