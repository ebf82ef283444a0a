"""The report and the leaderboard in a real browser."""

import csv
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

import gpuyard
from gpuyard.eval.details import play_in_detail
from gpuyard.leaderboard.site import build_site
from gpuyard.reports.timeline import pack_timeline
from tests.building import ROOT, funded, generated, scenario

pytestmark = pytest.mark.xdist_group("browser")
TEAMS = ["<script>alert(1)", "=1+1", "$x$ & co"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file offline. Any console message, dialog or request fails the test."""
    context, faults = browser.new_context(offline=True), []

    def opened(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on(
            "request",
            lambda r: r.url.startswith((path.as_uri(), "data:", "blob:")) or faults.append(r),
        )
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    outage = [{"at": "30h", "fail": "main/0", "repair_after": "2h"}]
    described = generated(budgets=dict.fromkeys(TEAMS, 1), events=outage)
    gpuyard.evaluate(described, {"=mine": "pretrained", "fifo": "fifo"}, seeds="0:3", out=folder)
    return folder / "report.html"


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_text()


@pytest.mark.parametrize("width", [360, 1200])
def test_the_report_opens_with_the_verdict_and_fits_the_screen(visit, report, width):
    page = visit(report, width)
    expect(page.locator("output")).to_contain_text("Showing day 1 00:00:00 to day 2")
    expect(page.locator(".verdicts")).to_be_in_viewport()
    expect(page.locator(".verdicts")).to_contain_text("is not ranked")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    # Figures shrink to a phone's width, but never so far that their 9.5 pt text is under 9 px.
    scales = page.eval_on_selector_all("img", "all => all.map(i => i.width / i.naturalWidth)")
    assert len(scales) == 5 and min(scales) * 9.5 * 4 / 3 >= 9


def test_the_timeline_zooms_finds_and_names_a_job(visit, report):
    page = visit(report)
    output = page.locator("output")
    expect(output).to_contain_text("Showing")
    page.get_by_label("Policy").select_option("=mine")
    page.wait_for_timeout(300)
    page.get_by_role("button", name="Zoom in").click()
    expect(output).to_have_text("Showing day 1 06:00:00 to day 1 18:00:00.")
    rows = list(csv.DictReader(saved(page, page.get_by_role("button", name="CSV")).splitlines()))
    assert {row["kind"] for row in rows} == {"funded", "unallocated", "hold", "down"}
    assert "evicted" in {row["ended_by"] for row in rows}
    job = next(row["job"] for row in rows if row["team"] == TEAMS[0])
    page.get_by_label("Find a job id").fill(job)
    page.keyboard.press("Enter")
    expect(output).to_contain_text(f"Job {job} of {TEAMS[0]}")
    page.get_by_label("Policy").select_option("fair-share")
    expect(output).to_contain_text("Showing")
    page.locator("canvas.hosts").hover(position={"x": 600, "y": 4})
    expect(output).to_contain_text("main/0")


def test_every_export_is_well_formed_and_no_cell_is_a_formula(visit, report):
    page = visit(report)
    expect(page.locator("output")).to_contain_text("Showing")
    cells, drawn = set(), set()
    for control in page.locator(".save :is(a, button)").all():
        text = saved(page, control)
        page.wait_for_timeout(120)  # Chromium drops downloads past ten a second
        if control.inner_text() == "CSV":
            cells |= {cell for row in csv.reader(text.splitlines()) for cell in row}
        else:
            picture = ElementTree.fromstring(text)
            assert not picture.findall(".//{*}script")
            drawn |= set(picture.itertext())
    assert {"'=1+1", "'=mine", TEAMS[0]} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    assert set(TEAMS) <= drawn


def test_a_report_in_which_nothing_ran_still_opens(visit, tmp_path):
    gpuyard.evaluate(scenario([funded(99)]), "fifo", seeds="0", out=tmp_path)
    expect(visit(tmp_path / "report.html").locator("output")).to_contain_text("Showing")


def test_a_month_on_1024_gpus_is_whole_in_under_10_mb(visit, tmp_path):
    gpuyard.evaluate("ai2-1024", ["fifo", "fair-share-plus"], seeds="0", out=tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page = visit(tmp_path / "report.html")
    expect(page.locator("output")).to_contain_text("Showing", timeout=60_000)
    page.get_by_role("button", name="Whole run").click()
    expect(page.locator("output")).to_have_text("Showing day 0 00:00:00 to day 35 00:00:00.")


def test_a_timeline_that_would_not_fit_loses_its_beginning():
    loaded = gpuyard.load_scenario(generated())
    _, detail = play_in_detail(loaded, gpuyard.load_policy("fair-share"), 0)
    whole, _ = pack_timeline(loaded, detail, 10**9)
    packed, since = pack_timeline(loaded, detail, len(whole) // 2)
    assert len(packed) <= len(whole) // 2 and 0 < since < detail.end


def test_usage_in_the_report_is_charged_time_over_the_window():
    described = scenario([funded(4, "1h", team="a")], window="2h", horizon="4h")
    _, detail = play_in_detail(gpuyard.load_scenario(described), gpuyard.load_policy("fifo"), 0)
    usage = dict(zip(detail.times / 3600, detail.usage["a"], strict=True))
    assert [usage[hour] for hour in (1, 2, 2.5, 3)] == pytest.approx([0.5, 0.25, 0.125, 0])


def test_the_leaderboard_fits_a_phone(visit, tmp_path):
    build_site(ROOT / "leaderboard/results", tmp_path)
    page = visit(tmp_path / "index.html", 360)
    expect(page.locator("table").first).to_contain_text("pretrained")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
