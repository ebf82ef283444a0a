"""Each key of a scenario that shapes a decision is honoured by the daemons, or refused."""

import contextlib
from types import SimpleNamespace

import pytest
import yaml

import gpuyard
from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.rules import Rules
from gpuyard.scenarios.spec import Spec, Workload
from gpuyard.serve.cluster import ClusterState, Job
from gpuyard.serve.daemon import Daemon
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.site import Site
from gpuyard.serve.snapshots import Decider
from gpuyard.traces.nodes import Load, Node
from tests.command import gpuyard_in

POOL = {"name": "main", "gpu": "H100", "hosts": 2, "gpus_per_host": 8}
JOBS = {"jobs": [{"id": "a", "submit": 0, "duration": 1, "gpus": 1, "team": "lab/nlp"}]}
BUDGETS = {"lab": {"share": 1, "children": {"nlp": 1}}}


def described(**changes):
    return {"format": 1, "cluster": [POOL], "budgets": BUDGETS, "workload": JOBS} | changes


def one_pass(site, **jobs):
    """The snapshot that the policy gets, and the jobs as the pass leaves them."""
    nodes, seen = {"n0": Node("n0", "NVIDIA-H100-80GB-HBM3", Load(8))}, []
    jobs = {k: Job(k, "nlp", 0, 1, Load(v.pop("gpus", 1)), terms=v) for k, v in jobs.items()}
    cluster = SimpleNamespace(read=lambda _: ClusterState(100, nodes, jobs), history=lambda _: ())
    cluster.keep_waiting = cluster.start = cluster.show_reason = lambda *_: False
    cluster.warning_s, decider = 0, Decider("fair-share", None)
    decide = decider.decide
    decider.decide = lambda snapshot, most: seen.append(snapshot) or decide(snapshot, most)
    with contextlib.closing(Ledger(None, "test")) as ledger:
        Daemon(cluster, ledger, Monitor(print), decider, site, apply=True).one_pass()
    return seen[0], jobs


def test_every_key_of_a_scenario_has_been_considered():
    """A new key belongs in `Site` or in its refusals, unless it shapes no live decision."""
    honoured = """policy cluster budgets rules workload limits classify gpu speed price window
        max_min_runtime preemption evictable tick dispatch_delay eviction_delay startup grace_period
        checkpoint_every checkpoint_time checkpoint_mode restorable_state restore_time"""
    refused = "speeds cpu_hosts budget_changes resumable_share half_life estimates cross_rack_speed"
    told_by_the_cluster = """name hosts gpus_per_host gpu_memory_gb cpus memory_gb taints mig
        time_slices hosts_per_rack events failures capacity services jobs log generate fill"""
    for_simulation = """format description unseen extends warmup horizon calibration start_date
        windows load_scale resample assumptions counted_in"""
    considered = f"{honoured} {refused} {told_by_the_cluster} {for_simulation}".split()
    keys = {key for model in (Spec, Workload, Rules, Pool) for key in model.model_fields}
    assert keys - set(considered) == set()


def test_the_rules_fill_what_a_job_does_not_say_and_opt_no_job_in():
    rules = [
        {"when": {"qos": "scavenger"}, "set": {"min_runtime": 0, "resumable": True}},
        {"when": {"estimate_at_most": "15m", "gpus_at_most": 4}, "set": {"kind": "debug"}},
        {"when": {"team": "lab/nlp"}, "set": {"min_runtime": "estimate", "priority": 3}},
    ]
    pool = POOL | {"speed": 2, "price": 3}
    snapshot, _ = one_pass(
        Site.of_scenario(described(workload=JOBS | {"classify": rules}, cluster=[pool])),
        short={"estimate": 600, "priority": 0},
        wide={"estimate": 600, "gpus": 8},
        said={"estimate": 600, "kind": "batch", "min_runtime": 60, "priority": -1},
        unasked={"qos": "scavenger"},
    )
    keys = ("kind", "min_runtime", "priority", "evictable")
    assert {job["id"]: tuple(map(job.get, keys)) for job in snapshot["jobs"]} == {
        "short": ("debug", 600, 3, False),
        "wide": (None, 600, 3, False),
        "said": ("batch", 60, -1, False),
        "unasked": (None, None, 3, False),
    }
    assert (snapshot["hosts"][0]["speed"], snapshot["hosts"][0]["price"]) == (2, 3)


def test_a_limit_holds_unless_it_was_fitted_and_no_job_is_handed_over_past_it():
    limits = [{"when": {"user": "ann"}, "max_gpus": 2}, {"max_jobs": 1, "fitted": True}]
    site = Site.of_scenario(described(limits=limits))
    snapshot, jobs = one_pass(site, capped={"user": "ann", "gpus": 4}, vast={"gpus": 9})
    assert [limit.max_gpus for limit in snapshot["limits"]] == [2]
    assert [job.handed_over for job in jobs.values()] == [False, True]


@pytest.mark.parametrize(
    ("place", "changes"),
    [
        ("rules.half_life", {"rules": {"half_life": "1d"}}),
        ("rules.estimates", {"rules": {"estimates": "exact"}}),
        ("budget_changes", {"budget_changes": [{"at": 5, "budget": "lab", "share": 2}]}),
        ("budgets", {"budgets": {"lab": BUDGETS["lab"] | {"pools": {"main": 2}}}}),
        ("speeds", {"speeds": {"light": {"H100": 2}}}),
        ("cpu_hosts", {"cpu_hosts": {"hosts": 1, "sessions_per_host": 1}}),
        ("resumable_share", {"workload": JOBS | {"resumable_share": 0}}),
        (
            "classify.0.",
            {"workload": JOBS | {"classify": [{"when": {"workload": "x"}, "set": {}}]}},
        ),
        ("limits.0.", {"limits": [{"when": {"workload": "x"}, "max_jobs": 1}]}),
        ("cross_rack_speed", {"cluster": [POOL | {"hosts_per_rack": 1, "cross_rack_speed": 0.5}]}),
        ("speed", {"cluster": [POOL, POOL | {"name": "fast", "speed": 2}]}),
        ("price", {"cluster": [POOL, POOL | {"name": "dear", "price": 2}]}),
    ],
)
def test_what_only_a_simulation_can_do_is_refused_by_name(place, changes):
    with pytest.raises(gpuyard.InputError, match=f"{place}: a daemon cannot honour it"):
        Site.of_scenario(described(**changes))


def test_a_victim_gets_no_less_grace_than_the_scenario_promises(tmp_path):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(described(rules={"grace_period": "5m"})))
    assert "300 s" in gpuyard_in(tmp_path, "serve slurm --apply --scenario s.yaml", 1).stderr
