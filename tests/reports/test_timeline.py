"""The timeline in a real browser, and the data behind it."""

import csv

import pytest
from playwright.sync_api import expect

import gpuyard
from gpuyard.eval.details import detail_of
from gpuyard.reports.timeline import LEAST_BYTES, fit_timelines, pack_timeline
from gpuyard.sim.run import Run
from tests.building import HOUR, funded, generated, scenario, unallocated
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
    expect(output.get_by_role("button", name="02:00:00")).to_be_hidden()
    output.get_by_text("It has 3 stays").click()
    expect(output).to_contain_text(stays)
    expect(output).to_contain_text("Showing day 0 00:00:00 to day 0 12:00:00.")
    output.get_by_role("button", name="02:00:00").click()
    expect(output).to_contain_text("It was evicted by job =1+1 of b.")
    expect(output.get_by_role("button", name="06:00:00")).to_be_visible()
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


@pytest.mark.parametrize("how", ["tap", "keyboard"])
def test_a_selected_stay_and_its_description_are_both_in_view(timeline, how):
    """Only the chart's first row is on the screen, where a description could take the tap."""
    page, output = timeline(390)
    chart = page.locator("canvas.hosts")
    chart.evaluate("chart => chart.focus({ preventScroll: true })")
    chart.evaluate("chart => scrollBy(0, chart.getBoundingClientRect().top - innerHeight + 16)")
    if how == "tap":
        page.touchscreen.tap(chart.bounding_box()["x"] + 90, chart.bounding_box()["y"] + 8)
    else:
        page.keyboard.press("ArrowRight")
    expect(output).to_contain_text("Job spare of a")
    for part in (chart, output):
        expect(part).to_be_in_viewport(ratio=0.99)
    lanes = page.locator(".lanes").bounding_box()
    assert output.bounding_box()["y"] >= lanes["y"] + lanes["height"] - 1


def test_a_drag_moves_the_view_and_selects_nothing(timeline):
    page, output = timeline()
    page.get_by_role("button", name="Zoom in").click()
    chart, at = page.locator("canvas.hosts"), lambda x: {"x": x, "y": 8}
    chart.drag_to(chart, source_position=at(100), target_position=at(900))
    chart.hover(position=at(10))  # off the boxes, which describe themselves under the pointer
    expect(output).to_have_text("Showing day 0 00:00:00 to day 0 06:00:00.")


def test_after_back_the_menu_and_the_chart_are_of_one_policy(visit, report):
    page = visit(report)
    menu = page.get_by_label("Policy")
    expect(page.locator("output")).to_contain_text("Showing")
    menu.select_option(index=1)
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("output")).to_contain_text("Showing")
    saved = downloaded(page, page.locator(".timeline").get_by_role("button", name="CSV"))
    assert (b"evicted" in saved) == (menu.input_value() == "fair-share")


def test_it_goes_to_a_day_and_from_eviction_to_eviction(visit, tmp_path):
    jobs = [unallocated(16, "120h"), *(funded(8, "1h", submit=h * HOUR) for h in (30, 80))]
    gpuyard.evaluate(scenario(jobs, hosts=2), "fair-share", seeds="0", out=tmp_path)
    page = visit(tmp_path / "report.html")
    output = page.locator("output")
    expect(output).to_contain_text("Showing day 3")
    page.get_by_label("Go to day").fill("2")
    page.keyboard.press("Enter")
    expect(output).to_have_text("Showing day 2 00:00:00 to day 3 00:00:00.")
    for button, *texts in [
        ("Next", "Showing day 2 20:00:00 to day 3 20:00:00.", "evicted by job 2"),
        ("Next", "There is no later eviction."),
        ("Previous", "Showing day 0 18:00:00 to day 1 18:00:00.", "evicted by job 1"),
    ]:
        page.get_by_role("button", name=f"{button} eviction").click()
        for text in texts:
            expect(output).to_contain_text(text)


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
