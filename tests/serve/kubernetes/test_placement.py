"""Where pods go: filters, other pods' room, host ports, MIG instances and pods with no GPU."""

import pytest

from gpuyard.serve.cluster import RefusedError
from gpuyard.serve.site import Site
from tests.servers import logged

pytestmark = pytest.mark.xdist_group("kubernetes")
SPARE = {"terms": {"min-runtime": 0}}
ON_HOST_NETWORK = {"hostNetwork": True, "ports": [29500]}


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
    start_daemon().step()
    assert kube.bound() == {
        "product": "fast",
        "tolerant": "tainted",
        "gang-0": "n0",
        "gang-1": "n1",
    }
    assert {line["job"] for line in logged(tmp_path, "leave")} == {"a/nowhere", "a/intolerant"}


def test_what_is_blocked_or_not_ours_is_left_alone_and_its_room_counts(kube, start_daemon):
    kube.add_pod("theirs", 8, schedulerName="default-scheduler", nodeName="n0", **SPARE)
    kube.add_pod("elsewhere", 1, namespace="b", nodeName="n1", cpu="60", **SPARE)
    kube.add_pod("theirs-waiting", 1, schedulerName="default-scheduler")
    kube.add_pod("elsewhere-waiting", 1, namespace="b")
    kube.add_pod("gated", 1, schedulingGates=[{"name": "example.com/gate"}])
    kube.add_pod("unclear", 1, terms={"min-runtime": "soon"})
    kube.add_pod("claim", 1, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}])
    kube.add_gang("short", 2, members=[0], gpus=1)
    kube.add_pod("too-many-cpus", 1, cpu="4100m")
    kube.add_pod("huge", 10**12)
    kube.add_pod("absurd", 1, cpu="1e300")
    kube.add_pod("fits", 1, cpu="4")
    start_daemon(namespace="a").step()
    assert kube.bound() == {"theirs": "n0", "elsewhere": "n1", "fits": "n1"}
    assert not kube.leaving() and not kube.events("theirs-waiting")
    for pod, words in {
        "gated": "the scheduling gate example.com/gate",
        "unclear": "'soon'",
        "claim": "its volume claim x is not found",
        "short-0": "only 1 of its 2 pods exist",
        "too-many-cpus": "The pod waits: it",
        "huge": "n0 is short of nvidia.com/gpu",
        "absurd": "a request cannot be read",
        "fits": "bound to n1",
    }.items():
        assert words in kube.events(pod)


def test_a_reason_is_told_once_and_again_when_it_changes(kube, start_daemon):
    kube.add_gang("gang", 3, members=[0])
    (daemon := start_daemon()).step(3)
    assert kube.events("gang-0") == "The pod waits: only 1 of its 3 pods exist."
    kube.add_gang("gang", 3, members=[1, 2])
    daemon.step(4)
    assert kube.events("gang-0").count("waits") == 2
    assert kube.events("gang-2") == "The pod waits: too few nodes of one kind suit it."


def test_pods_that_a_new_node_would_help_are_marked_for_the_autoscaler(kube, start_daemon):
    """From a pool that is scaled to zero."""
    kube.call("DELETE", "Node")
    kube.add_gang("gang", 2)
    kube.add_pod("later", 8)
    kube.add_gang("short", 2, members=[0])
    kube.add_pod("gated", 1, schedulingGates=[{"name": "example.com/gate"}])
    foreign = {"type": "example.com/Checked", "status": "True"}
    kube.call("PATCH", "Pod", "later/status", body={"status": {"conditions": [foreign]}})
    (daemon := start_daemon()).step()
    assert kube.unschedulable() == {"gang-0", "gang-1", "later"}
    assert len(kube.pods()["later"]["status"]["conditions"]) == 2
    for name in ("n0", "n1"):
        kube.add_node(name)
    kube.call("PATCH", "Pod", "gated", body={"spec": {"schedulingGates": None}})
    daemon.step()
    assert kube.bound().keys() == {"gang-0", "gang-1"}
    assert kube.unschedulable() == {"later", "gated"}


def test_a_cluster_whose_gpus_are_all_offered_through_dra_is_refused_by_name(kube, start_daemon):
    kube.add_node("claimed", size={"nvidia.com/gpu": "0"})
    pool = {"name": "claimed", "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": "claimed", "pool": pool}
    kube.create("ResourceSlice", "gpus", spec=spec | {"devices": [{"name": "gpu-0"}]})
    kube.add_pod("plain", 1)
    kube.add_pod("claim", 0, resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    (daemon := start_daemon()).step()
    assert kube.bound() == {"plain": "n0"} and "(DRA)" in kube.events("claim")
    for name in ("n0", "n1"):
        kube.call("DELETE", "Node", name)
    with pytest.raises(RefusedError, match=r"DRA, by gpu\.nvidia\.com"):
        daemon.step()


def test_a_scenarios_rules_and_limits_reach_the_pods(kube, start_daemon):
    site = Site(
        classify=[
            {"when": {"queue": "b"}, "set": {"min_runtime": 0}},
            {"when": {"qos": "system-cluster-critical"}, "set": {"kind": "debug"}},
        ],
        limits=[{"per": "user", "max_jobs": 1}],
    )
    kube.add_pod("spare", 8, "b", nodeName="n0", terms={"resumable": "true"})
    for name in ("first", "second"):
        kube.add_pod(name, 4, annotations={"user": "ann"})
    (daemon := start_daemon(site=site)).step()
    assert kube.bound() == {"spare": "n0", "first": "n1"}
    kube.add_pod("urgent", 8, priorityClassName="system-cluster-critical")
    daemon.step()
    assert kube.leaving() == {"spare"}
    assert daemon.cluster._pass.jobs["a/urgent"].terms["kind"] == "debug"


def test_pods_on_the_host_network_do_not_share_a_port(kube, start_daemon):
    kube.add_gang("gang", 2, gpus=1, **ON_HOST_NETWORK)
    (daemon := start_daemon()).step()
    kube.add_pod("same-port", 1, **ON_HOST_NETWORK)
    kube.add_pod("other-port", 1, hostNetwork=True, ports=[29501])
    daemon.step()
    assert kube.bound() == {"gang-0": "n0", "gang-1": "n1", "other-port": "n0"}
    assert "short of host port 29500" in kube.events("same-port")


def test_two_starts_of_one_pass_do_not_share_a_port(kube, start_daemon):
    for name in ("first", "second"):
        kube.add_pod(name, 1, **ON_HOST_NETWORK)
    (daemon := start_daemon()).step()
    assert kube.bound() == {"first": "n0"}
    daemon.starts.resting.clear()
    daemon.step()
    assert kube.bound() == {"first": "n0", "second": "n1"}


def test_a_victim_frees_its_port_but_nobody_goes_for_a_port_that_stays_taken(kube, start_daemon):
    kube.add_pod("holder", 4, nodeName="n0", **ON_HOST_NETWORK)
    kube.add_pod("beside", 4, nodeName="n0", **SPARE)
    kube.add_pod("spare", 8, nodeName="n1", **ON_HOST_NETWORK, **SPARE)
    kube.add_pod("funded", 4, **ON_HOST_NETWORK)
    (daemon := start_daemon()).step()
    daemon.starts.resting.clear()
    daemon.step()
    assert kube.leaving() == {"spare"}
    kube.remove({"spare"})
    daemon.step()
    assert kube.bound()["funded"] == "n1"


def test_mig_instances_are_placed_evicted_and_charged_as_parts_of_a_gpu(kube, start_daemon):
    small, large = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
    kube.add_node("cut", size={"nvidia.com/gpu": "0", small: "2", large: "1"})
    kube.add_pod("spare", 0, limits={large: "1"}, **SPARE)
    for number in range(3):
        kube.add_pod(f"small-{number}", 0, limits={small: "1"})
    kube.add_pod("unknown", 0, limits={"nvidia.com/mig-7g.80gb": "1"})
    (daemon := start_daemon()).step()
    assert kube.bound() == dict.fromkeys(("spare", "small-0", "small-1"), "cut")
    assert "no node has nvidia.com/mig-7g.80gb" in kube.events("unknown")
    kube.add_pod("large", 0, limits={large: "1"})
    daemon.step()
    assert kube.leaving() == {"spare"}
    assert daemon.cluster.read({}).jobs["a/small-0"].charged_gpus == pytest.approx(1 / 7)


def test_a_pod_with_no_gpu_is_bound_at_once_and_by_choice_to_a_node_with_none(kube, start_daemon):
    kube.add_node("plain", size={"nvidia.com/gpu": "0", "cpu": "2"})
    for name, cpu in (("first", "2"), ("second", "2"), ("vast", "100")):
        kube.add_pod(name, 0, cpu=cpu)
    start_daemon().step()
    assert kube.bound() == {"first": "plain", "second": "n0"}
    assert "has room for it" in kube.events("vast")


def test_a_failing_policy_gives_way_and_says_so(kube, start_daemon, tmp_path):
    kube.add_pod("pod", 1)
    start_daemon(policy=lambda obs, view: float("nan")).step()
    assert kube.bound() == {"pod": "n0"} and "nan" in logged(tmp_path, "fallback")[0]["reason"]
