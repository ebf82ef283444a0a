"""The package as users get it: a wheel outside the checkout, the example, and the docs."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file, save_file

import gpuyard
from gpuyard.baselines.core.registry import DECLARED
from gpuyard.scenarios.generator.settings import Generate
from gpuyard.scenarios.jobs import COLUMNS
from tests import doc_tables
from tests.building import ROOT, generated, play
from tests.command import gpuyard_in


def python(folder, *arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_wheel_runs_outside_the_checkout(tmp_path):
    """It has the scenarios, policies and templates. Nothing here is played, to spare a compile."""
    python(ROOT, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    python(tmp_path, "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", wheel)
    code = (
        "import gpuyard; from gpuyard.leaderboard.site import build_site\n"
        "gpuyard.load_scenario('ai2-256'), gpuyard.load_policy('pretrained')\n"
        f"build_site({str(ROOT / 'leaderboard/results')!r}, 'out'); print(gpuyard.__file__)"
    )
    assert python(tmp_path, "-c", code, PYTHONPATH="site").startswith(str(tmp_path / "site"))


def test_the_example_trains_its_own_network_and_eval_scores_it(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated(horizon="1d")))
    example = ROOT / "examples/own_agent.py"
    python(tmp_path, example, "s.yaml", 3)
    costs, weights = [], tmp_path / "own_agent.safetensors"
    for out in ("trained", "unwilling"):
        gpuyard_in(tmp_path, f"eval s.yaml --policy {example}:policy --seeds 0:2 --out {out}")
        (entry,) = json.loads((tmp_path / out / "results.json").read_text())["results"]
        costs.append(entry["cost"])
        save_file(load_file(weights) | {"2.bias": np.float32([-100])}, weights)
    assert costs[0] == pytest.approx(1, abs=0.1) and costs[1] > 2  # it leans to fair share's move


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/environment.md", "docs/features.md", "docs/guards.md", "docs/snapshots.md"],
)
def test_the_python_in_the_docs_runs(tmp_path, page):
    assert blocks(page, "python")
    python(tmp_path, "-c", "\n".join(blocks(page, "python")))


def test_the_researchers_tutorial_runs(tmp_path):
    for line in "".join(blocks("docs/tutorials/researcher.md", "sh")).splitlines():
        assert gpuyard_in(tmp_path, line.removeprefix("gpuyard ")).stdout


def test_the_whole_cluster_in_the_docs_keeps_the_rules():
    described = yaml.safe_load(blocks("docs/cluster.md", "yaml")[-1]) | {"horizon": "10h"}
    assert play(described).metrics["idle_money"] > 0


def test_the_docs_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert not anchor or anchor in slugs, (page, path, anchor)


def test_the_scenario_in_the_docs_loads_and_shows_the_default_rules(tmp_path):
    page = "docs/files.md"
    (tmp_path / "scenario.yaml").write_text(blocks(page, "yaml")[0])
    (tmp_path / "jobs.csv").write_text(blocks(page, "csv")[0])
    rules = gpuyard.load_scenario(tmp_path).spec.rules
    assert rules == type(rules)()


def test_the_generated_tables_in_the_docs_are_up_to_date():
    for page, text in doc_tables.pages():
        assert page.read_text() == text, "run scripts/docs"


def test_the_architecture_pages_baseline_feature_and_loss_each_take_one_file(tmp_path):
    for folder in ("gpuyard", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.nbc"))
    for block in blocks("docs/architecture.md", "python"):
        path, last_loss = tmp_path / block.split()[1], "}\nLOSSES ="
        text = path.read_text() if path.exists() else ""
        path.write_text(
            text.replace(last_loss, block + last_loss) if last_loss in text else text + block
        )
    features = tmp_path / "tests/sim/observation/test_features.py"
    case = '"work_so_far": half(10, 7200)'
    features.write_text(features.read_text().replace(case, case + ', "times_evicted": half(1, 2)'))
    checker, waste = tmp_path / "tests/checker/measures.py", '"loss_waste":'
    queued = '"loss_funded_queue": sum(b - a for own in spells.values() for a, b in own) / HOUR, '
    checker.write_text(checker.read_text().replace(waste, queued + waste))
    tests = ["tests/baselines/test_by_size.py", features, "-k", "largest or return or every"]
    interpreted = {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(tmp_path)}  # spares a compile
    assert "4 passed" in python(tmp_path, "-m", "pytest", *tests, **interpreted)
    code = (
        "import gpuyard; from gpuyard.leaderboard.entries import read_entry, Path\n"
        "from tests.building import funded, scenario\n"
        f"read_entry(Path({str(ROOT / 'leaderboard/results/fifo.json')!r}))\n"
        "print(*gpuyard.CANDIDATE_FEATURES)\n"
        "print(gpuyard.simulate(scenario([funded(8, '1h')] * 2))['loss_funded_queue'])"
    )
    columns, hours = python(tmp_path, "-c", code, **interpreted).splitlines()
    assert columns.split() == [*gpuyard.CANDIDATE_FEATURES, "times_evicted"] and hours == "1.0"


def test_the_docs_name_every_column_setting_and_public_name():
    files, api = ((ROOT / f"docs/{name}.md").read_text() for name in ("files", "api"))
    assert [name for name in [*COLUMNS, *Generate.model_fields] if f"`{name}`" not in files] == []
    baselines = (ROOT / "docs/baselines.md").read_text()
    for name in re.findall(r"(?m)^#+ `([\w-]+)`$", baselines):
        section = baselines.partition(f"# `{name}`\n")[2].partition("\n#")[0]
        keys = DECLARED[name].settings.model_fields.keys() - {"placement", "hold"}
        assert [key for key in keys if f"`{key}`" not in section] == [], name
    assert [
        name for name in gpuyard.__all__ if f"`{name}" not in api or not getattr(gpuyard, name)
    ] == []
