"""New arrangements of a log, and the commands that keep its parts apart."""

import json

import polars as pl
import pytest

import gpuyard
from gpuyard.scenarios.sampling import for_training
from gpuyard.scenarios.seeds import part_of
from tests.building import HOUR, funded, scenario
from tests.command import gpuyard_in
from tests.eval.logs import DAY, log

SEEDS = {"train": 7, "validation": 2_000_000, "test": 1_000_000}


def parted(folder, test_days=10, **workload):
    described = log(folder, 20 + test_days)
    periods = {"train": [0, "14d"], "validation": ["14d", "20d"], "test": ["20d", "99d"]}
    described["workload"] |= {"windows": {"periods": periods, "length": "4d"}} | workload
    return gpuyard.load_scenario(described)


def with_origins(loaded, seed):
    moves = pl.col("id").str.extract_groups(r"(?<id>.*)(?<days>[+-]\d+)d$")
    jobs = loaded.jobs(seed).with_columns(
        id=moves.struct["id"], days=moves.struct["days"].cast(int)
    )
    return jobs.join(loaded.workload, "id", suffix="_logged", maintain_order="left")


@pytest.mark.parametrize(("part", "days"), [("train", 14), ("validation", 6), ("test", 10)])
def test_each_lap_has_every_job_of_its_own_part_once_and_at_its_time_of_day(tmp_path, part, days):
    loaded = parted(tmp_path, resample=True)
    jobs, window = with_origins(loaded, SEEDS[part]), loaded.window(SEEDS[part])
    assert window.length == days * DAY
    assert jobs["submit_logged"].is_between(window.start, window.end, "left").all()
    spec, late = loaded.for_seed(SEEDS[part]).spec, jobs.filter(pl.col("submit") > 0)
    moved = late["submit"] - spec.warmup + window.start - late["submit_logged"]
    assert (moved == late["days"] * DAY).all() and (
        late["duration"] == late["duration_logged"]
    ).all()
    measured, laps = jobs.filter(pl.col("submit") >= spec.warmup), -(-21 // days)
    assert spec.horizon - spec.warmup == laps * window.length
    assert len(measured) == pytest.approx(laps * len(window.rows), rel=0.03)
    assert measured["id"].n_unique() == len(window.rows)


def test_seeds_differ_and_repeat_and_teams_move_apart(tmp_path):
    loaded = parted(tmp_path, resample=True)
    first, again, second = (with_origins(loaded, 1_000_000 + seed) for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(second)
    assert len({frozenset(own["days"]) for own in first.partition_by("team")}) == 3
    assert loaded.independent_seeds(range(1_000_000, 1_000_050)) == [*range(1_000_000, 1_000_050)]


def test_a_long_part_moves_by_weeks(tmp_path):
    days = with_origins(parted(tmp_path, test_days=30, resample=True), 1_000_003)["days"]
    assert (days % 7 == 0).all() and days.n_unique() > 4


def test_a_session_stays_whole_and_after_what_it_depends_on():
    """Each night, a chain of jobs runs through the hour in which the fewest jobs come."""
    rows = [funded(1, 60, id=f"d{h}", submit=3600 * h, user="day") for h in range(240)]
    for night in range(9):
        for n in range(40):
            after = {"after": f"{night}.{n - 1}"} if n else {}
            at = night * DAY + 5 * 3600 + 1900 * n
            rows.append(funded(1, 60, id=f"{night}.{n}", submit=at, user="night", **after))
    loaded = gpuyard.load_scenario(scenario(rows), {"workload.resample": True})
    chained = loaded.jobs(3).filter(pl.col("submit") > DAY).drop_nulls("after")
    parents = chained.join(loaded.jobs(3), left_on="after", right_on="id")
    assert (
        len(parents) == len(chained) > 0
        and (parents["submit"] - parents["submit_right"] == 1900).all()
    )


def test_only_the_test_seeds_reach_the_test_part():
    seeds = (999_999, 1_000_000, 1_000_999, 1_001_000, 1_234_567, 2_000_019, 2_345_678)
    assert [part_of(seed)[:2] for seed in seeds] == ["tr", "te", "te", "tr", "tr", "va", "tr"]


def test_a_part_that_is_too_short_is_refused(tmp_path):
    described = log(tmp_path, 1)
    described["workload"]["resample"] = True
    with pytest.raises(
        gpuyard.InputError, match=r"workload\.resample: .* must have 2 days or more"
    ):
        gpuyard.simulate(described, "fifo")


def test_training_splits_a_log_and_varies_its_load(tmp_path):
    loaded = for_training(gpuyard.load_scenario(log(tmp_path, 30)))
    assert (
        loaded.is_resampled and loaded.window(2_000_000).end <= loaded.window(1_000_000).start + DAY
    )
    horizons = [loaded.for_seed(seed).spec.horizon for seed in (0, 1, 2, 2_000_000, 2_000_001)]
    assert len(set(horizons)) == 4


def test_too_few_windows_are_resampled_and_checked_in_the_recorded_order(tmp_path):
    loaded, seeds = parted(tmp_path), "1000000:1000006"
    (entry,) = gpuyard.evaluate(loaded, "sjf", seeds=seeds, out=tmp_path / "out")["results"]
    (recorded,) = gpuyard.evaluate(parted(tmp_path, resample=False), "sjf")["results"]
    assert (entry["sample_kind"], entry["samples"], entry["parts"]) == ("arrangements", 6, ["test"])
    assert (recorded["samples"], recorded["cost"]) == (2, entry["recorded_order"]["cost"])
    assert "not next year&#39;s jobs" in (tmp_path / "out/report.html").read_text()
    compared = gpuyard.compare(loaded, (loaded, "sjf"), seeds=seeds)
    (point,) = gpuyard.sweep(loaded, "policy", ["sjf"], seeds=seeds)["points"]
    assert compared["cost"] == point["cost"] == entry["cost"]


def test_no_winner_is_named_on_the_jobs_that_trained_a_policy(tmp_path):
    described = log(tmp_path, 30)
    options = {"algo": "es", "steps": 1, "population": 4, "validation_seeds": 2}
    policy = gpuyard.train(described, out=tmp_path / "agent", first_guess=True, **options)
    (entry,) = gpuyard.evaluate(described, policy, seeds="1000000:1000005")["results"]
    assert entry["parts"] == ["test"] and "seen" not in entry["no_winner"]
    # Its first days, under another name and with other rules.
    pl.read_csv(tmp_path / "jobs.csv")[100:300].write_csv(tmp_path / "early.csv")
    early = described | {"workload": {"jobs": str(tmp_path / "early.csv")}, "rules": {"tick": 60}}
    for loaded, seeds in ((early, "1000000:1000005"), (described, "2000000:2000005")):
        (entry,) = gpuyard.evaluate(loaded, policy, seeds=seeds)["results"]
        assert "seen" in entry["no_winner"] and entry["verdict"] != "wins" and not entry["beats"]
    assert "seen" in gpuyard.compare(early, (early, policy))["no_winner"]
    (tmp_path / "early.json").write_text(json.dumps(early))
    assert (
        "trained or chose"
        in gpuyard_in(tmp_path, "simulate early.json --policy agent --out r").stdout
    )
    (tmp_path / "other").mkdir()
    other = log(tmp_path / "other", 5, seed=1)
    assert "seen" not in gpuyard.evaluate(other, policy)["results"][0]["no_winner"]


@pytest.mark.parametrize(("first", "is_seen"), [(0, True), (2_000_000, True), (1_000_000, False)])
def test_nor_on_the_seeds_that_did(first, is_seen):
    brief = gpuyard.load_scenario("ai2-88", {"warmup": 0, "horizon": "1d"})
    (entry,) = gpuyard.evaluate(brief, "pretrained", seeds=[first])["results"]
    assert ("seen" in entry["no_winner"]) == is_seen


def test_no_job_moves_into_an_outage_that_its_user_had_avoided():
    jobs = [funded(1, "1h", submit=n * HOUR) for n in [*range(168), *range(504, 672)]]
    described = scenario(jobs, capacity=[{"at": "8d", "until": "20d", "fraction": 0}])
    resampled = gpuyard.load_scenario(described, {"workload.resample": True})
    assert len({tuple(resampled.jobs(seed)["id"]) for seed in range(5)}) > 1
    assert {gpuyard.simulate(resampled, seed=seed)["wait_max"] for seed in range(5)} == {0}
