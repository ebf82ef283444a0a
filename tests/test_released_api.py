"""A program for the last release still runs. released_api.yaml lists the names that it may use."""

import inspect
import pkgutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import typer
import yaml

import gpuyard
from gpuyard.baselines.core.registry import DECLARED
from gpuyard.cli.app import app
from gpuyard.envs.guards import GUARDS
from gpuyard.policies import policy_names
from gpuyard.scenarios import descriptions
from gpuyard.scenarios.jobs import COLUMNS
from gpuyard.scenarios.seeds import parse_seeds
from gpuyard.scenarios.spec import Spec
from gpuyard.serve.http.server import make_app
from gpuyard.serve.snapshots import Decider
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.traces.formats import FORMATS
from gpuyard.training.options import LEARNERS_WITH
from tests.building import generated

RELEASED = yaml.safe_load(Path(__file__).with_name("released_api.yaml").read_text())
ID = "gpuyard:gpuyard/Cluster-v0"


def missing(released, present):
    return [name for name in released.split() if name not in present]


@pytest.mark.parametrize(("name", "arguments"), RELEASED["calls"].items(), ids=RELEASED["calls"])
def test_a_call_takes_the_same_arguments_with_the_same_defaults(name, arguments):
    then = inspect.signature(eval(f"lambda {arguments}: None")).parameters.values()
    now = inspect.signature(pkgutil.resolve_name(name)).parameters
    for place, old in enumerate(then):
        new = now[old.name]
        assert new.kind <= old.kind, f"{old.name} is passed in another way"
        assert old.kind != old.POSITIONAL_OR_KEYWORD or list(now)[place] == old.name
        if isinstance(old.default, range):
            assert list(parse_seeds(new.default)) == list(old.default)
        elif old.default is not old.empty:
            assert new.default == old.default, old.name
    added = [now[key] for key in now.keys() - {old.name for old in then}]
    assert [new.name for new in added if new.default is new.empty] == []


def test_every_public_function_is_recorded():
    public = [name for name in gpuyard.__all__ if name.islower()]
    assert [name for name in public if f"gpuyard:{name}" not in RELEASED["calls"]] == []


@pytest.mark.parametrize(("words", "flags"), RELEASED["commands"].items(), ids=RELEASED["commands"])
def test_a_command_takes_the_same_flags_and_needs_no_new_one(words, flags):
    command = typer.main.get_command(app)
    for word in words.split():
        command = command.commands[word]
    options = [each for each in command.params if each.param_type_name == "option"]
    assert missing(flags, [flag for o in options for flag in o.opts + o.secondary_opts]) == []
    assert [o.name for o in options if o.required and o.opts[0] not in flags.split()] == []


def test_the_routes_are_served():
    routes = make_app(Decider("fifo", None), None, print).url_map.iter_rules()
    served = {f"{method} {route.rule}" for route in routes for method in route.methods}
    assert set(RELEASED["routes"].split(", ")) <= served


def test_the_names_in_files_and_on_command_lines_are_known():
    known = {
        "training_options": LEARNERS_WITH,
        "losses": LOSSES,
        "guards": GUARDS,
        "scenarios": descriptions(),
        "log_formats": FORMATS,
        "job_columns": COLUMNS,
    }
    for kind, names in known.items():
        assert missing(RELEASED[kind], names) == [], kind
    schema = Spec.model_json_schema()
    for part, keys in RELEASED["scenario_keys"].items():
        assert missing(keys, (schema["$defs"] | {"Spec": schema})[part]["properties"]) == [], part
    for policy, settings in RELEASED["policies"].items():
        assert policy in policy_names()
        assert not settings or missing(settings, DECLARED[policy].settings.model_fields) == []


@pytest.mark.parametrize("table", ["CANDIDATE_FEATURES", "CLUSTER_FEATURES"])
def test_each_feature_keeps_its_column(table):
    then = RELEASED[table].split()
    assert list(getattr(gpuyard, table))[: len(then)] == then


@pytest.mark.parametrize("node", RELEASED["GRAPH_FEATURES"])
def test_each_feature_of_the_graph_keeps_its_column(node):
    then = RELEASED["GRAPH_FEATURES"][node].split()
    assert list(gpuyard.GRAPH_FEATURES[node])[: len(then)] == then


def test_an_environment_and_a_batch_take_a_programs_own_parts():
    parts = {
        "observation": lambda view: view.hosts.free.astype(np.float32),
        "reward": lambda view: -view.losses["waste"],
        "candidates": lambda view: view.candidates[view.candidates.verb != "hold"],
    }
    env = gym.make(ID, scenario=generated(), **parts)
    env.reset(seed=0)
    obs, _, _, _, info = env.step(1)
    view = env.unwrapped.view()
    assert isinstance(view, gpuyard.View) and view.can_wait in (True, False)
    assert view.now >= view.dt == info["dt"]
    assert view.losses == dict(list(info["losses"].items())[:5])
    assert view.episode != env.unwrapped.fork().view().episode
    for table, columns in RELEASED["view"].items():
        assert missing(columns, getattr(view, table).dtype.names) == [], table

    batch = gym.make_vec(ID, num_envs=2, scenario=generated(), **parts)
    batch.reset(seed=0)
    assert batch.step(np.ones(2, int))[0][0].tolist() == obs.tolist()
    options = {"max_candidates": 16, "weights": {"owed": 2}, "strict": True, "threads": 2}
    batch = gym.make_vec(ID, num_envs=2, scenario=[generated(), generated(2)], **options)
    obs, info = batch.reset(seed=0)
    assert obs["candidates"].shape[:2] == (2, 16) and info["action_mask"].shape == (2, 17)


def test_wrong_input_is_a_value_error():
    with pytest.raises(ValueError, match="no such file") as caught:
        gpuyard.load_scenario("nowhere")
    assert isinstance(caught.value, gpuyard.InputError)
