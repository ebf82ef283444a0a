"""The examples on the pages about scenarios give what those pages show."""

import re

import yaml

import gpuyard
from tests.building import ROOT


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_models_example(tmp_path):
    gpuyard.simulate(yaml.safe_load(first_block("model.md", "yaml")), out=tmp_path)
    assert (tmp_path / "runs.csv").read_text() == first_block("model.md", "csv")


def test_the_example_files(tmp_path):
    (tmp_path / "scenario.yaml").write_text(first_block("files.md", "yaml"))
    (tmp_path / "jobs.csv").write_text(first_block("files.md", "csv"))
    gpuyard.simulate(tmp_path, out=tmp_path / "run")
    outcomes = (tmp_path / "run" / "outcomes.csv").read_text()
    assert first_block("files.md", "console").endswith(outcomes)
