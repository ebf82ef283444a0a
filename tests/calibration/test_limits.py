"""Which limits small recorded schedules show to be binding."""

import polars as pl

from gpuyard.calibration.limits import personal_limits, shared_limits
from gpuyard.calibration.schedule import recorded_schedule
from gpuyard.scenarios.jobs import with_all_columns
from tests.building import HOUR


def in_waves(*sizes):
    """One user's jobs of an hour on one GPU, all submitted at once and started so many an hour."""
    waits = [hour * HOUR for hour, size in enumerate(sizes) for _ in range(size)]
    jobs = pl.DataFrame({"recorded_wait": waits})
    return with_all_columns(jobs.with_columns(submit=0, duration=HOUR, gpus=1.0, user=pl.lit("bo")))


def levels(jobs, gpus=64):
    sets = personal_limits(recorded_schedule(jobs), gpus)
    return {own["bo"].max_jobs for own in sets if "bo" in own} - {None}


def test_a_limit_binds_only_where_jobs_waited_beside_idle_gpus():
    jobs = in_waves(*[4] * 10)
    assert (levels(jobs), levels(jobs, gpus=4)) == ({4}, set())


def test_a_level_that_was_often_passed_may_be_a_habit_but_is_no_limit_for_everyone():
    jobs = in_waves(10, *[4] * 10)
    assert (levels(jobs), shared_limits(recorded_schedule(jobs), 64)) == ({4}, [])


def test_a_user_with_little_of_the_waiting_needs_many_held_jobs():
    crowd = in_waves(*[20] * 200).with_columns(user=pl.lit("ann"))
    few, many = (pl.concat([crowd, in_waves(*[4] * waves)]) for waves in (20, 30))
    assert (levels(few), levels(many)) == (set(), {4})


def test_a_log_that_is_long_enough_for_polars_to_use_its_threads_is_read():
    (limit,) = shared_limits(recorded_schedule(in_waves(*[4] * 15_000)), 64)
    assert (limit.per, limit.max_jobs) == ("user", 4)
