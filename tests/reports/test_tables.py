"""Tables as they are saved."""

import csv
import json

import pytest

import gpuyard
from gpuyard.reports.result_files import result_files
from gpuyard.reports.tables import Table
from tests.building import ROOT, funded, scenario
from tests.reports.reading import words_in


@pytest.mark.parametrize(
    "text", ["-", "-5", "+12%", "-0.12 to -0.05", "+1.5 points", "-1,204", "a=b"]
)
def test_a_value_that_is_no_formula_is_saved_as_it_is(text):
    assert list(csv.reader(Table("", ["x"], [[text]]).as_csv().splitlines())) == [["x"], [text]]


@pytest.mark.parametrize(
    "text", ["=1", "+A1", "-1+1", "@SUM(1)", "\t=1", "-2 cmd|x", "-1 +1", "-1 a\n=1"]
)
def test_a_formula_is_saved_as_text_in_a_cell_and_in_a_heading(text):
    saved = Table("", [text], [[text]]).as_csv()
    assert list(csv.reader(saved.splitlines(keepends=True))) == [[f"'{text}"]] * 2


def test_users_text_stays_text_in_latex_and_svg():
    table = Table("50% & more", ["Team", "x"], [["[a_b]\\input{x}\0", "<1"]], subtitle="#1")
    lines = table.as_latex().splitlines()
    assert r"\caption{50\% \& more (\#1)}" in lines
    assert r"{[}a\_b{]}\textbackslash{}input\{x\} & $<$1 \\" in lines
    assert words_in(table.as_svg()) == ["50% & more", "#1", "Team", "x", "[a_b]\\input{x}", "<1"]


def test_a_long_or_wide_table_is_made_to_fit_a_page():
    latex = Table("T", ["a", "b"], [["x" * 80, n] for n in range(50)]).as_latex()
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
    _, row = csv.DictReader(result_files(stored)["results.csv"].splitlines())
    assert float(row["Cost"]) == pytest.approx(stored["results"][0]["cost"], abs=1e-4)
