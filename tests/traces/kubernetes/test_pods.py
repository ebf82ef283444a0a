"""Which pods are one job, and the ways that Kubernetes offers GPUs."""

import json

import pytest

from tests.traces.importing import essence, pools, read, warned, with_files
from tests.traces.samples import pod

GPU = "nvidia.com/gpu"
GANG = {"labels": {"training.kubeflow.org/job-name": "g"}}


def owned(uid="1", **metadata):
    return {
        "ownerReferences": [{"kind": "Job", "name": "j", "uid": uid, "controller": True}]
    } | metadata


def ran(name, start, end, failed=False, created=None, **metadata):
    """Of 2 GPUs, from one minute after ten to another."""
    times = [time if time is None else f"10:{time:02}" for time in (created or start, start, end)]
    made = pod(name, "2", *times, node=name, **metadata)
    made["status"] |= {"phase": "Failed"} if failed else {}
    return made


def index(number):
    return owned(annotations={"batch.kubernetes.io/job-completion-index": str(number)})


def listed(*items):
    return json.dumps({"items": items})


PODS = {
    "a Job's pod is tried again": (
        [ran("a", 0, 10, True, **owned()), ran("b", 11, 31, **owned())],
        [(0, 1800, 2)],
    ),
    "a Job's tasks follow each other": (
        [ran("a", 0, 10, **owned()), ran("b", 10, 30, **owned())],
        [(0, 600, 2), (600, 1200, 2)],
    ),
    "a Job's pods start and end together": (
        [ran("a", 0, 10, **index(0)), ran("b", 0, 10, **index(1))],
        [(0, 600, 4)],
    ),
    "each index is tried again by itself": (
        [
            ran("a", 0, 5, True, **index(0)),
            ran("b", 0, 30, **index(1)),
            ran("c", 6, 16, **index(0)),
        ],
        [(0, 900, 2), (0, 1800, 2)],
    ),
    "another Job has the same name": (
        [ran("a", 0, 10, True, **owned()), ran("b", 11, 31, **owned("2"))],
        [(0, 600, 2), (660, 1200, 2)],
    ),
    "a pod's name is used again": (
        [ran("a", 0, 10), ran("a", 20, 25)],
        [(0, 600, 2), (1200, 300, 2)],
    ),
    "a gang's name is used again": (
        [
            ran(name, start, start + 5, **GANG)
            for name, start in zip("abcd", (0, 0, 20, 20), strict=True)
        ],
        [(0, 300, 4), (1200, 300, 4)],
    ),
    "a member of a gang is replaced": (
        [ran("a", 0, 30, **GANG), ran("b", 0, 10, True, **GANG), ran("c", 10, 30, **GANG)],
        [(0, 1800, 4)],
    ),
    "a gang starts again whole": (
        [ran(name, 0, 10, True, **owned(**GANG)) for name in "ab"]
        + [ran(name, 12, 32, **owned(**GANG)) for name in "cd"],
        [(0, 1800, 4)],
    ),
    "a gang is running while any of its pods is": (
        [ran("a", 0, 10, **GANG), ran("b", 0, None, **GANG), ran("c", 5, 20)],
        [(0, 900, 2)],
    ),
}


@pytest.mark.parametrize("name", PODS)
def test_pods_become_the_jobs_that_ran(tmp_path, name):
    items, expected = PODS[name]
    done, jobs = read(tmp_path, listed(*items))
    assert (essence(jobs), done.rows) == (expected, len(items))


def test_of_two_joined_lists_the_finished_record_is_kept(tmp_path):
    done, jobs = read(tmp_path, listed(ran("a", 0, 10)) + "\n" + listed(ran("a", 0, None)))
    assert (essence(jobs), done.dropped) == ([(0, 600, 2)], {"listed twice": 1})


def test_the_wait_in_kueues_queue_comes_from_the_job(tmp_path):
    admitted = ran("a", 30, 40, **owned(labels={"kueue.x-k8s.io/podset": "main"}))
    job = {"kind": "Job", "metadata": {"uid": "1", "creationTimestamp": "2025-09-13T10:00:00Z"}}
    assert read(tmp_path, listed(admitted, job))[1]["recorded_wait"].to_list() == [1800]
    assert warned(read(tmp_path, listed(admitted))[0], "wait in its queue is missing")


def asking(limits, host="n", spec=(), **annotations):
    made = ran(host, 0, 10, annotations={k.replace("_", "-"): v for k, v in annotations.items()})
    made["spec"] |= {"containers": [{"resources": {"limits": limits}}]} | dict(spec)
    return made


def node(offers, name="n", **labels):
    labels = {f"{GPU}.{key}": value for key, value in labels.items()}
    return {"metadata": {"name": name, "labels": labels}, "status": {"allocatable": offers}}


def gke(offers, **labels):
    made = node(offers)
    made["metadata"]["labels"] = {
        f"cloud.google.com/gke-{key.replace('_', '-')}": value for key, value in labels.items()
    }
    return made


MIG = "nvidia.com/mig-3g.20gb"
WAYS = {
    "MIG's single strategy": (
        asking({GPU: 1}),
        [node({GPU: 14}, product="A100-SXM4-40GB-MIG-1g.5gb", count="14")],
        1 / 7,
        [(1, 2, "1g.5gb")],
    ),
    "MIG's mixed strategy": (
        asking({MIG: 1}),
        [node({GPU: 2, MIG: 4}, product="A100-SXM4-40GB", count="4")],
        3 / 7,
        [(1, 2, None), (1, 2, "3g.20gb")],
    ),
    "a whole GPU beside MIG": (
        asking({GPU: 1}),
        [node({GPU: 2, MIG: 4}, product="A100-SXM4-40GB", count="4")],
        1,
        [(1, 2, None), (1, 2, "3g.20gb")],
    ),
    "GKE's time sharing": (
        asking({GPU: 1}),
        [gke({GPU: 6}, accelerator="nvidia-l4", max_shared_clients_per_gpu="3")],
        1 / 3,
        [(1, 2, 3)],
    ),
    "GKE's MIG": (
        asking({GPU: 1}),
        [gke({GPU: 7}, accelerator="nvidia-tesla-a100", gpu_partition_size="1g.5gb")],
        1 / 7,
        [(1, 1, "1g.5gb")],
    ),
    "AMD": (asking({"amd.com/gpu": 2}), [node({"amd.com/gpu": 8})], 2, [(1, 8, None)]),
    "a renamed resource": (
        asking({"nvidia.com/a100": 2}),
        [node({"nvidia.com/a100": 4, "nvidia.com/hostdev": 8})],
        2,
        [(1, 4, None)],
    ),
    "KAI's fraction": (asking({}, gpu_fraction="0.5"), [node({GPU: 4})], 0.5, [(1, 4, 2)]),
    "KAI's memory": (
        asking({}, gpu_memory="4096"),
        [node({GPU: 4}, product="Tesla-T4")],
        0.25,
        [(1, 4, 4)],
    ),
    "HAMi": (
        asking({GPU: 1, "nvidia.com/gpucores": 20}),
        [node({GPU: 20}, count="2")],
        0.2,
        [(1, 2, 5)],
    ),
}


@pytest.mark.parametrize("name", WAYS)
def test_a_way_to_offer_gpus(tmp_path, name):
    item, nodes, gpus, expected = WAYS[name]
    done, jobs = read(tmp_path, listed(item), **with_files(tmp_path, nodes=listed(*nodes)))
    assert jobs["gpus"].to_list() == [pytest.approx(gpus)]
    assert [pool[1:] for pool in pools(done)] == expected


def test_a_claim_counts_if_it_is_listed_and_is_warned_of_if_not(tmp_path):
    claiming = asking({}, spec={"resourceClaims": [{"resourceClaimTemplateName": "t"}]})
    request = {"exactly": {"deviceClassName": "gpu.nvidia.com", "count": 4}}
    template = {
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": "t"},
        "spec": {"spec": {"devices": {"requests": [request]}}},
    }
    assert essence(read(tmp_path, listed(claiming, template))[1]) == [(0, 600, 4)]
    done, _ = read(tmp_path, listed(claiming, asking({"x.io/gpu-mem": 2}, "m"), ran("a", 0, 1)))
    assert warned(done, "a resource claim") and warned(done, "x.io/gpu-mem")


def claim(name, kind="ResourceClaim", **terms):
    request = {"name": "r", "exactly": {"deviceClassName": "gpu.nvidia.com"} | terms}
    spec = {"devices": {"requests": [request]}}
    inner = {"spec": spec} if kind.endswith("Template") else spec
    return {"kind": kind, "metadata": {"name": name}, "spec": inner}


def claiming(name, start, end, own="0", **entry):
    made = pod(name, own, f"10:{start:02}", f"10:{start:02}", f"10:{end:02}", node=name)
    made["spec"]["resourceClaims"] = [{"name": "card"} | (entry or {"resourceClaimName": "c"})]
    return made


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        ([claiming(name, 0, 40) for name in "abcd"], [(0, 2400, 1)]),
        ([claiming("a", 0, 20), claiming("b", 10, 30)], [(0, 1800, 1)]),
        ([claiming("a", 0, 10), claiming("b", 10, 30)], [(0, 600, 1), (600, 1200, 1)]),
        ([claiming("a", 0, 10, own="2"), claiming("b", 0, 30)], [(0, 600, 2), (0, 1800, 1)]),
        ([claiming(n, 0, 10, resourceClaimTemplateName="c") for n in "ab"], [(0, 600, 2)] * 2),
    ],
    ids=["together", "overlapping", "in turn", "beside other GPUs", "from a template"],
)
def test_a_claim_that_pods_share_is_charged_once(tmp_path, pods, expected):
    claims = claim("c"), claim("c", "ResourceClaimTemplate", count=2)
    done, jobs = read(tmp_path, listed(*pods, *claims))
    assert (essence(jobs), done.rows, done.kept) == (expected, len(pods), len(pods))


def test_a_claim_of_all_gpus_has_those_it_got_and_a_monitors_has_none(tmp_path):
    results = [{"request": "r"}] * 3
    every = claim("c", allocationMode="All")
    every["status"] = {"allocation": {"devices": {"results": results}}}
    watching = claiming("b", 0, 10, resourceClaimName="w"), claim("w", adminAccess=True)
    done, jobs = read(tmp_path, listed(claiming("a", 0, 10), every, *watching))
    assert (essence(jobs), done.dropped) == ([(0, 600, 3)], {"no GPUs": 1})


def test_the_events_of_a_watch_and_a_start_at_the_clocks_zero(tmp_path):
    done = ran("a", 0, 10)
    done["status"]["conditions"][0]["lastTransitionTime"] = "1970-01-01T00:00:00Z"
    events = [{"type": "MODIFIED", "object": each} for each in (pod("a", "2", "10:00"), done)]
    assert essence(read(tmp_path, "\n".join(map(json.dumps, events)))[1]) == [(0, 600, 2)]


def test_node_affinity_names_the_models_that_will_do(tmp_path):
    test = {"key": f"{GPU}.product", "operator": "In", "values": ["A100", "H100"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [test]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    nodes = listed(*(node({GPU: 4}, model, product=model) for model in ("A100", "H100", "T4")))
    log = listed(asking({GPU: 1}, spec={"affinity": affinity}))
    _, jobs = read(tmp_path, log, **with_files(tmp_path, nodes=nodes))
    assert jobs["gpu_types"].to_list() == ["A100|H100"]
