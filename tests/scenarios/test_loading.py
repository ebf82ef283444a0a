"""A wrong scenario gets one message with the file, the place and the cause."""

import pytest

from gpuyard import InputError, load_scenario
from gpuyard.errors import InputWarning
from tests.building import funded, pool, scenario

GOOD = """\
format: 1
cluster:
  - {name: main, gpu: H100, hosts: 2, gpus_per_host: 8}
budgets:
  vision: 60
  nlp: {share: 40, children: {pretrain: 75, evals: 25}}
rules:
  window: 7d
workload:
  jobs: jobs.csv
warmup: 0s
horizon: null
events:
  - {at: 2h, fail: main/0, repair_after: 4h}
"""
JOBS = "id,submit,duration,gpus,team\na,0,1h,8,vision\nb,5,90s,1,nlp/evals\n"


def load(folder, text=GOOD, jobs=JOBS):
    (folder / "s.yaml").write_text(text)
    (folder / "jobs.csv").write_text(jobs)
    return load_scenario(folder / "s.yaml")


def test_shares_multiply_down_the_tree_and_defaults_are_filled_in(tmp_path):
    scenario = load(tmp_path)
    shares = {branch.name: branch.share for branch in scenario.branches if branch.is_team}
    assert shares == pytest.approx({"vision": 0.6, "nlp/pretrain": 0.3, "nlp/evals": 0.1})
    columns = ("duration", "min_runtime", "resumable", "kind", "estimate")
    assert scenario.jobs().select(columns).row(1) == (90, 8 * 3600, True, "batch", None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("window:", "windw:", "line 8: rules.windw: unknown key; did you mean 'window'"),
        ("H100", "H1000", r"line 3: cluster\[0\]: unknown GPU type 'H1000'.*did you mean 'H100'"),
        ("7d", "-7d", "line 8: rules.window: '-7d' is negative"),
        ("7d", "soon", "line 8: rules.window: 'soon' is not a duration"),
        ("7d", "8:00", "line 8: rules.window: '8:00' could be hours or minutes"),
        ("7d", "1M", "line 8: rules.window: '1M' could be minutes or months"),
        ("7d", "0x10", "line 8: rules.window: '0x10' is not a duration"),
        ("4h}", "2,700}", r"line 14: events\[0\].repair_after: a comma splits '2,700'"),
        ("evals: 25", "evals: 2,5", "line 6: budgets.nlp.children.evals: a comma splits '2,5'"),
        ("jobs: jobs.csv", "generate: {min_runtimes: [3,600, 7,200]}", "one number or two"),
        ("jobs.csv", "jobs.csv\n  start_date: 20260302", "start_date: should be a date"),
        ("hosts: 2", "hosts: yes", r"line 3: cluster\[0\].hosts: should be a whole number"),
        ("7d", "0", "line 8: rules.window: should be greater than 0"),
        ("7d", "2020-13-45", "line 8: rules.window: cannot read"),
        ("7d", "!!python/name:os.system ''", "line 8: not valid YAML"),
        ("hosts: 2", "hosts: 0", r"line 3: cluster\[0\].hosts: should be greater than or equal"),
        ("hosts: 2", "hosts: 999999", "line 2: cluster: more than the limit of 1,000,000 GPUs"),
        ("hosts: 2", "hosts: two", r"line 3: cluster\[0\].hosts: should be a whole number"),
        ("name: main", "name: ''", r"line 3: cluster\[0\].name: it is empty"),
        ("name: main", r'name: "\udc00"', r"line 3: cluster\[0\].name: it is not valid Unicode"),
        ("vision: 60", r'"\udc00": 60', "line 4: budgets: it is not valid Unicode"),
        ("jobs.csv", "gone.csv", "line 10: workload.jobs: no such file: .*gone.csv"),
        ("format: 1", "format: 2", "line 1: format: .* reads format 1 only"),
        ("format: 1\n", "", "format: this key is required"),
        (", repair_after: 4h", "", r"line 14: events\[0\].repair_after: this key is required"),
        ("main/0", "main/2", r"line 14: events\[0\]: no host is called 'main/2'"),
        ("vision: 60", "vision: -1", "line 5: budgets.vision.share: should be greater than"),
        ("vision: 60", "vision: .nan", "line 5: budgets.vision.share: should be a finite"),
        ("vision: 60", "vision: 1\n  vision: 2", "line 6: budgets.vision: this key is given twice"),
        ("0s\nhorizon: null", "2d\nhorizon: 1d", "line 11: warmup: .* leaves nothing to measure"),
        ("jobs: jobs.csv", "generate: {}", "line 12: horizon: a generated workload needs a"),
        ("rules:", "rules: [", "line .*: not valid YAML"),
        (GOOD, "", "the file is empty"),
        (GOOD, "- a", "the top level: expected keys with values"),
        (GOOD, "[" * 5000, "nested deeper than the limit"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_in_the_scenario(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"s.yaml.*{message}") as caught:
        load(tmp_path, GOOD.replace(old, new))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b,5", "a,5", "line 3: id: 'a' is a duplicate"),
        ("b,5", "b,-5", "line 3: submit: '-5' is negative"),
        ("b,5", "\n\nb,2024-01-02", "line 2: submit: '0' is not a date"),
        ("90s", "", "line 3: duration: a value is required"),
        ("90s", "0", "line 3: duration: '0' must be more than 0"),
        ("90s", "nan", "line 3: duration: 'nan' is not a time"),
        ("90s", "1e30", "line 3: duration: '1e30' is past the limit"),
        ("90s", '"1,500"', "line 3: duration: '1,500' could be a decimal or thousands"),
        (",8,", ",1.5,", "line 2: gpus: '1.5' must be whole, or less than 1"),
        (",8,", ",many,", "line 2: gpus: 'many' is not a number"),
        ("nlp/evals", "nlp", "line 3: team: 'nlp' is not a team in the budgets"),
        ("vision", "vision,more", "line 2: more cells than the header's 5"),
        ("vision", '"vision', "line 2: a quotation mark is not closed"),
        ("gpus,", "cards,", "no column 'gpus'"),
        ("team", "team,min_runtim", "unknown column 'min_runtim'; did you mean 'min_runtime'"),
        ("team", "ID", "two columns are called 'id'"),
        ("team", "gpu_types", "line 2: gpu_types: 'vision' has the unknown GPU type"),
        ("team", "kind", "line 2: kind: 'vision' is not one of"),
        (JOBS, "", "the file is empty"),
        (JOBS, "id,submit,duration,gpus\n", "0 jobs"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_in_the_jobs(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"jobs.csv.*{message}"):
        load(tmp_path, jobs=JOBS.replace(old, new))


@pytest.mark.parametrize(
    ("key", "entry", "limit"),
    [
        ("cluster", pool(), "60"),
        ("services", {"name": "chat", "peak_replicas": 1}, "1,000"),
        ("limits", {"max_jobs": 1}, "1,000"),
    ],
)
def test_a_list_that_is_too_long_is_told_its_limit(key, entry, limit):
    with pytest.raises(InputError, match=f": {key}: more than the limit of {limit} entries$"):
        load_scenario(scenario([funded(1)]) | {key: [entry] * 1001})


def test_yaml_aliases_cannot_blow_up(tmp_path):
    lines = ["a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="more than the limit of 200,000 values"):
        load(tmp_path, "\n".join(lines))


def test_team_names_stay_as_written(tmp_path):
    text = GOOD.replace("vision: 60", "no: 60\n  007: 1")
    scenario = load(tmp_path, text, JOBS.replace("vision", "no").replace("nlp/evals", "007"))
    assert scenario.jobs()["team"].to_list() == ["no", "007"]


def test_values_are_what_a_person_would_read(tmp_path):
    text = GOOD.replace("hosts: 2", "hosts: 010, speed: 1.50").replace("name: main", "name: 1.10")
    text = text.replace("main/0", "1.10/0").replace("7d", "1:30:00\n  preemption: no")
    spec = load(tmp_path, text.replace("0s", "3_600")).spec
    assert (spec.cluster[0].name, spec.cluster[0].hosts, spec.cluster[0].speed) == ("1.10", 10, 1.5)
    assert (spec.rules.window, spec.rules.preemption, spec.warmup) == (5400, False, 3600)


def test_the_names_of_listed_jobs_stay_as_written(tmp_path):
    names = ["1.1", "1.10", "007", "7", "no", "true", "False", "1:30"]
    jobs = ", ".join(f"{{id: {name}, submit: 0, duration: 010, gpus: 1}}" for name in names)
    text = GOOD.replace("jobs.csv", f"[{jobs}]").replace("vision", "default")
    assert load(tmp_path, text).jobs().select("id", "duration").rows() == [(n, 10) for n in names]


@pytest.mark.parametrize("twin", ["MÉ lab", "mé  lab", "me\u0301 lab"])
def test_teams_that_look_alike_are_two_only_if_the_budgets_say_so(twin):
    jobs = [funded(1, team="mé lab"), funded(1, team=twin)]
    with pytest.raises(InputError, match=r"row 2: team: .* differ only in letter case"):
        load_scenario(scenario(jobs))
    with pytest.warns(InputWarning, match="differ only in letter case"):
        both = load_scenario(scenario(jobs, budgets={"mé lab": 1, twin: 1}))
    assert both.jobs()["team"].n_unique() == 2


def test_an_emoji_spelt_as_json_spells_it_is_one_character(tmp_path):
    text = GOOD.replace("vision", r'"\ud83d\ude80"')
    assert load(tmp_path, text, JOBS.replace("vision", "\U0001f680")).jobs()["team"][0] == "🚀"


def test_a_misspelt_built_in_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'ai2-256'"):
        load_scenario("ai2-265")


@pytest.mark.parametrize("name", ["ai2-88", "ai2-256", "ai2-1024"])
def test_a_built_in_scenario_has_the_gpus_in_its_name_and_15_teams(name):
    scenario = load_scenario(name)
    assert scenario.spec.gpus == int(name.split("-")[1])
    assert sum(branch.is_team for branch in scenario.branches) == 15
    assert (scenario.spec.rules.startup, scenario.spec.rules.checkpoint_every) == (60, 1800)
