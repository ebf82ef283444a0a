"""The daemon as it is deployed: its rights, its watches, its Lease, and what it rides out."""

import re
import subprocess
import threading
import urllib.request

import pytest
import yaml

from gpuyard.errors import InputError
from gpuyard.serve.cluster import FatalError, TransientError, UnreachableError
from gpuyard.serve.kubernetes import api
from gpuyard.serve.kubernetes.lease import Lease
from gpuyard.serve.monitoring import Monitor
from tests.building import ROOT, generated
from tests.command import gpuyard_in
from tests.servers import logged, serve, until
from tests.servers.kubernetes_faults import KILL, RESTART, FaultyRun, deployed_container
from tests.servers.kubernetes_proxy import BUSY, FAIL

pytestmark = pytest.mark.xdist_group("kubernetes")
ACCOUNT = "--as=system:serviceaccount:gpuyard:gpuyard"


def test_the_shipped_rights_allow_nothing_more(server):
    for right in ("delete pods", "patch nodes", "get secrets", "update leases -n kube-system"):
        with pytest.raises(subprocess.CalledProcessError) as refusal:
            server.kubectl("auth", "can-i", ACCOUNT, *right.split())
        assert refusal.value.stdout == "no\n"


def test_the_server_takes_the_deployment_under_the_strictest_pod_security(server):
    server.kubectl("label", "namespace", "gpuyard", "pod-security.kubernetes.io/warn=restricted")
    checks = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    assert "deployment" in server.kubectl("create", *checks, "-f", ROOT / "deploy/deployment.yaml")
    container = deployed_container()
    assert f"--metrics-port={container['ports'][0]['containerPort']}" in container["args"]


def test_a_quota_lets_the_namespace_have_the_deployments_priority_class():
    text = (ROOT / "deploy/deployment.yaml").read_text()
    specs = {each["kind"]: each["spec"] for each in yaml.safe_load_all(text)}
    quota, deployment = specs["ResourceQuota"], specs["Deployment"]
    (scope,) = quota["scopeSelector"]["matchExpressions"]
    assert scope["values"] == [deployment["template"]["spec"]["priorityClassName"]]
    assert int(quota["hard"]["pods"]) > deployment["replicas"]  # a rollout adds one


def test_a_request_is_not_sent_again_while_the_server_asks_for_a_pause(kube, start_daemon, proxy):
    for name in ("first", "second"):
        kube.add_pod(name, 8)
    proxy.fault = lambda _, path: BUSY if "first/binding" in path else None
    start_daemon(via=proxy).step(2)
    assert sum("first/binding" in path for _, path in proxy.requests) == 1
    assert kube.bound().keys() == {"second"}


def test_it_lists_once_in_pages_and_then_only_watches(kube, start_daemon, proxy, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 2)
    for number in range(5):
        kube.add_pod(f"pod-{number}", 8)
    (daemon := start_daemon(via=proxy)).step(2)
    kube.remove({"pod-0"})
    daemon.step(3)
    assert kube.bound().keys() == {"pod-1", "pod-2"}
    lists = [path for _, path in proxy.requests if "/pods?" in path and "watch=" not in path]
    assert len(lists) == 3


def test_a_kind_that_cannot_be_listed_holds_up_only_what_needs_it(
    kube, start_daemon, proxy, tmp_path
):
    kube.add_pod("pod", 1)
    proxy.fault = lambda _, path: FAIL if "/pods?" in path or "jobsets" in path else None
    with pytest.raises(TransientError):
        (daemon := start_daemon(via=proxy)).one_pass()
    proxy.fault = lambda _, path: FAIL if "jobsets" in path else None
    until(lambda: not daemon.cluster.inventory.watches["pods"].trouble)
    daemon.one_pass()
    assert kube.bound() and "jobsets" in logged(tmp_path, "stale")[0]["path"]


def test_a_leader_that_is_cut_off_stops_acting_before_another_takes_over(kube, proxy):
    first, second = api.Api(proxy.kubeconfig), api.Api(kube.kubeconfig)
    with Lease(first, "gpuyard", "gpuyard", seconds=2).held(Monitor(print)):
        proxy.fault = lambda *_: FAIL
        with Lease(second, "gpuyard", "gpuyard", seconds=2).held(Monitor(print)):
            with pytest.raises(UnreachableError):
                first.create("/api/v1/namespaces/a/events", {})
            assert not any("events" in path for _, path in proxy.requests)
            proxy.fault = lambda *_: None

            def knows():
                try:
                    first.permit()
                except (FatalError, UnreachableError) as error:
                    return isinstance(error, FatalError)

            until(knows)


def test_a_standby_waits_and_takes_over_as_soon_as_the_leader_ends(kube):
    said, leads = [], threading.Event()

    def stand_by():
        lease = Lease(api.Api(kube.kubeconfig), "gpuyard", "gpuyard")
        with lease.held(Monitor(said.append)):
            leads.set()

    with Lease(api.Api(kube.kubeconfig), "gpuyard", "gpuyard").held(Monitor(print)):
        (standby := threading.Thread(target=stand_by, daemon=True)).start()
        assert "Standing by" in until(lambda: said)[0] and not leads.is_set()
    standby.join(90)
    assert leads.is_set() and not kube.listed("Lease")["gpuyard"]["spec"].get("holderIdentity")


def test_a_lease_that_it_may_not_have_is_one_clear_message(kube):
    lease = Lease(api.Api(kube.kubeconfig), "a", "gpuyard")
    with (
        pytest.raises(InputError, match=r"cannot get .* deploy/rbac\.yaml"),
        lease.held(Monitor(print)),
    ):
        pass


def test_shadow_then_apply_with_health_checks_then_release(kube, tmp_path):
    state, flags = tmp_path / "gpuyard-kubernetes", f"kubernetes --kubeconfig {kube.kubeconfig}"
    kube.add_pod("pod", 1)
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated(policy="fifo")))
    said = gpuyard_in(tmp_path, f"serve {flags} --passes 2 --interval 0.1 --scenario s.yaml")
    assert "fifo is in shadow mode" in said.stdout + said.stderr
    assert (kube.bound(), kube.events("pod"), len(logged(state, "would_start"))) == ({}, "", 1)
    with serve(tmp_path, f"{flags} --apply --interval 0.2 --metrics-port 0") as daemon:
        try:
            until(lambda: logged(state, "started"))
            address = re.search(r"http://\S+(?=/metrics)", (tmp_path / "output.txt").read_text())[0]
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                path = deployed_container()[probe]["httpGet"]["path"]
                assert urllib.request.urlopen(address + path).read() == b"ok\n"
        finally:
            daemon.terminate()
    assert daemon.returncode == 0 and kube.bound()
    assert "Released" in gpuyard_in(tmp_path, f"serve {flags} --release --scenario gangs").stdout
    assert "cannot be used" in gpuyard_in(tmp_path, "serve kubernetes --kubeconfig no", 1).stderr


def test_no_job_is_lost_stuck_or_evicted_while_protected_amid_faults(kube, tmp_path):
    run = FaultyRun(kube, tmp_path, seed=0)
    run.play(jobs=9, mishaps=[KILL, RESTART], seconds=600)
    assert (run.violations, run.counts["jobs finished"]) == ([], 9)
    assert run.counts["mishaps"] and run.counts["requests spoiled"]
