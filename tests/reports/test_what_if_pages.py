"""The pages of `calibrate`, `compare` and `sweep` in a real browser."""

import polars as pl
import pytest
from playwright.sync_api import expect

import gpuyard
from tests.building import funded, pool, trace
from tests.calibration.logs import calibrated, recorded_log
from tests.reports import reading
from tests.reports.reading import block, linked, records, rows_of, words_in
from tests.what_if.cases import batch_cluster, crowd

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def many_teams(tmp_path_factory):
    """Shortest first moves long jobs behind 91 teams' short ones. t3 was behind others before."""
    folder, lengths = tmp_path_factory.mktemp("teams"), [1, 5, 4, 3, *[0.1] * 91]
    jobs = [
        funded(8, f"{hours}h", estimate=f"{hours}h", team=f"t{n}", submit=60 * n)
        for n, hours in enumerate(lengths)
    ]
    today = batch_cluster(jobs, cluster=[pool(price=2)])
    gpuyard.compare(today, (today, "sjf"), out=folder)
    return folder / "report.html"


def test_the_teams_that_lose_come_first_and_are_marked(visit, many_teams):
    page = visit(many_teams)
    table = block(page, "Teams, the worst hit first")
    assert list(rows_of(table))[:3] == ["t1", "t2", "t3"] and len(rows_of(table)) == 95
    assert table.locator(".marked th").all_text_contents() == ["t1", "t2"]
    assert rows_of(table)["t1"][:3] == ["worse", "1", "+16.1 h"]
    expect(page.locator(".verdicts")).to_contain_text("Worse off: 2 of 95 teams")
    chart = block(page, "Mean waits of the teams hit worst: 20 of 95")
    assert "t1" in words_in(linked(chart, "SVG")) and len(records(chart)) == 95


def test_the_teams_sort_by_any_column(visit, many_teams):
    page = visit(many_teams)
    table = block(page, "Teams, the worst hit first")
    table.get_by_role("button", name="Money, B").press("Enter")
    assert list(rows_of(table))[:4] == ["t1", "t2", "t3", "t0"]
    for first in ("t94", "t0"):  # by value, and not by text, where "9.5 h" would beat "22.0 h"
        table.get_by_role("button", name="Mean wait, A").click()
        assert next(iter(rows_of(table))) == first
    table.get_by_role("button", name="Team").click()
    assert list(rows_of(table))[8:11] == ["t8", "t9", "t10"]


def test_a_log_without_waits_is_called_unchecked_and_one_run_is_no_mean(visit, many_teams):
    page = visit(many_teams, 360)
    expect(page.locator(".warning")).to_contain_text("Today's side is unchecked")
    expect(page.get_by_role("heading", name="The whole cluster")).to_have_text(
        "The whole cluster, one log"
    )
    assert "mean of 1" not in page.locator("body").inner_text().lower()
    assert rows_of(block(page, "Money"))["Occupied by the teams"] == ["354", "354", "0"]
    reading.assert_fits_the_screen(page)
    reading.assert_everything_saves_with_its_title(page)


def test_thetagpu_is_shown_beside_its_recorded_waits(visit, tmp_path):
    log = gpuyard.import_log(
        trace("thetagpu/data_thetagpu.csv"), tmp_path, gpus=24, gpus_per_host=1
    )
    gpuyard.compare(log.today, (log.scenario, "fair-share"), out=tmp_path / "out")
    page = visit(tmp_path / "out/report.html")
    expect(page.locator(".warning").first).to_contain_text("where the log has 1 h 17 min")
    assert (
        page.locator(".headline")
        .text_content()
        .startswith("If evicted jobs cannot resume, B kills")
    )
    assert rows_of(block(page, "Recorded and simulated waits"))["Wait, p90"][0] == "76.3 min"
    assert rows_of(block(page, "If evicted jobs"))["If no job can resume"][0] == "does harm"


def test_a_sweep_opens_with_its_verdict_and_has_a_large_figure_for_each_measure(visit, tmp_path):
    today, measures = batch_cluster(crowd(), hosts=2), ["cost", "wait_p90", "occupancy"]
    gpuyard.sweep(today, "cluster.0.hosts", [1, 2, 4, 7], measures=measures, out=tmp_path)
    for width in (360, 1200):
        page = visit(tmp_path / "report.html", width)
        expect(page.locator(".headline")).to_contain_text("Recommended: cluster.0.hosts=7")
        expect(page.locator(".headline")).to_be_in_viewport()
        reading.assert_fits_the_screen(page)
    assert [image.bounding_box()["width"] > 450 for image in page.locator("img").all()] == [
        True
    ] * 3
    verdicts = [cells[0] for cells in rows_of(block(page, "Each value")).values()]
    assert verdicts[0].startswith("fails") and verdicts[1:] == [
        "today",
        "better",
        "better, recommended",
    ]
    assert {"2 (today)", "recommended"} <= set(words_in(linked(block(page, "Cost"), "SVG")))
    reading.assert_everything_saves_with_its_title(page)


def test_a_sweep_over_very_different_waits_names_each_time_on_its_axis(visit, tmp_path):
    today = batch_cluster([funded(8, "20h"), funded(8, submit=60)], dispatch_delay=5)
    gpuyard.sweep(today, "cluster.0.hosts", [1, 2], measures=["wait_p90"], out=tmp_path)
    words = words_in(linked(block(visit(tmp_path / "report.html"), "Wait, p90"), "SVG"))
    assert {"10 s", "1 min", "10 min", "1 h", "10 h"} <= set(words)
    assert not [word for word in words if word.startswith("0.") or "(h)" in word]


def test_a_calibration_marks_the_size_of_job_that_it_misses(visit, tmp_path):
    """Every held-out job of 4 GPUs waits an hour longer, for a reason that the log lacks."""
    held = (pl.col("id") >= 180) & (pl.col("gpus") == 4)
    jobs = recorded_log(every=3000).head(300)
    calibrated(tmp_path, jobs.with_columns(pl.col("recorded_wait") + 3600 * held))
    page = visit(tmp_path / "out/report.html", 360)
    expect(page.locator(".headline")).to_contain_text("Not trusted")
    marked = block(page, "Waits, recorded").locator(".marked th").all_text_contents()
    assert marked == ["held out", "held out, uncalibrated", "held out, 2 to 7 GPUs"]
    reading.assert_fits_the_screen(page)
    reading.assert_everything_saves_with_its_title(page)
