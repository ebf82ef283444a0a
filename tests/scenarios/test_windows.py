"""A log cut into windows: which jobs each one plays, and what it measures."""

import itertools

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuyard
from gpuyard.scenarios.seeds import DIVISOR_SEEDS, TEST_SEEDS, VALIDATION_SEEDS
from tests.building import HOUR, funded, play, scenario, starts

DAY, TEST, VALIDATION = 24 * HOUR, TEST_SEEDS[0], VALIDATION_SEEDS[0]
LOG = [funded(1, 60, submit=100 * row) for row in range(101)]
PERIODS = {"train": [0, "10d"], "validation": ["10d", "20d"], "test": ["20d", "30d"]}
LAST = funded(1, 1, submit="30d", id="last")  # so that the log covers all of PERIODS


def described(jobs, windows, workload=(), **more):
    whole = scenario(jobs, **more)
    whole["workload"] |= {"windows": windows, **dict(workload)}
    return whole


def load(*given, **more):
    return gpuyard.load_scenario(described(*given, **more))


def measured_ids(loaded, seed):
    return loaded.jobs(seed).filter(pl.col("submit") >= loaded.spec.warmup)["id"].to_list()


@pytest.mark.parametrize("size", [{"jobs": 10}, {"length": 1000}])
def test_each_set_of_seeds_plays_its_own_part(size):
    loaded = load(LOG, size)
    for first, rows in {VALIDATION: range(61, 81), TEST: range(81, 101)}.items():
        assert measured_ids(loaded, first) == [str(row) for row in rows[:10]]
        assert loaded.jobs(first + 2).equals(loaded.jobs(first))
    for seed in (*range(20), *DIVISOR_SEEDS):
        assert len(measured_ids(loaded, seed)) == 10
        assert max(map(int, loaded.jobs(seed)["id"])) < 61


@given(
    st.lists(st.tuples(st.integers(0, 300), st.integers(1, 200)), min_size=1, max_size=40),
    st.sampled_from([{}, {"length": 7}, {"length": 50, "lead_in": 20}, {"jobs": 3}]),
    st.sampled_from([1, 0.7, 3]),
)
def test_a_window_measures_its_own_jobs_and_no_job_is_measured_twice(jobs, windows, scale):
    jobs = [funded(1, duration, submit=submit) for submit, duration in sorted(jobs)]
    loaded, measured = load(jobs, windows, {"load_scale": scale}), []
    for part, first in {"train": 0, "validation": VALIDATION, "test": TEST}.items():
        for seed in (
            loaded.independent_seeds(range(first, first + 4)) if loaded.windows(part) else ()
        ):
            measured += (own := measured_ids(loaded, seed))
            assert own == [str(row) for row in loaded.window(seed).rows]
    assert len(measured) == len(set(measured))


def test_more_seeds_than_windows_add_no_sample():
    loaded = load(LOG, {"length": 500})
    windows = loaded.windows("test")
    assert [window.start for window in windows] == [8100, 8600, 9100]
    assert all(earlier.end == later.start for earlier, later in itertools.pairwise(windows))
    assert loaded.independent_seeds(TEST_SEEDS) == list(TEST_SEEDS[:3])
    assert load(LOG, {}).independent_seeds([TEST, TEST + 1, 5, 6]) == [TEST, 5]
    assert gpuyard.load_scenario(scenario(LOG)).independent_seeds([4, 5]) == [4]


def test_the_rewards_divisors_come_from_all_over_the_training_part():
    loaded = load(LOG, {"length": 500})
    assert [loaded.window(seed).start for seed in DIVISOR_SEEDS] == [500, 2000, 3500, 5000]


def test_a_window_begins_with_the_running_jobs_and_the_queue_that_earlier_days_left():
    """`old` began 13 days before the lead-in. It ends on day 21, and `queued` on day 22."""
    jobs = [
        funded(8, "21d", id="old"),
        funded(8, "1d", submit="19d", id="queued"),
        funded(8, "1h", submit="20d", id="new"),
        LAST,
    ]
    whole = described(jobs, {"periods": PERIODS, "length": "5d"}, preemption=False)
    assert starts(play(whole, seed=TEST)) == {"old": 0, "queued": 8 * DAY, "new": 9 * DAY}
    measures = gpuyard.simulate(whole, seed=TEST)
    assert (measures["wait_mean"], measures["available_gpu_hours"]) == (2 * DAY, 8 * 5 * 24)
    assert measures["occupancy"] == pytest.approx(49 / 120)


def test_a_window_begins_with_the_usage_that_earlier_days_left():
    """Team a's job is older, but a used the cluster yesterday."""
    jobs = [funded(8, "1d", submit="19d", team="a", id="yesterday")]
    jobs += [funded(8, "1h", submit="20d", team=team, id=team) for team in "ab"]
    for lead_in, first in (("7d", "b"), (0, "a")):
        windows = {"periods": PERIODS, "length": "1d", "lead_in": lead_in}
        began = starts(play(described([*jobs, LAST], windows), seed=TEST))
        assert min("ab", key=began.get) == first


def test_the_log_says_how_much_of_an_old_job_is_left():
    """The lead-in begins on day 13."""
    jobs = [
        funded(1, "13d", id="over"),
        funded(1, "20d", id="retired", until="12d"),
        funded(1, "15d", id="running", recorded_wait="1d", estimate="16d", patience="2d"),
        funded(1, "15d", id="overdue", estimate="1d"),
        funded(1, "2d", id="waiting", recorded_wait="14d", estimate="3d", patience="15d"),
        funded(1, "1d", id="new", submit="20d", recorded_wait="1d"),
    ]
    table = load([*jobs, LAST], {"periods": PERIODS}).jobs(TEST)
    days = pl.col("submit", "duration", "estimate", "patience", "recorded_wait") / DAY
    assert table.select("id", days).rows() == [
        ("running", 0, 3, 4, None, None),
        ("overdue", 0, 2, None, None, None),
        ("waiting", 0, 2, 3, 2, None),
        ("new", 7, 1, None, None, 1),
    ]


def test_nothing_in_a_later_part_changes_an_earlier_one():
    """Not even a new team, which with equal shares would take a part of the others'."""
    early = [funded(8, "3d", submit=f"{day}d", team="ab"[day % 2]) for day in range(20)]
    late = [funded(8, "9d", submit="21d", team="c"), funded(99, submit="22d", team="a")]
    quiet, busy = (
        described([*early, *more, LAST | {"team": "a"}], {"periods": PERIODS})
        for more in ([], late)
    )
    for seed in (0, VALIDATION):
        assert gpuyard.simulate(quiet, seed=seed) == gpuyard.simulate(busy, seed=seed)
    shares = [branch.share for branch in gpuyard.load_scenario(busy).for_seed(TEST).branches[1:]]
    assert shares == pytest.approx([1 / 3] * 3)
    play(busy, seed=VALIDATION)  # the checker agrees with the record's budgets


def test_only_test_seeds_meet_the_test_part():
    """Only the test part has a job that can never run."""
    whole = described([*LOG, funded(99, submit=10**4)], {})
    rejected = [gpuyard.simulate(whole, seed=seed)["rejected"] for seed in (0, VALIDATION, TEST)]
    assert rejected == [0, 0, 1]


def test_times_in_the_file_count_from_the_windows_start_and_capacity_from_the_logs():
    jobs = [funded(8, "1h", submit=f"{day}d") for day in range(31)]
    more = {"warmup": "1d", "horizon": "3d"}
    more["events"] = [{"at": "2d", "fail": "main/0", "repair_after": "1h"}]
    more["capacity"] = [
        {"at": at, "until": until, "fraction": 0} for at, until in (("1d", "2d"), ("26d", "26.25d"))
    ]
    whole = described(jobs, {"periods": PERIODS, "length": "5d"}, **more)
    down = [
        2 * 24 - gpuyard.simulate(whole, seed=s)["available_gpu_hours"] / 8 for s in TEST_SEEDS[:2]
    ]
    assert down == [1, 1 + 6]


def test_load_is_scaled_everywhere_or_in_training_alone():
    loaded = load(LOG, {"training_load_scale": [2, 2]}, {"load_scale": 0.5})
    assert [loaded.jobs(seed)["submit"].diff()[-1] for seed in (0, TEST)] == [100, 200]


def test_a_window_has_the_logs_dates():
    assert str(load([*LOG, funded(1, submit="20d"), LAST], {"periods": PERIODS}).window(TEST)) == (
        "day 20 to day 30"
    )
    dated = [funded(1, submit=f"2025-03-{day:02}T08:30:00") for day in range(1, 32)]
    numbered = [funded(1, submit=f"{day}d") for day in range(31)]
    for jobs, more in ((dated, {}), (numbered, {"start_date": "2025-03-01 08:30"})):
        window = load(jobs, {"periods": PERIODS, "length": "2d"}, more).window(TEST + 1)
        assert window.dates == ("2025-03-23 08:30", "2025-03-25 08:30")


def test_shaking_moves_arrivals_by_seconds_and_measures_the_same_jobs():
    jobs = [
        funded(1, 60, submit=row, after=row - 1 if row % 7 == 1 else None) for row in range(200)
    ]
    loaded = load(jobs, {"length": 20})
    logged, shaken = loaded.jobs(TEST), loaded.shaken(1).jobs(TEST)
    both = logged.join(shaken, on="id")
    moved = both["submit"] - both["submit_right"]
    assert (moved.min(), moved.max(), len(both)) == (0, 10, len(logged))
    assert sorted(measured_ids(loaded.shaken(1), TEST)) == measured_ids(loaded, TEST)
    order = shaken["id"].to_list()
    assert all(
        order.index(a) < order.index(b) for a, b in shaken["after", "id"].drop_nulls().rows()
    )
    assert shaken.equals(loaded.shaken(1).jobs(TEST)) and logged.equals(loaded.shaken(0).jobs(TEST))
    assert not shaken.equals(loaded.shaken(2).jobs(TEST))


@pytest.mark.parametrize(
    ("windows", "more", "message"),
    [
        ({"length": 5, "jobs": 5}, {}, "`length` or `jobs`, not both"),
        ({"periods": PERIODS, "split": {"test": 1}}, {}, "`split` or `periods`, not both"),
        ({"periods": PERIODS | {"test": ["5d", "30d"]}}, {}, "periods.test: the times must be in"),
        ({"jobs": 5, "lead_in": "1d"}, {}, "lead_in: a window of `jobs` starts on an empty"),
        ({"split": {"test": 0}}, {}, r"its part of the split \(test\) has no window"),
        ({"periods": PERIODS}, {}, r"its part of the split \(test\) has no window"),
        ({"length": 500}, {"warmup": 500}, "warmup: it leaves nothing to measure of the window"),
    ],
)
def test_a_window_that_cannot_be_played_is_refused(windows, more, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.simulate(described(LOG, windows, **more), seed=TEST)
