"""Claims that wait for their first consumer. The real controller binds them."""

import pytest

from tests.servers import until

pytestmark = pytest.mark.xdist_group("kubernetes")
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def add_class(kube, provisioner, **more):
    mode = "WaitForFirstConsumer"
    kube.create("StorageClass", "late", provisioner=provisioner, volumeBindingMode=mode, **more)


def add_claim(kube, name, mode="ReadWriteOnce"):
    """Returns a pod's `volumes`."""
    spec = {"storageClassName": "late", "accessModes": [mode]}
    kube.create(
        "PersistentVolumeClaim", name, spec=spec | {"resources": {"requests": {"storage": "5Gi"}}}
    )
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def add_volume(kube, name, node, size="5Gi", mode="ReadWriteOnce", **spec):
    term = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    spec |= {"storageClassName": "late", "accessModes": [mode], "local": {"path": "/mnt"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [term]}]}}
    kube.create("PersistentVolume", name, spec=spec | {"capacity": {"storage": size}})
    until(lambda: kube.listed("PersistentVolume")[name]["status"]["phase"] != "Pending")


def test_a_volume_is_made_where_the_class_allows_before_anyone_is_evicted(kube, start_daemon):
    topology = {"matchLabelExpressions": [{"key": "kubernetes.io/hostname", "values": ["n1"]}]}
    add_class(kube, "example.com/disks", allowedTopologies=[topology])
    kube.add_pod("spare", 8, nodeName="n1", terms={"min-runtime": 0})
    kube.add_pod("pod", 1, volumes=add_claim(kube, "made"))
    daemon = start_daemon()

    def selected():
        return kube.listed("PersistentVolumeClaim")["made"]["metadata"].get("annotations", {})

    until(lambda: selected().get(SELECTED_NODE) == "n1", daemon.step)
    daemon.step()
    assert not kube.leaving()
    uid = kube.listed("PersistentVolumeClaim")["made"]["metadata"]["uid"]
    add_volume(kube, "new", "n1", claimRef={"namespace": "a", "name": "made", "uid": uid})
    until(kube.leaving, daemon.step)
    kube.remove({"spare"})
    daemon.step()
    assert kube.bound() == {"pod": "n1"}


def test_each_pod_of_a_gang_gets_a_local_volume_and_comes_back_to_it(kube, start_daemon):
    kube.add_node("n2")
    add_class(kube, "kubernetes.io/no-provisioner")
    for name, node, size in (("tiny", "n0", "1Gi"), ("one", "n1", "5Gi"), ("two", "n2", "6Gi")):
        add_volume(kube, name, node, size)
    add_volume(kube, "large", "n2", "50Gi")
    volumes, daemon = [add_claim(kube, f"scratch-{n}") for n in range(2)], start_daemon()
    for order, nodes in ((volumes, ("n1", "n2")), (volumes[::-1], ("n2", "n1"))):
        kube.remove(kube.pods())
        for member, own in enumerate(order):
            kube.add_gang("gang", 2, members=[member], volumes=own)
        assert until(kube.bound, daemon.step) == dict(zip(("gang-0", "gang-1"), nodes, strict=True))
        daemon.step()
    claims = kube.listed("PersistentVolumeClaim")
    assert [claims[f"scratch-{n}"]["spec"]["volumeName"] for n in range(2)] == ["one", "two"]


def test_a_claim_with_no_volume_or_for_one_pod_only_says_so(kube, start_daemon):
    add_class(kube, "kubernetes.io/no-provisioner")
    add_volume(kube, "only", "n0", mode="ReadWriteOncePod")
    volumes = add_claim(kube, "exclusive", "ReadWriteOncePod")
    kube.add_pod("first", 1, volumes=volumes)
    kube.add_pod("unsuited", 1, volumes=add_claim(kube, "shared", "ReadWriteMany"))
    until(kube.bound, (daemon := start_daemon()).step)
    kube.add_pod("second", 1, volumes=volumes)
    daemon.step()
    assert kube.bound() == {"first": "n0"} and "another has it" in kube.events("second")
    assert "no volume suits its claim shared" in kube.events("unsuited")
