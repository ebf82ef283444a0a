"""The examples on the pages about scenarios give what those pages show."""

import re
from typing import get_args

import polars as pl
import pytest
import yaml

import gpuyard
from gpuyard.eval.verdicts import Verdict
from gpuyard.metrics.cost import DELAYS, SHORTFALLS
from gpuyard.scenarios.rules import Rules
from gpuyard.scenarios.spec import Spec, Workload
from gpuyard.scenarios.windows import Windows
from gpuyard.sim.tables.records import CAUSES
from tests.building import ROOT


def text_of(page):
    return (ROOT / "docs" / page).read_text()


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)[1]


def test_the_models_example(tmp_path):
    gpuyard.simulate(yaml.safe_load(first_block("model.md", "yaml")), out=tmp_path)
    assert (tmp_path / "runs.csv").read_text() == first_block("model.md", "csv")


def test_the_example_files(tmp_path):
    (tmp_path / "scenario.yaml").write_text(first_block("files.md", "yaml"))
    (tmp_path / "jobs.csv").write_text(first_block("files.md", "csv"))
    gpuyard.simulate(tmp_path, out=tmp_path / "run")
    outcomes = pl.read_csv(tmp_path / "run" / "outcomes.csv")
    assert outcomes["status"].to_list() == ["finished", "finished"]
    for name in ("outcomes", "runs", "events"):
        columns = ", ".join(pl.read_csv(tmp_path / "run" / f"{name}.csv").columns)
        assert f"`{columns}`" in text_of("files.md")


def test_the_real_clusters_example_relies_on_no_unreal_default():
    spec = gpuyard.load_scenario(yaml.safe_load(first_block("cluster.md", "yaml"))).spec
    assert (spec.gpus, list(spec.budgets), spec.assumed) == (96, ["vision", "nlp"], ())


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Gates", [*SHORTFALLS, *DELAYS]),
        ("Waits by cause", CAUSES),
        ("Verdicts", [name for each in get_args(Verdict) for name in get_args(each)]),
    ],
)
def test_the_page_on_metrics_names_them_all(heading, names):
    section = text_of("metrics.md").partition(f"# {heading}\n")[2].partition("\n#")[0]
    assert names and [name for name in names if f"`{name}`" not in section] == []


def test_every_key_of_a_scenario_is_described():
    pages = "".join(map(text_of, ("files.md", "cluster.md", "real-logs.md")))
    keys = [key for model in (Spec, Workload, Rules, Windows) for key in model.model_fields]
    assert [key for key in keys if not re.search(rf"`{key}`|\b{key}:", pages)] == []
