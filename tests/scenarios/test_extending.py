"""`extends`, and the assumptions that a scenario carries."""

import pytest

import gpuyard
from tests.building import funded, pool, scenario


def test_a_files_own_keys_change_the_scenario_that_it_extends(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: ai2-256\nrules: {window: 3d}\nbudgets: {a: 1}")
    mine, base = map(gpuyard.load_scenario, (tmp_path / "mine.yaml", "ai2-256"))
    assert mine.spec.rules == base.spec.rules.model_copy(update={"window": 3 * 86400})
    assert (mine.spec.cluster, [*mine.spec.budgets], mine.spec.assumed) == (
        base.spec.cluster,
        ["a"],
        (),
    )
    assert gpuyard.load_scenario(mine, {"tick": 7}).inputs == mine.inputs == (mine.path, base.path)
    assert gpuyard.load_scenario({"extends": "campus-192"}).spec.unseen


def test_a_job_table_replaces_the_generator_and_is_found_from_its_own_file(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "jobs.csv").write_text("id,submit,duration,gpus,team\nx,0,60,1,a\n")
    (site / "base.yaml").write_text("extends: ai2-88\nworkload: {jobs: jobs.csv}\nbudgets: null")
    (tmp_path / "mine.yaml").write_text("extends: site/base.yaml\nwarmup: 0")
    assert gpuyard.load_scenario(tmp_path / "mine.yaml").jobs()["id"].to_list() == ["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: ai2-265", "line 1: extends: .*did you mean 'ai2-256'"),
        ("extends: mine.yaml", "line 1: extends: it goes round in a circle"),
        ("extends: ai2-88\nrules: {windw: 1}", "line 2: rules.windw: unknown key"),
    ],
)
def test_a_mistake_is_placed_in_the_users_file(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(gpuyard.InputError, match=f"mine.yaml, {message}"):
        gpuyard.load_scenario(tmp_path / "mine.yaml")


def test_defaults_that_no_cluster_has_are_named_among_the_assumptions():
    described = scenario([funded(1)]) | {"cluster": [pool(), pool(name="new", gpu="B300")]}
    assumed = " ".join(gpuyard.evaluate(described, "fifo")["results"][0]["assumed"])
    assert "loses no work" in assumed and "H100 and B300 run at one speed" in assumed
    stated = {"checkpoint_every": 0, "startup": 0, "cluster.new.speed": 1}
    assert gpuyard.load_scenario(described, stated).spec.assumed == ()


def test_an_imports_assumptions_and_unit_reach_the_pages(tmp_path):
    row = "{} {} 0 3600 8 -1 -1 8 7200 -1 1 1 1 -1 -1 -1 -1 -1\n"
    (tmp_path / "log.swf").write_text("".join(row.format(n, 60 * n) for n in range(1, 9)))
    today = gpuyard.import_log(tmp_path / "log.swf", tmp_path / "site", gpus=8).today
    priced = gpuyard.load_scenario(today, {"cluster.0.price": 2})
    gpuyard.sweep(priced, "cluster.0.hosts", [1, 2], out=tmp_path / "sweep")
    gpuyard.compare(priced, (priced, "fifo"), out=tmp_path / "compare")
    gpuyard.evaluate(priced, "fifo", out=tmp_path / "eval")
    for name in ("sweep", "compare", "eval"):
        page = (tmp_path / name / "report.html").read_text()
        assert "Each processor stands as one GPU" in page and "2 a processor-hour" in page
    assert "8 more processors" in (tmp_path / "sweep/report.html").read_text()
