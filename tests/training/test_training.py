"""Every learner behind one loop: what it writes, what it learns, and how it resumes."""

import csv
import dataclasses
import importlib
import itertools

import numpy as np
import pytest
import yaml
from numba.core.compiler_lock import global_compiler_lock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gpuyard
from gpuyard.envs.guards import GUARDS
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Standing
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import read_tensors, save_policy, tensor_bytes
from gpuyard.scenarios.seeds import VALIDATION_SEEDS
from gpuyard.sim.run import Run
from gpuyard.training.checkpoints import RunFolder
from gpuyard.training.config import gather_options
from gpuyard.training.learners.gate_prices import GATED, GatePrices, gated
from gpuyard.training.options import OPTIONS_OF
from gpuyard.training.provenance import outcome_in_words
from gpuyard.training.runs import LEARNERS
from gpuyard.training.validation import ValidationResult, Validator, mean_parts
from gpuyard.training.variants import VARIANT_JOBS, shrink, vary
from tests.building import funded, generated, scenario
from tests.command import gpuyard_in

SMALL = gpuyard.load_scenario(generated())
QUICK = {"envs": 2, "rollout": 128, "minibatch": 128, "population": 4, "validation_seeds": 2}
FEATURES = list(gpuyard.CANDIDATE_FEATURES)
ALGOS = ["ppo", "imitate", "es", "ars", "maskable-ppo"]


def train(out, where=SMALL, **options):
    own = OPTIONS_OF[options.get("algo", "ppo")].model_fields
    quick = {name: value for name, value in QUICK.items() if name in own}
    return gpuyard.load_policy(gpuyard.train(where, out=out, device="cpu", **quick | options))


@pytest.mark.parametrize("algo", ALGOS)
def test_every_learner_writes_a_policy_without_the_dropped_features_and_resumes(tmp_path, algo):
    dropped = ["size", "week"]  # the first guess, which a short run may keep, weighs `size`
    start = {} if algo == "imitate" else {"first_guess": True}
    policy = train(tmp_path, algo=algo, steps=2_000, drop_features=dropped, **start)
    assert policy.guards == GUARDS and policy.predicts and (tmp_path / "curve.svg").exists()
    assert policy.weights.linear[FEATURES.index("priority")] == 0
    assert algo in policy.training["method"]
    assert (policy.sampling_seed is not None) == ("ppo" in algo)
    assert policy.weights.linear.any() and policy.weights.linear[FEATURES.index("size")] == 0
    assert not policy.weights.candidate[FEATURES.index("size")].any()
    assert not policy.weights.cluster[list(gpuyard.CLUSTER_FEATURES).index("week")].any()
    _, before, first = RunFolder(tmp_path).load_checkpoint()
    gpuyard.train(SMALL, out=tmp_path, resume=True, steps=before.steps + 1)
    _, after, second = RunFolder(tmp_path).load_checkpoint()
    assert after.updates == before.updates + 1 and after.curve[0] == before.curve[0]
    assert any(not np.array_equal(first[name], second[name]) for name in first)


# What a resumed run begins afresh: the episodes under way, and the batch that came from them.
EPISODES = {"ppo": ("collector", "batch"), "imitate": ("envs",)}


@pytest.mark.parametrize("algo", ALGOS)
def test_a_resumed_learner_learns_as_one_that_never_stopped(tmp_path, monkeypatch, algo):
    module, name = LEARNERS[algo].split(":")
    kind = getattr(importlib.import_module(f"gpuyard.training.learners.{module}"), name)
    update, learners = kind.update, {}

    def noting(learner, number, progress):
        learners[number] = learner
        return update(learner, number, progress)

    monkeypatch.setattr(kind, "update", noting)
    train(tmp_path, algo=algo, steps=2_000, seed=3)
    before = RunFolder(tmp_path).load_checkpoint()[1]
    gpuyard.train(SMALL, out=tmp_path, resume=True, steps=before.steps + 1)
    monkeypatch.setattr(Workers, "map", staticmethod(itertools.starmap))  # their threads are gone
    going_on = learners[before.updates - 1]
    fresh = kind(going_on.context)
    for part in EPISODES.get(algo, ()):
        setattr(going_on, part, getattr(fresh, part))
    if algo == "maskable-ppo":
        going_on.started, going_on.model._last_obs = False, None
    update(going_on, before.updates, before.steps / (before.steps + 1))
    np.testing.assert_equal(going_on.state(), learners[before.updates].state())


@pytest.mark.parametrize("algo", ALGOS)
def test_a_checkpoint_from_before_features_were_added_resumes(tmp_path, algo):
    train(tmp_path, algo=algo, steps=2_000, drop_features=["size", "week"])
    state, header = read_tensors(path := tmp_path / "checkpoint.safetensors", "checkpoint", 3)
    header["features"]["candidate"].remove("size")
    header["features"]["cluster"].remove("week")
    older = dict(state)
    for key in state.keys() & {"start", "kept", "mean", "average", "units", "searched"}:
        older[key] = np.delete(state[key], FEATURES.index("size"))
    for key in state.keys() & {"network/critic.0.weight", "network/mlp_extractor.value.0.weight"}:
        older[key] = state[key][:, 1:]
    path.write_bytes(tensor_bytes(older, header))
    _, before, migrated = RunFolder(tmp_path).load_checkpoint()
    key = next(key for key in migrated if key.endswith(("linear", "kept", "searched")))
    assert migrated[key].any() and migrated[key].tolist() == state[key].tolist()
    gpuyard.train(SMALL, out=tmp_path, resume=True, steps=before.steps + 1)
    assert RunFolder(tmp_path).load_checkpoint()[1].updates == before.updates + 1


@pytest.mark.parametrize("algo", ["ppo", "imitate", "maskable-ppo"])
def test_a_run_resumes_after_the_policy_that_it_started_from_was_replaced(tmp_path, algo):
    """As a shipped policy is, by an upgrade."""
    save_policy(init := tmp_path / "first.safetensors", Scorer("", Weights.zeros(8)))
    train(run := tmp_path / "run", algo=algo, steps=1, init=str(init))
    save_policy(init, Scorer("", Weights.zeros()))
    before = RunFolder(run).load_checkpoint()[1]
    gpuyard.train(SMALL, out=run, resume=True, steps=before.steps + 1)
    assert RunFolder(run).load_checkpoint()[1].updates == before.updates + 1


def test_a_run_that_does_not_improve_on_its_start_says_so(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated()))
    options = "--option first_guess=true --option learning_rate=1e-9 --option rollout=64"
    said = gpuyard_in(tmp_path, f"train s.yaml --steps 1 {options} --out run").stdout
    header = gpuyard.load_policy(tmp_path / "run").training
    assert "improved" not in said and header["improved"] is False
    assert header["method"] == "hand-set weights, which ppo did not improve"


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ({"validation_cost": 0.7}, "Training improved on its start: the validation cost went"),
        ({"validation_cost": 0.99, "improved": False}, "Training did NOT improve"),
        ({"validation_cost": 1.1}, "The policy is WORSE than fair share: "),
        (
            {"validation_cost": 0.7, "failed_gates": ["wait_max"]},
            "The policy FAILS the gate on wait_max",
        ),
    ],
)
def test_what_makes_a_policy_unfit_is_said_first(header, said):
    training = {"start_cost": 1.4, "improved": True, "options": {}} | header
    words = outcome_in_words(Scorer("", Weights.zeros(), training=training))
    assert words.startswith(said) and ("improved" in words) == ("improved" in said)


@pytest.mark.parametrize("algo", ALGOS)
def test_the_start_as_deployed_is_the_first_candidate_for_best(tmp_path, algo):
    """Its steps are so wild that nothing it finds can be better."""
    start = dataclasses.replace(gpuyard.load_policy("tuned-linear"), sampling_seed=7)
    save_policy(init := tmp_path / "start.safetensors", start)
    wild = {"sigma": 500} if algo in ("es", "ars") else {"learning_rate": 1.0}
    kept = train(tmp_path / "run", algo=algo, steps=3_000, init=str(init), **wild)
    before, after = gpuyard.evaluate(SMALL, [init, kept], seeds=VALIDATION_SEEDS[:2])["results"]
    assert kept.training["start_cost"] == pytest.approx(before["cost"])
    assert kept.training["validation_cost"] == pytest.approx(after["cost"])
    assert (not after["passes_gates"], after["cost"]) <= (
        not before["passes_gates"],
        before["cost"],
    )


def test_only_training_is_charged_to_the_minutes(tmp_path, monkeypatch):
    """Each update compiles for an hour, and each validation takes another, by the loop's clock."""
    clock, judge = [0.0], Validator.judge

    def update(*_):
        with global_compiler_lock:
            clock[0] += 3600
        clock[0] += 20
        return 1, {}

    def slowly(*arguments):
        clock[0] += 3600
        return judge(*arguments)

    monkeypatch.setattr("gpuyard.training.loop.time.perf_counter", lambda: clock[0])
    monkeypatch.setattr("numba.core.event.timer", lambda: clock[0])
    monkeypatch.setattr("gpuyard.training.learners.ppo.PPO.update", update)
    monkeypatch.setattr(Validator, "judge", slowly)
    train(tmp_path, minutes=1)
    counters = RunFolder(tmp_path).load_checkpoint()[1]
    assert (counters.updates, counters.seconds) == (3, 60)


def test_ppo_logs_its_phases_and_diagnostics(tmp_path):
    train(tmp_path, steps=500)
    board = EventAccumulator(str(tmp_path / "tensorboard/agent")).Reload()
    names = "rollout_s advantages_s learning_s validation_s return policy_loss clipfrac entropy"
    for name in [*names.split(), "explained_variance_owed", "explained_variance_large_queue"]:
        assert np.isfinite(board.Scalars(f"train/{name}")[-1].value), name


def test_imitation_remembers_its_lessons_when_it_resumes(tmp_path):
    train(tmp_path, algo="imitate", steps=1)
    _, before, first = RunFolder(tmp_path).load_checkpoint()
    gpuyard.train(SMALL, out=tmp_path, resume=True, steps=before.steps + 1)
    second = RunFolder(tmp_path).load_checkpoint()[2]
    assert len(first["memory/0/labels"]) == before.steps and "memory/1/labels" in second
    np.testing.assert_equal(first["memory/0/candidate/rows"], second["memory/0/candidate/rows"])


def test_imitation_honours_the_learning_rate(tmp_path):
    for rate in (1e-6, 1e-2):
        train(tmp_path / str(rate), algo="imitate", steps=1, learning_rate=rate)
        moved = np.abs(
            RunFolder(tmp_path / str(rate)).load_checkpoint()[2]["network/network.linear"]
        ).max()
        assert rate < moved < 100 * rate


def test_es_resumed_is_es_never_stopped(tmp_path):
    train(tmp_path / "whole", algo="es", steps=20_000)
    train(tmp_path / "parts", algo="es", steps=8_000, threads=1)
    gpuyard.train(SMALL, out=tmp_path / "parts", resume=True, steps=20_000)
    whole, parts = (RunFolder(tmp_path / name).load_checkpoint()[2] for name in ("whole", "parts"))
    np.testing.assert_equal(whole, parts)
    assert "team_at_risk" in (tmp_path / "whole/weights.txt").read_text()


def test_ars_refines_only_the_linear_term_of_a_network_and_steps_by_its_features(tmp_path):
    rng = np.random.default_rng(0)
    start = Weights(*(rng.normal(0, 0.1, a.shape).astype("f4") for a in Weights.zeros(8)))
    save_policy(init := tmp_path / "first.safetensors", Scorer("", start, sampling_seed=0))
    policy = train(tmp_path / "run", algo="ars", steps=30_000, init=str(init))
    assert policy.training["steps"] > 0 and policy.sampling_seed == 0
    np.testing.assert_equal(policy.weights[1:], start[1:])
    units = dict(
        zip(FEATURES, RunFolder(tmp_path / "run").load_checkpoint()[2]["units"], strict=True)
    )
    assert units["large"] == pytest.approx(1 / 3) and units["team_shortfall"] > 0.5
    never_seen = FEATURES.index("spans_racks")
    assert policy.weights.linear[never_seen] == pytest.approx(start.linear[never_seen])


def test_ppo_neither_wears_away_the_layers_of_its_start_nor_joins_its_experts(tmp_path):
    """Each of two experts has a neuron in each layer. The second never fires."""
    start = Weights.zeros(2)
    start.candidate[FEATURES.index("size")], start.first_bias[:] = 3, (1, -100)
    start.hidden[:], start.output[:], start.second_bias[:] = np.eye(2), 1, 1
    save_policy(init := tmp_path / "first.safetensors", Scorer("", start))
    train(tmp_path / "run", steps=5_000, init=str(init), learning_rate=0.01)
    last = gpuyard.load_policy(tmp_path / "run/last.safetensors").weights
    assert last.hidden[0, 0] != 1 and last.hidden[0, 1] == 0
    np.testing.assert_equal(last.candidate[:, 1], start.candidate[:, 1])


def test_a_measure_has_a_price_only_while_its_mean_is_near_its_gate():
    def prices(*waits):
        table = GatePrices(1)
        for wait in waits:
            ours, theirs = ({"wait_p90": each, "gang_work_done": 0} for each in (wait, 2800))
            table.hear(0, gated(ours), gated(theirs))
        return {key: price for key, price in zip(GATED, table.of(0, 300), strict=True) if price}

    assert prices(5000, 600) == {}  # though the first episode misses the limit, which is 3800
    assert prices(5000, 2600) == {"wait_p90": pytest.approx(0.1 / 1000)}
    assert prices(10**6) == {"wait_p90": pytest.approx(0.2 / 1000)}


def test_ars_does_not_depend_on_the_number_of_threads(tmp_path):
    for threads in (1, 3):
        train(tmp_path / str(threads), algo="ars", steps=10_000, threads=threads)
    one, three = (RunFolder(tmp_path / name).load_checkpoint()[2] for name in "13")
    assert one["mean"].any()
    np.testing.assert_equal(one, three)


def longest_first():
    """Bursts of jobs on one GPU, longest first. Fair share takes them in that order."""
    jobs = [
        funded(1, minutes * 60, submit=f"{4 * burst}h", estimate=minutes * 60)
        for burst in range(30)
        for minutes in (120, 30, 5, 5)
    ]
    return scenario(jobs, cluster=[{"name": "p", "gpu": "H100", "hosts": 1, "gpus_per_host": 1}])


@pytest.mark.parametrize("inference", ["engine", "device"])
def test_ppo_learns_to_start_short_jobs_first(tmp_path, inference):
    policy = train(tmp_path, longest_first(), steps=80_000, inference=inference)
    assert policy.training["improved"] and policy.training["method"] == "ppo"
    (entry,) = gpuyard.evaluate(longest_first(), tmp_path)["results"]
    assert entry["cost_parts"]["small_queue"] < 0.5


def test_ars_turns_a_taste_for_long_jobs_into_one_for_short_jobs(tmp_path):
    linear = [{"starts_funded": 3, "estimate": 1}.get(name, 0) for name in FEATURES]
    save_policy(init := tmp_path / "long.safetensors", Scorer("", Weights.of_linear(linear)))
    policy = train(tmp_path / "run", longest_first(), algo="ars", steps=30_000, init=str(init))
    before, after = gpuyard.evaluate(longest_first(), [init, policy])["results"]
    assert before["cost_parts"]["small_queue"] == 1 and after["cost_parts"]["small_queue"] < 0.5


def test_imitation_learns_a_teacher_that_is_any_function(tmp_path, monkeypatch):
    (tmp_path / "teachers.py").write_text(
        "def greedy(obs, view):\n"
        "    return 1 + int((obs['candidates'][:, :4] @ [9, 5, -2, 3]).argmax())"
    )
    monkeypatch.syspath_prepend(tmp_path)
    train(tmp_path / "run", algo="imitate", teacher="teachers:greedy", steps=15_000)
    board = EventAccumulator(str(tmp_path / "run/tensorboard/agent")).Reload()
    losses = [event.value for event in board.Scalars("train/imitation_loss")]
    assert board.Scalars("train/agreement")[-1].value > 0.8
    assert losses[-1] < losses[0]


def test_the_kept_policy_is_the_best_as_deployed_and_the_board_shows_fair_share(tmp_path):
    policy = train(tmp_path, algo="es", steps=30_000)
    curve = list(csv.DictReader((tmp_path / "curve.csv").read_text().splitlines()))
    best = min(curve, key=lambda row: (float(row["gate_miss"]), float(row["cost"])))
    (entry,) = gpuyard.evaluate(SMALL, policy, seeds=VALIDATION_SEEDS[:2])["results"]
    assert len(curve) > 2 and curve[0]["steps"] == "0"
    assert entry["cost"] == pytest.approx(float(best["cost"]))
    agent, line = (
        EventAccumulator(str(tmp_path / "tensorboard" / name)).Reload()
        for name in ("agent", "fair-share")
    )
    for tag in ("cost", "cost_owed", "cost_large_queue", "owed_delivered", "debug_wait_p90"):
        assert len(agent.Scalars(f"scenario/{tag}")) == len(curve)
    assert {event.value for event in line.Scalars("scenario/cost")} == {1}


def test_a_part_that_one_scenario_lacks_is_averaged_over_the_others():
    verdicts = [
        ValidationResult(Standing(0, 1), np.array(parts), {})
        for parts in ([1, 4, np.nan], [2, np.nan, np.nan])
    ]
    np.testing.assert_array_equal(mean_parts(verdicts), [1.5, 4, np.nan])


@pytest.mark.parametrize("algo", ALGOS)
def test_training_never_plays_a_test_seed(tmp_path, monkeypatch, algo):
    seen, start = set(), Run.start
    monkeypatch.setattr(Run, "start", lambda at, seed, **k: seen.add(seed) or start(at, seed, **k))
    train(tmp_path, algo=algo, steps=3_000)
    reserved = {*VALIDATION_SEEDS, *range(3_000_000, 3_000_004)}
    assert min(seen) >= 0 and max(seen - reserved) < 500_000


@pytest.mark.parametrize("algo", ["ppo", "es"])
def test_init_starts_from_a_linear_score(tmp_path, algo):
    linear = np.linspace(50, 100, len(FEATURES))
    save_policy(tmp_path / "first.safetensors", Scorer("", Weights.of_linear(linear)))
    policy = train(tmp_path / "run", algo=algo, steps=1, init=str(tmp_path / "first.safetensors"))
    state = RunFolder(tmp_path / "run").load_checkpoint()[2]
    kept = np.delete(linear, FEATURES.index("priority")) if algo == "ppo" else linear
    begun = state["network/actor.network.linear" if algo == "ppo" else "start"]
    assert np.corrcoef(begun, kept)[0, 1] > 0.95 and policy.weights.linear.any()


def test_the_saved_options_repeat_the_run_and_flags_override_them(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated()))
    train(tmp_path / "a", tmp_path / "s.yaml", steps=9_000, seed=4)
    for name, flags in (("b", {}), ("c", {"seed": 5})):
        gpuyard.train(
            out=tmp_path / name, config=tmp_path / "a/options.yaml", device="cpu", **flags
        )
    a, b, c = (
        RunFolder(tmp_path / name).load_checkpoint()[2]["network/actor.network.linear"]
        for name in "abc"
    )
    assert a.tolist() == b.tolist() != c.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algo": "dqn"}, "algo: should be 'ppo'"),
        ({"drop_features": ["sise"]}, "did you mean 'size'"),
        ({"network": "atention"}, "did you mean 'attention'"),
        ({"network": "graph", "algo": "es"}, "are linear, and take no graph"),
        ({"network": "json:JSONDecoder"}, r"JSONDecoder\(sizes, width\) fails: TypeError"),
        ({"algo": "es", "teacher": "fifo"}, "teacher: it does nothing in es; it is for ppo, "),
        ({"algo": "imitate", "envs": 4}, "envs: it does nothing in imitate"),
        ({"wait_penalty": 2}, "it does nothing in ppo; it is for es, ars"),
        ({"anchor": 1}, "anchor: unknown key"),
        ({"init": "pretrained", "teacher": "fifo"}, "init and teacher are each a start"),
        ({"network": "graph", "inference": "engine"}, "the engine scores only an mlp"),
        ({"guards": ["prority"]}, "did you mean 'priority'"),
        ({"seeds": "0:2", "seed": 1}, "not both"),
        ({"init": "fifo"}, "not a learned policy"),
        ({"steps": 0}, "steps: should be greater than or equal to 1"),
        ({"device": "cuda:99"}, "PyTorch cannot use 'cuda:99'"),
        ({"weights": {"owed": -1}}, "weights.owed: should be greater than or equal to 0"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.train(SMALL, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_run_is_not_overwritten_or_resumed_as_another(tmp_path):
    train(tmp_path, algo="es", steps=1)
    with pytest.raises(gpuyard.InputError, match="has a run already"):
        train(tmp_path, algo="es", steps=1)
    with pytest.raises(gpuyard.InputError, match="algo: the run to resume has 'es', not 'ppo'"):
        train(tmp_path, algo="ppo", resume=True)


@pytest.mark.parametrize("resume", [False, True])
def test_a_policy_with_no_checkpoint_is_never_trained_over(tmp_path, resume):
    save_policy(path := tmp_path / "policy.safetensors", gpuyard.load_policy("pretrained"))
    before = path.read_bytes()
    with pytest.raises(gpuyard.InputError, match=r"no checkpoint to resume from.*--init"):
        train(tmp_path, steps=1, resume=resume)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["options.yaml", "curve.csv", "curve.svg", "weights.txt"])
def test_a_users_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(gpuyard.InputError, match=f"{name} is not a run's"):
        train(tmp_path, steps=1)


def test_edited_options_are_neither_ignored_nor_lost_on_a_resume(tmp_path):
    train(tmp_path, algo="es", steps=1)
    with (tmp_path / "options.yaml").open("a") as file:
        file.write("# a note\n")
    with pytest.raises(gpuyard.InputError, match="has been changed"):
        gpuyard.train(SMALL, out=tmp_path, resume=True, steps=10**5)


def test_variants_differ_in_size_mix_load_and_budgets():
    rng = np.random.default_rng(0)
    specs = [vary(gpuyard.load_scenario("ai2-256"), rng).spec for _ in range(20)]
    assert max(spec.gpus for spec in specs) > 4 * min(spec.gpus for spec in specs)
    assert {len(spec.cluster) for spec in specs} == {1, 2, 3}
    assert len({spec.workload.generate.funded_load for spec in specs}) == 20
    assert len({len(spec.budgets) for spec in specs}) > 4


def test_a_variant_of_short_jobs_on_shared_gpus_is_neither_huge_nor_swamped():
    rng = np.random.default_rng(0)
    for variant in (vary(gpuyard.load_scenario("shared-gpus"), rng) for _ in range(3)):
        jobs = variant.jobs(0)
        assert len(jobs) < 2 * VARIANT_JOBS and jobs["gpus"].min() >= 1


def test_a_small_version_is_one_pool_with_the_same_teams_and_load():
    full = gpuyard.load_scenario("ai2-256")
    small = shrink(full)
    assert [pool.gpus for pool in small.spec.cluster] == [88]
    assert list(small.workload.shares.values()) == pytest.approx([*full.workload.shares.values()])
    assert small.spec.workload == full.spec.workload and shrink(small) is None


def test_a_second_run_into_one_folder_is_refused(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(gpuyard.InputError, match="another run"):
        train(tmp_path, steps=1)


def test_a_run_that_ended_while_another_was_setting_up_is_not_overwritten(tmp_path, monkeypatch):
    locked = RunFolder.locked

    def overtaken(folder):
        monkeypatch.setattr(RunFolder, "locked", locked)
        train(tmp_path, steps=1, seed=7)
        return locked(folder)

    monkeypatch.setattr(RunFolder, "locked", overtaken)
    with pytest.raises(gpuyard.InputError, match="has a run already"):
        train(tmp_path, steps=1)
    assert RunFolder(tmp_path).load_checkpoint()[0].seed == 7


@pytest.mark.parametrize(
    ("given", "algo"),
    [
        ({}, "ppo"),
        ({"objective": "jct"}, "ars"),
        ({"objective": "slowdown", "algo": "ppo"}, "ppo"),
        ({"objective": "jct", "network": "graph"}, "ppo"),
        ({"objective": "jct", "width": 8}, "ppo"),
    ],
)
def test_completion_time_is_searched_on_whole_episodes_unless_the_options_are_ppos(given, algo):
    assert gather_options(given, None, None).algo == algo
