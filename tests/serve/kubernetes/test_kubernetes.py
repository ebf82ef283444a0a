"""`serve kubernetes` against a real kube-apiserver and etcd, with only the rights that we ship."""

import contextlib
import json
import re
import urllib.request

import pytest

from gpuyard.serve.cluster import UnreachableError
from gpuyard.serve.daemon import Daemon, Site
from gpuyard.serve.kubernetes.api import Api
from gpuyard.serve.kubernetes.scheduler import Kubernetes
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.snapshots import Decider
from tests.command import gpuyard_in
from tests.servers import kubernetes as servers
from tests.servers import logged, serve, until

pytestmark = pytest.mark.xdist_group("kubernetes")
SPARE = {"terms": {"min-runtime": 0}}


@pytest.fixture(scope="module")
def server():
    if missing := servers.missing_programs():
        pytest.skip(f"Kubernetes is not installed: there is no {missing[0]}")
    with servers.local_kubernetes() as running:
        yield running


@pytest.fixture
def kube(server):
    for name in ("n0", "n1"):
        server.add_node(name)
    yield server
    server.clear()


@pytest.fixture
def start_daemon(server, tmp_path):
    """A daemon whose passes the test makes. Another call is a restart."""
    with contextlib.ExitStack() as opened:

        def start(namespace=None, policy="fair-share", site=None, **options):
            opened.close()
            ledger = opened.enter_context(contextlib.closing(Ledger(tmp_path, "kubernetes")))
            monitor = Monitor(print, tmp_path / "decisions.jsonl")
            opened.callback(monitor.close)
            cluster = Kubernetes(Api(server.kubeconfig), ledger, monitor, "gpuyard", namespace)
            decider = Decider(policy, None)
            return Daemon(cluster, ledger, monitor, decider, site or Site(), True, **options)

        yield start


def test_products_selectors_affinity_taints_and_cordons(kube, start_daemon, tmp_path):
    kube.add_node("fast", product="NVIDIA-B200")
    kube.add_node("tainted", labels={"zone": "3"}, taints=[{"key": "k", "effect": "NoSchedule"}])
    kube.add_node("cordoned", labels={"zone": "9"}, unschedulable=True)
    term = {"matchExpressions": [{"key": "zone", "operator": "Gt", "values": ["2"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    kube.add_pod("product", 1, nodeSelector={"nvidia.com/gpu.product": "NVIDIA-B200"})
    kube.add_pod("intolerant", 1, affinity={"nodeAffinity": required})
    tolerations = [{"key": "k", "operator": "Exists"}]
    kube.add_pod("tolerant", 1, affinity={"nodeAffinity": required}, tolerations=tolerations)
    kube.add_pod("nowhere", 1, nodeSelector={"no": "such"})
    kube.add_gang("gang", 2)
    start_daemon().one_pass()
    assert kube.bound() == {
        "product": "fast",
        "tolerant": "tainted",
        "gang-0": "n0",
        "gang-1": "n1",
    }
    assert [line["job"] for line in logged(tmp_path, "leave")] == ["a/nowhere"]


def test_what_is_blocked_or_not_ours_is_left_alone_and_its_room_counts(
    kube, start_daemon, tmp_path
):
    kube.add_pod("theirs", 8, schedulerName="default-scheduler", nodeName="n0", **SPARE)
    kube.add_pod("elsewhere", 1, namespace="b", nodeName="n1", cpu="60", **SPARE)
    kube.add_pod("theirs-waiting", 1, schedulerName="default-scheduler")
    kube.add_pod("elsewhere-waiting", 1, namespace="b")
    kube.add_pod("gated", 1, schedulingGates=[{"name": "example.com/gate"}])
    kube.add_pod("unclear", 1, terms={"min-runtime": "soon"})
    kube.add_pod("claim", 1, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}])
    kube.add_gang("short", 2, members=[0], gpus=1)
    kube.add_pod("too-many-cpus", 1, cpu="4100m")
    kube.add_pod("fits", 1, cpu="4")
    start_daemon(namespace="a").one_pass()
    assert (kube.bound(), kube.leaving()) == (
        {"theirs": "n0", "elsewhere": "n1", "fits": "n1"},
        set(),
    )
    reasons = " ".join(line["reason"] for line in logged(tmp_path, "leave"))
    assert all(word in reasons for word in ("gate", "'soon'", "claims", "1 of its 2"))


def test_a_gang_is_evicted_whole_and_its_hosts_go_to_the_job_that_evicted_it(kube, start_daemon):
    daemon = start_daemon()
    kube.add_gang("spare", 2, **SPARE)
    daemon.one_pass()
    kube.add_pod("funded", 8, namespace="b")
    daemon.one_pass()
    assert kube.leaving() == {"spare-0", "spare-1"} and "funded" not in kube.bound()
    kube.add_pod("later", 8, **SPARE)
    daemon = start_daemon()
    daemon.one_pass()
    kube.remove(kube.leaving())
    kube.add_gang("spare", 2, **SPARE)
    daemon.one_pass()
    assert kube.bound() == {"funded": "n0", "later": "n1"}


def test_protection_and_the_limit_on_evictions(kube, start_daemon):
    site = Site(budgets={"a": 0, "b": 1})
    daemon = start_daemon(site=site, evictions_per_minute=2)
    kube.add_pod("protected", 8, terms={"min-runtime": "1h"})
    for number in range(4):
        kube.add_pod(f"spare-{number}", 2, **SPARE)
    daemon.one_pass()
    for name in ("first", "second"):
        kube.add_pod(name, 8, namespace="b")
    for _ in range(2):
        start_daemon(site=site, evictions_per_minute=2).one_pass()
    assert len(kube.leaving()) == 2
    start_daemon(site=site).one_pass()
    assert kube.leaving() == {f"spare-{number}" for number in range(4)}


def test_a_disruption_budget_spares_all_victims_and_others_are_found(kube, start_daemon, tmp_path):
    daemon = start_daemon()
    kube.add_pod("beside", 4, nodeName="n0", **SPARE)
    kube.add_pod("guarded", 4, nodeName="n0", labels={"app": "guarded"}, **SPARE)
    kube.add_pod("other", 8, nodeName="n1", **SPARE)
    kube.set_phase("guarded", "a", "Running")
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "x"}}
    budget["spec"] = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    kube.kubectl("create", "-n", "a", "--validate=false", "-f", "-", text=json.dumps(budget))
    kube.add_pod("funded", 8)
    until(kube.leaving, daemon.one_pass)
    assert kube.leaving() == {"other"}
    assert "disruption budget" in logged(tmp_path, "give_up")[0]["reason"]


def bind_then(daemon, mishap):
    """Something happens just before the second real binding."""
    bind, made = daemon.cluster.api.bind, []

    def binding(pod, node, rehearse=False):
        if not rehearse and made.append(pod) is None and len(made) == 2:
            mishap()
        bind(pod, node, rehearse)

    daemon.cluster.api.bind = binding


def test_a_gang_whose_pod_vanishes_mid_binding_is_taken_back(kube, start_daemon):
    kube.add_gang("gang", 2)
    bind_then(daemon := start_daemon(), lambda: kube.remove({"gang-1"}))
    daemon.one_pass()
    assert kube.leaving() == {"gang-0"}


def test_a_binding_that_a_crash_cut_short_is_finished(kube, start_daemon):
    def crash():
        raise UnreachableError

    kube.add_gang("gang", 2)
    bind_then(daemon := start_daemon(), crash)
    with pytest.raises(UnreachableError):
        daemon.one_pass()
    assert kube.bound() == {"gang-0": "n0"}
    start_daemon().one_pass()
    assert (kube.bound(), kube.leaving()) == ({"gang-0": "n0", "gang-1": "n1"}, set())


def test_a_conflict_leaves_the_other_binding_standing(kube, start_daemon, tmp_path):
    for name in ("first", "second"):
        kube.add_pod(name, 1)
    rival = Api(kube.kubeconfig)
    bind_then(daemon := start_daemon(), lambda: rival.bind(kube.pods()["second"], "n1"))
    for _ in range(2):
        daemon.one_pass()
    assert (kube.bound(), kube.leaving()) == ({"first": "n0", "second": "n1"}, set())
    assert "already assigned" in logged(tmp_path, "give_up")[0]["reason"]


def test_a_lost_pod_of_a_running_gang_is_replaced(kube, start_daemon):
    daemon = start_daemon()
    kube.add_gang("gang", 2)
    daemon.one_pass()
    kube.remove({"gang-1"})
    kube.add_gang("gang", 2, members=[2])
    until(lambda: len(kube.bound()) == 2, daemon.one_pass)
    assert kube.bound() == {"gang-0": "n0", "gang-2": "n1"}


def test_a_failing_policy_gives_way_and_says_so(kube, start_daemon, tmp_path):
    kube.add_pod("pod", 1)
    start_daemon(policy=lambda obs, view: float("nan")).one_pass()
    assert kube.bound() == {"pod": "n0"} and "nan" in logged(tmp_path, "fallback")[0]["reason"]


def test_the_shipped_rights_allow_nothing_more(server):
    for verb, kind in (("delete", "pods"), ("patch", "nodes"), ("get", "secrets")):
        review = {"resourceAttributes": {"verb": verb, "resource": kind}}
        review["user"] = "system:serviceaccount:gpuyard:gpuyard"
        api = servers.client.AuthorizationV1Api(server.core.api_client)
        assert not api.create_subject_access_review({"spec": review}).status.allowed


def test_shadow_then_apply_then_a_restart_of_the_server_and_a_kill(kube, tmp_path):
    state, flags = tmp_path / "gpuyard-kubernetes", f"kubernetes --kubeconfig {kube.kubeconfig}"
    kube.add_pod("first", 1)
    gpuyard_in(tmp_path, f"serve {flags} --passes 2 --interval 0.1")
    assert (kube.bound(), len(logged(state, "would_start"))) == ({}, 1)
    daemon = serve(tmp_path, f"{flags} --apply --interval 0.2 --metrics-port 0")
    try:
        until(kube.bound)
        kube.restart()
        kube.add_pod("second", 1)
        until(lambda: len(logged(state, "started")) == 2)
        assert logged(state, "trouble") and logged(state, "recovered")
        address = re.search(r"http://\S+", (tmp_path / "output.txt").read_text())[0]
        metrics = urllib.request.urlopen(address).read().decode()
        assert 'gpuyard_events_total{event="start"} 2.0' in metrics
    finally:
        daemon.kill()
        daemon.wait()
    kube.add_pod("third", 1)
    assert "third" not in kube.bound()
    gpuyard_in(tmp_path, f"serve {flags} --apply --passes 1")
    assert len(kube.bound()) == 3
    with contextlib.closing(Ledger(state, "kubernetes")) as ledger:
        assert ledger.usage(0)["a"] > 0
    assert "Released" in gpuyard_in(tmp_path, f"serve {flags} --release").stdout
    assert "cannot be used" in gpuyard_in(tmp_path, "serve kubernetes --kubeconfig no", 1).stderr
