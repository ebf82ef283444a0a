"""The timeline in a real browser, and the data behind it."""

import csv

import pytest
from playwright.sync_api import expect

import gpuyard
from gpuyard.eval.details import detail_of
from gpuyard.reports.timeline import LEAST_BYTES, fit_timelines, pack_timeline
from gpuyard.sim.run import Run
from tests.building import funded, generated, scenario, unallocated
from tests.reports.reading import downloaded, words_in

pytestmark = pytest.mark.xdist_group("browser")
# `spare` takes both hosts, and is evicted twice. `gang` holds them while `=1+1` is protected.
JOBS = [
    unallocated(16, "6h", id="spare", team="a"),
    funded(8, "1h", id="<b>first", team="b", submit="1h"),
    funded(8, "1h", id="=1+1", team="b", submit="4h"),
    funded(16, "1h", id="gang", team="a", submit="4.5h"),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timeline")
    outage = [{"at": "9.5h", "fail": "main/0", "repair_after": "1h"}]
    described = scenario(JOBS, hosts=2, events=outage, horizon="12h")
    gpuyard.evaluate(described, "fifo", seeds="0", out=folder)
    return folder / "report.html"


@pytest.fixture
def timeline(visit, report):
    def opened(width=1200):
        page = visit(report, width)
        page.get_by_label("Policy").select_option("fair-share")
        expect(page.locator("output")).to_have_text("Showing day 0 00:00:00 to day 0 12:00:00.")
        return page, page.locator("output")

    return opened


def find(page, job):
    page.get_by_label("Find a job id").fill(job)
    page.keyboard.press("Enter")


def played(described, policy="fair-share"):
    run = Run.start(gpuyard.load_scenario(described), 0)
    gpuyard.load_policy(policy).play(run)
    return run.scenario, detail_of(run)


def test_an_evicted_stay_leads_to_the_job_that_evicted_it_and_back(timeline):
    page, output = timeline()
    page.locator("canvas.hosts").click(position={"x": 100, "y": 8})
    expect(output).to_contain_text("Job spare of a, unallocated: 16 GPUs on main/0 and 1 more")
    expect(output).to_contain_text("It was evicted by job <b>first of b.")
    output.get_by_role("button", name="job <b>first").click()
    expect(output).to_contain_text("Job <b>first of b, funded: 8 GPUs on main/0, day 0 01:00:00")
    output.get_by_role("button", name="job spare").click()
    expect(output).to_contain_text("day 0 00:00:00 to day 0 01:00:00 (1 h 0 min)")


def test_finding_a_job_gives_all_its_stays(timeline):
    page, output = timeline()
    for _ in range(4):
        page.get_by_role("button", name="Zoom in").click()
    find(page, "spare")
    stays = "day 0 00:00:00 on main/0, day 0 02:00:00 on main/0, day 0 06:00:00 on main/0."
    expect(output).to_contain_text(f"It has 3 stays: {stays}")
    expect(output).to_contain_text("Showing day 0 00:00:00 to day 0 12:00:00.")
    output.get_by_role("button", name="02:00:00").click()
    expect(output).to_contain_text("It was evicted by job =1+1 of b.")
    find(page, "nobody")
    expect(output).to_contain_text("No job with the id nobody ran")


@pytest.mark.parametrize("width", [360, 768])
def test_a_tapped_stay_stays_described_on_a_narrow_screen(timeline, width):
    page, output = timeline(width)
    page.locator("canvas.hosts").tap(position={"x": 82, "y": 8})
    page.set_viewport_size({"width": width - 10, "height": 800})
    page.evaluate(
        "async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }"
    )
    expect(output).to_contain_text("Job spare of a")
    expect(output).to_be_in_viewport()


def test_nothing_covers_the_chart_until_a_stay_is_selected(timeline):
    page, output = timeline()
    page.locator("canvas.axis").evaluate("axis => axis.scrollIntoView({ block: 'end' })")
    lanes = page.locator(".lanes").bounding_box()
    assert output.bounding_box()["y"] >= lanes["y"] + lanes["height"] - 1


def test_the_keyboard_alone_selects_stays_and_follows_an_eviction(timeline):
    page, output = timeline()
    page.get_by_label("Find a job id").focus()
    for keys, text in [
        ("Tab ArrowRight", "Job spare of a"),
        ("ArrowDown", "on main/1"),
        ("Tab Enter", "Job <b>first of b"),
        ("ArrowRight", "day 0 02:00:00 to day 0 04:00:00"),
        ("+", "Showing day 0 01:00:00 to day 0 07:00:00."),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        expect(output).to_contain_text(text)
    page.keyboard.press("Escape")
    expect(output).not_to_contain_text("Job")


def test_the_view_saves_with_a_title_a_key_and_plain_headings(timeline):
    page, _ = timeline()
    save = page.locator(".timeline .save")
    words = words_in(downloaded(page, save.get_by_role("button", name="SVG")))
    assert words[0] == "Jobs on hosts under fair-share" and "evicted here" in words
    text = downloaded(page, save.get_by_role("button", name="CSV")).decode()
    rows = list(csv.DictReader(text.splitlines()))
    assert {row["Kind"] for row in rows} == {"funded", "unallocated", "hold", "down"}
    assert {row["Evicted by job"] for row in rows} == {"", "<b>first", "'=1+1"}
    assert downloaded(page, save.get_by_role("button", name="PNG")).startswith(b"\x89PNG")


def test_the_winners_month_on_1024_gpus_is_whole_in_under_10_mb(visit, tmp_path):
    gpuyard.evaluate("ai2-1024", ["fifo", "tuned-linear"], seeds="0", out=tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page = visit(tmp_path / "report.html")
    expect(page.locator("output")).to_contain_text("Showing", timeout=120_000)
    page.get_by_label("Policy").select_option(label="tuned-linear")  # a cut one has a longer label
    page.get_by_role("button", name="Whole run").click()
    expect(page.locator("output")).to_have_text("Showing day 0 00:00:00 to day 35 00:00:00.")


def test_the_first_timeline_gets_the_room_and_a_later_one_loses_its_beginning():
    run = played(generated(hosts=30, horizon="7d"))
    whole = len(pack_timeline(*run, 10**9).packed)
    assert whole > LEAST_BYTES
    first, second = fit_timelines([run, run], whole + LEAST_BYTES)
    assert first.since == 0 < second.since < run[1].end and len(second.packed) <= LEAST_BYTES


def test_usage_in_the_report_is_charged_time_over_the_window():
    _, detail = played(scenario([funded(4, "1h", team="a")], window="2h", horizon="4h"), "fifo")
    usage = dict(zip(detail.times / 3600, detail.usage["a"], strict=True))
    assert [usage[hour] for hour in (1, 2, 2.5, 3)] == pytest.approx([0.5, 0.25, 0.125, 0])
