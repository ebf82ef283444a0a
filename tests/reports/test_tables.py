"""Tables as they are saved."""

import csv
import json

import pytest
from playwright.sync_api import expect

import gpuyard
from gpuyard.eval.results import Results
from gpuyard.leaderboard.site import Section, build_site
from gpuyard.reports.page import render
from gpuyard.reports.result_files import result_files
from gpuyard.reports.tables import ReportTable
from tests.building import ROOT, funded, scenario
from tests.reports.reading import block, linked, records, rows_of, words_in


@pytest.mark.parametrize(
    "text", ["-", "-5", "+12%", "-0.12 to -0.05", "+1.5 points", "-1,204", "a=b"]
)
def test_a_value_that_is_no_formula_is_saved_as_it_is(text):
    assert list(csv.reader(ReportTable("", ["x"], [[text]]).as_csv().splitlines())) == [
        ["x"],
        [text],
    ]


@pytest.mark.parametrize(
    "text", ["=1", "+A1", "-1+1", "@SUM(1)", "\t=1", "-2 cmd|x", "-1 +1", "-1 a\n=1"]
)
def test_a_formula_is_saved_as_text_in_a_cell_and_in_a_heading(text):
    saved = ReportTable("", [text], [[text]]).as_csv()
    assert list(csv.reader(saved.splitlines(keepends=True))) == [[f"'{text}"]] * 2


@pytest.mark.parametrize(
    ("cells", "saved"),
    [
        (["+62 s", "-4.3 h", "1 h 17 min", "-"], ["x (s)", "62", "-15480", "4620", ""]),
        (["3 min 8 s", "1,204 h", "0.1 min"], ["x (s)", "188", "4334400", "6"]),
        (["+12%", "-0.5%"], ["x (%)", "12", "-0.5"]),
        (["1,204", "007", "13 of 15", 2.5], ["x", "1204", "007", "13 of 15", "2.5"]),
        (["2 min", "+1.5 points", "5% (=a)"], ["x|x, unit", "120|s", "1.5|points", "5|% (=a)"]),
    ],
)
def test_a_column_is_saved_as_numbers_in_one_unit(cells, saved):
    table = ReportTable("", ["2 h", "x"], [["2 h", cell] for cell in cells])
    lines = list(csv.reader(table.with_numbers().as_csv().splitlines()))
    assert ["|".join(line) for line in lines] == [f"2 h|{each}" for each in saved]


@pytest.mark.xdist_group("browser")
def test_a_table_is_saved_in_the_order_that_it_is_sorted_in(visit, tmp_path):
    """It is long enough for LaTeX to repeat its headings, and has awkward names and a blank."""
    names = ['a,"b\nc', "</text>$&é", *(f"t{n}" for n in range(38))]
    waits = [(n * 7 % 40 - 20) * 360 for n in range(40)]
    rows = [[name, f"{wait / 3600:+.1f} h", ""] for name, wait in zip(names, waits, strict=True)]
    keys = [[name, wait, None] for name, wait in zip(names, waits, strict=True)]
    sections = [
        Section("", tables=[ReportTable("Teams", ["Team", "Wait", "x"], rows, sort_keys=keys)])
    ]
    path = tmp_path / "page.html"
    path.write_text(render("leaderboard.html", headlines=[], rule="", sections=sections))
    table = block(visit(path), "Teams")
    for heading in ("Team", "Wait", "Wait"):
        table.get_by_role("button", name=heading).click()
    rows = [rows[waits.index(wait)] for wait in sorted(waits)]
    assert list(rows_of(table)) == [row[0] for row in rows]
    assert [float(row["Wait (s)"]) for row in records(table)] == sorted(waits)
    expected = ReportTable("Teams", ["Team", "Wait", "x"], rows)
    saved = [expected.with_numbers().as_csv(), expected.as_latex(), expected.as_svg()]
    assert [linked(table, kind) for kind in ("CSV", "LaTeX", "SVG")] == saved


@pytest.mark.xdist_group("browser")
def test_the_leaderboard_links_to_its_sections_and_names_each_file_apart(visit, tmp_path):
    build_site(ROOT / "leaderboard/results", tmp_path)
    page = visit(tmp_path / "index.html", 390)
    for title in page.locator("h2").all_text_contents():
        page.get_by_role("link", name=title, exact=True).click()
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_in_viewport()
    names = page.eval_on_selector_all("a[download]", "all => all.map(link => link.download)")
    assert len(set(names)) == len(names) > 2 * 3


def test_users_text_stays_text_in_latex_and_svg():
    table = ReportTable("50% & more", ["Team", "x"], [["[a_b]\\input{x}\0", "<1"]], subtitle="#1")
    lines = table.as_latex().splitlines()
    assert r"\caption{50\% \& more (\#1)}" in lines
    assert r"{[}a\_b{]}\textbackslash{}input\{x\} & $<$1 \\" in lines
    assert words_in(table.as_svg()) == ["50% & more", "#1", "Team", "x", "[a_b]\\input{x}", "<1"]


def test_a_long_or_wide_table_is_made_to_fit_a_page():
    latex = ReportTable("T", ["a", "b"], [["x" * 80, n] for n in range(50)]).as_latex()
    assert latex.count(r"\resizebox") == latex.count(r"\begin{table}") == 2


def test_eval_writes_its_results_as_csv_and_latex(tmp_path):
    jobs = [funded(8, "1h"), funded(8, "1h")]
    gpuyard.evaluate(scenario(jobs), {"my_fifo": "fifo"}, out=tmp_path)
    _, row = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert (row["Policy"], row["Samples"], row["Cost, 95% interval to"]) == ("my_fifo", "1", "")
    assert [float(row[key]) for key in ("Cost", "Wait, mean (s)", "Occupancy (%)")] == [
        1,
        1800,
        100,
    ]
    assert not [heading for heading in row if "_" in heading]
    assert r" & fair-share & my\_fifo \\" in (tmp_path / "results.tex").read_text()


def test_results_of_the_first_release_still_make_tables():
    stored = json.loads((ROOT / "tests/formats/1/results.json").read_text())
    _, row = csv.DictReader(result_files(Results(**stored))["results.csv"].splitlines())
    assert float(row["Cost"]) == pytest.approx(stored["results"][0]["cost"], abs=1e-4)
