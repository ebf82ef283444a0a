"""Which pods start together, and how they are packed."""

from collections import Counter

import pytest

from gpuyard.serve.kubernetes import jobs
from gpuyard.serve.kubernetes.gangs import NATIVE, Gang, Gangs
from gpuyard.serve.kubernetes.pods import read_pod
from tests.servers import logged, until
from tests.servers.kubernetes import indexed_job, pod_template

pytestmark = pytest.mark.xdist_group("kubernetes")
SPARE = {"terms": {"min-runtime": 0}}
JOBSET = "jobset.sigs.k8s.io/"
GROUPS = {
    "kueue": {
        "labels": {"kueue.x-k8s.io/pod-group-name": "group"},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
    },
    "coscheduling": {"labels": {"scheduling.x-k8s.io/pod-group": "group"}},
    "volcano": {"annotations": {"scheduling.k8s.io/group-name": "group"}},
    "old coscheduling": {
        "labels": {
            "pod-group.scheduling.sigs.k8s.io/name": "group",
            "pod-group.scheduling.sigs.k8s.io/min-available": "2",
        }
    },
}


def pods_on_nodes(kube):
    return dict(Counter(kube.bound().values()))


def add_jobset(kube, parts, made, **spec):
    """JobSet's controller is not installed, so this makes the Jobs that it would."""
    replicated = [
        {"name": name, "replicas": replicas, "template": {"spec": indexed_job(pods, {})}}
        for name, (replicas, pods, _) in parts.items()
    ]
    kube.create("JobSet", "set", spec={"replicatedJobs": replicated} | spec)
    for name, index in made:
        add_child(kube, parts, name, index)


def add_child(kube, parts, name, index):
    labels = {f"{JOBSET}jobset-name": "set", f"{JOBSET}replicatedjob-name": name}
    (_, pods, gpus), before = parts[name], len(kube.pods())
    spec = indexed_job(pods, pod_template(gpus, labels))
    kube.create("Job", f"set-{name}-{index}", metadata={"labels": labels}, spec=spec)
    until(lambda: len(kube.pods()) == before + pods)


@pytest.mark.parametrize("kind", GROUPS)
def test_a_pod_group_starts_whole_or_not_at_all(kube, start_daemon, kind):
    kube.create("Volcano" * (kind == "volcano") + "PodGroup", "group", spec={"minMember": 2})
    kube.add_pod("first", 8, **GROUPS[kind])
    (daemon := start_daemon()).step()
    assert not kube.bound() and "1 of its 2" in kube.events("first")
    kube.add_pod("second", 8, **GROUPS[kind])
    daemon.step()
    assert kube.bound() == {"first": "n0", "second": "n1"}


def test_kubernetes_own_pod_groups_are_read_or_block_their_pods(kube):
    """The local server is older than these fields and drops them, so they are added afterwards."""
    kube.add_pod("pod", 8)

    def pod(**spec):
        stored = kube.pods()["pod"]
        return read_pod(stored | {"spec": stored["spec"] | spec})

    def gang(**spec):
        groups = {NATIVE: {("a", "group"): {"spec": spec}} if spec else {}}
        return Gangs({}, {}, groups).of(pod(schedulingGroup={"podGroupName": "group"}))

    three = {"gang": {"minCount": 3}}
    assert gang(schedulingPolicy=three) == Gang("gang:group", 3)
    assert gang(schedulingPolicy={"basic": {}}) == Gang("pod", 1)
    assert "group is not found" in gang().blocked
    assert "Composite" in gang(schedulingPolicy=three, parentCompositePodGroupName="all").blocked
    assert "workloadRef" in pod(workloadRef={"name": "old", "podGroup": "workers"}).blocked


def test_pods_beyond_a_groups_minimum_join_as_there_is_room(kube, start_daemon, tmp_path):
    for number in range(5):
        kube.add_pod(f"pod-{number}", 4, **GROUPS["coscheduling"])
    (daemon := start_daemon()).step()
    assert not kube.bound() and "PodGroup group is not found" in kube.events("pod-0")
    kube.create("PodGroup", "group", spec={"minMember": 2})
    daemon.step()
    assert pods_on_nodes(kube) == {"n0": 2}
    daemon.step(4)
    assert pods_on_nodes(kube) == {"n0": 2, "n1": 2} and not logged(tmp_path, "give_up")


@pytest.mark.parametrize(
    ("completions", "labels", "bound"), [(2, {}, 0), (5, {}, 1), (2, {"gpuyard/gang-size": "1"}, 1)]
)
def test_an_indexed_job_is_a_gang_unless_it_is_a_queue_or_says_otherwise(
    kube, start_daemon, completions, labels, bound
):
    kube.add_pod("in-the-way", 8, nodeName="n0")
    spec = indexed_job(2, pod_template(8, labels), completions=completions)
    kube.create("Job", "train", spec=spec)
    until(lambda: len(kube.pods()) == 3)
    (daemon := start_daemon()).step()
    assert len(kube.bound()) == 1 + bound
    kube.remove({"in-the-way"})
    daemon.step()
    assert pods_on_nodes(kube) == {"n0": 1, "n1": 1}


def test_a_jobset_starts_with_its_launcher_once_all_of_its_jobs_exist(kube, start_daemon):
    kube.add_node("plain", size={"nvidia.com/gpu": "0"})
    parts = {"launcher": (1, 1, 0), "workers": (2, 2, 4)}
    add_jobset(kube, parts, [("launcher", 0), ("workers", 0)])
    (daemon := start_daemon()).step()
    assert not kube.bound()
    add_child(kube, parts, "workers", 1)
    daemon.step()
    assert pods_on_nodes(kube) == {"n0": 2, "n1": 2, "plain": 1}


def test_the_parts_of_an_ordered_jobset_start_in_turn(kube, start_daemon):
    parts = {"driver": (1, 1, 0), "workers": (1, 2, 8)}
    add_jobset(kube, parts, [("driver", 0)], startupPolicy={"startupPolicyOrder": "InOrder"})
    (daemon := start_daemon()).step()
    assert len(kube.bound()) == 1
    add_child(kube, parts, "workers", 0)
    daemon.step()
    assert len(kube.bound()) == 3


def test_nobody_is_evicted_for_a_gang_whose_launcher_has_no_room(kube, start_daemon):
    kube.add_gang("spare", 2, **SPARE)
    (daemon := start_daemon()).step()
    kube.add_gang("gang", 3, members=[0, 1], cpu="60")
    kube.add_gang("gang", 3, members=["launcher"], gpus=0, cpu="8")
    daemon.step()
    assert not kube.leaving() and "the pod gang-launcher" in kube.events("gang-0")


@pytest.mark.parametrize(
    ("pods", "gpus", "taken", "expected"),
    [
        (8, 1, 0, {"n0": 8}),
        (8, 2, 0, {"n0": 4, "n1": 4}),
        (3, 4, 0, {"n0": 2, "n1": 1}),
        (8, 1, 4, {"n0": 4, "n1": 4}),  # it is spread out if only that lets it start
    ],
)
def test_a_gangs_small_pods_share_nodes(kube, start_daemon, pods, gpus, taken, expected):
    for node in ("n0", "n1") if taken else ():
        kube.add_pod(f"on-{node}", taken, nodeName=node)
    kube.add_gang("gang", pods, gpus=gpus)
    start_daemon().step()
    assert Counter(node for pod, node in kube.bound().items() if "gang" in pod) == expected


def test_an_uneven_gang_keeps_its_room_and_is_evicted_whole(kube, start_daemon):
    kube.add_gang("gang", 3, gpus=4, **SPARE)
    (daemon := start_daemon()).step()
    kube.add_pod("funded", 8)
    daemon.step()
    assert kube.leaving() == {"gang-0", "gang-1", "gang-2"}


def test_a_lost_pod_of_a_running_gang_is_replaced_in_its_own_room(kube, start_daemon):
    kube.add_gang("gang", 4, gpus=4)
    (daemon := start_daemon()).step()
    kube.remove({"gang-1"})
    kube.add_gang("gang", 4, members=[4], gpus=4)
    daemon.step()
    assert kube.bound()["gang-4"] == "n0"


def test_a_gang_is_not_charged_again_when_its_last_bound_pod_ends(kube, start_daemon):
    kube.add_gang("gang", 2)
    (daemon := start_daemon()).step()
    earlier = {
        "type": "PodScheduled",
        "status": "True",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    kube.call("PATCH", "Pod", "gang-0/status", body={"status": {"conditions": [earlier]}})
    daemon.step()
    kube.remove({"gang-1"})
    (daemon := start_daemon()).step()
    assert daemon.ledger.usage(0)["a"] < 16 * 3600


def test_a_pod_stuck_on_a_dead_node_does_not_hold_up_its_gangs_successors(
    kube, start_daemon, monkeypatch
):
    kube.add_gang("gang", 1, members=["old"], nodeName="n0")
    kube.call("DELETE", "Pod", "gang-old", gracePeriodSeconds=600)
    kube.add_gang("gang", 1, members=["new"])
    (daemon := start_daemon()).step()
    assert "the pods that it replaces have not left" in kube.events("gang-new")
    monkeypatch.setattr(jobs, "OVERDUE_S", -601)
    daemon.step()
    assert kube.bound() == {"gang-old": "n0", "gang-new": "n1"}
