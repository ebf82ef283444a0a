"""`eval`'s report, and the leaderboard, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

import gpuyard
from gpuyard.leaderboard.site import build_site
from gpuyard.reports.wording import hours_and_minutes
from tests.building import ROOT, funded, generated, scenario, unallocated
from tests.reports import reading
from tests.reports.reading import block, downloaded, linked, records, rows_of, words_in

pytestmark = pytest.mark.xdist_group("browser")
TEAMS = ["<script>alert(1)", "=1+1", "$x$ & co"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    described = generated(budgets=dict.fromkeys(TEAMS, 1))
    policies = {"fifo": "fifo", "=mine": "tuned-linear", "sjf": "sjf"}
    gpuyard.evaluate(described, policies, seeds="0:8", out=folder)
    return folder / "report.html"


@pytest.fixture(scope="module")
def entries(report):
    results = json.loads(report.with_name("results.json").read_text())
    return {entry["policy"]: entry for entry in results["reference"] + results["results"]}


@pytest.mark.parametrize("width", [360, 1200])
def test_it_opens_with_the_best_policy_and_what_that_changes(visit, report, entries, width):
    page = visit(report, width)
    expect(page.locator(".headline")).to_be_in_viewport()
    assert page.locator(".headline").text_content().startswith("=mine ")
    before, after = (
        hours_and_minutes(entries[name]["metrics"]["large_wait_p90"])
        for name in ("fair-share", "=mine")
    )
    expect(page.locator(".verdicts")).to_contain_text(f"p90 wait rises from {before} to {after}")
    reading.assert_fits_the_screen(page)


def test_a_failed_gate_has_its_value_its_limit_and_its_miss(visit, report, entries):
    page, gate = visit(report), entries["fifo"]["gates"]["wait_p90"]
    value, limit, miss = (hours_and_minutes(gate[key]) for key in ("value", "limit", "miss"))
    sentence = f"the p90 wait is {value}, {miss} over its limit of {limit}"
    expect(page.locator(".verdicts li", has_text="fifo costs")).to_contain_text(sentence)
    cells = rows_of(block(page, "Gates"))["Wait, p90"]
    assert cells[0] == f"at most {limit}" and f"{value} (fails by {miss})" in cells
    marked = block(page, "Gates").locator(".marked").all_text_contents()
    assert len(marked) == sum(len(entry["failed_gates"]) for entry in entries.values())
    assert all("(fails by" in cell for cell in marked)


def test_the_worst_team_is_named_and_agrees_with_the_teams_chart(visit, report):
    page = visit(report)
    chart, measures = block(page, "Owed time delivered to"), block(page, "Measures")
    fifo = [row for row in records(chart) if row["Policy"] == "fifo"]
    worst = min(fifo, key=lambda row: float(row["Owed time delivered (%)"]))
    quote = "'"  # keeps a name from being a formula
    named = f"{float(worst['Owed time delivered (%)']):.1f}% ({worst['Team'].removeprefix(quote)})"
    assert named in rows_of(measures)["Worst team"]
    assert "Worst team of each seed" in {*rows_of(measures)} & {*words_in(linked(chart, "SVG"))}


def test_jobs_that_gave_up_are_not_drawn_as_having_started(visit, tmp_path):
    jobs = [funded(8, "10h"), unallocated(8, submit=60, patience="4h")]
    gpuyard.evaluate(scenario(jobs), "fifo", seeds="0", out=tmp_path)
    page = visit(tmp_path / "report.html")
    chart = block(page, "Waits by job size")
    cut = {row["Jobs"] for row in records(chart) if row["Cut short by giving up"] == "yes"}
    assert cut == {"unallocated, median", "unallocated, p90"}
    assert "gave up, never started" in words_in(linked(chart, "SVG"))
    assert rows_of(block(page, "Measures"))["Unallocated, gave up"][0] == "100.0%"


def test_a_wide_table_keeps_its_first_column_in_view(visit, report):
    table = block(visit(report, 360), "Measures")
    name = table.get_by_role("rowheader", name="Occupancy")
    left = name.bounding_box()["x"]
    assert table.locator(".scroll").evaluate("box => (box.scrollLeft = 9999, box.scrollLeft)") > 50
    assert name.bounding_box()["x"] == left


def test_every_figure_and_table_saves_ready_for_a_paper(visit, report):
    page = visit(report)
    reading.assert_everything_saves_with_its_title(page)
    owed = block(page, "Owed time delivered to")
    assert {"'=1+1", TEAMS[0]} <= {row["Team"] for row in records(owed)}
    assert set(TEAMS) <= set(words_in(linked(block(page, "Usage against share"), "SVG")))
    assert "scenario, mean of 8 seeds" in words_in(linked(owed, "SVG"))
    assert downloaded(page, owed.get_by_role("button", name="PNG")).startswith(b"\x89PNG")
    saved = downloaded(page, block(page, "Cost against").get_by_role("link", name="CSV"))
    assert saved.startswith(b",fair-share,'=mine")


def test_several_scenarios_each_get_a_verdict_even_if_nothing_ran(visit, tmp_path):
    calibration = {"trusted": False, "warning": "It missed the log."}
    scenarios = {
        "void": scenario([funded(99)]),
        "log": scenario([funded(8)], calibration=calibration),
    }
    for name, described in scenarios.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps(described))
    gpuyard.evaluate([tmp_path / f"{name}.yaml" for name in scenarios], "fifo", out=tmp_path)
    page = visit(tmp_path / "report.html")
    void, log = page.locator("ul.verdicts li").all_text_contents()
    assert "Nothing is judged" in void and "It missed the log." in log
    assert page.locator("h2").last.text_content().endswith("log.yaml, one log")
    expect(page.locator("output").first).to_contain_text("Showing")


def test_the_leaderboard_fits_a_phone_and_saves_its_tables(visit, tmp_path):
    build_site(ROOT / "leaderboard/results", tmp_path)
    page = visit(tmp_path / "index.html", 360)
    expect(page.locator("table").first).to_contain_text("pretrained")
    reading.assert_fits_the_screen(page)
    reading.assert_everything_saves_with_its_title(page)
