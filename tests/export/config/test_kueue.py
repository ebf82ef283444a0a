"""Kueue's objects, against the fields and rules that its API source declares.

The models below restate apis/kueue/v1beta2 and pkg/webhooks of kubernetes-sigs/kueue, for the
fields that are written. Any other field is refused, as the API server would refuse it.
"""

from typing import Annotated, Literal

import pytest
import yaml
from pydantic import BaseModel, Field, model_validator

from gpuyard.traces.kubernetes.objects import quantities
from tests.export.config.exporting import exported, gap_texts

Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
Quantity = Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern=r"^[0-9.]+(k|Ti)?$")]


class Strict(BaseModel, extra="forbid", strict=True):
    pass


class FairSharing(Strict):
    weight: Quantity


class ResourceQuota(Strict):
    name: str
    nominalQuota: Quantity
    borrowingLimit: Quantity | None = None


class FlavorQuotas(Strict):
    name: Name
    resources: list[ResourceQuota] = Field(min_length=1, max_length=64)


class ResourceGroup(Strict):
    coveredResources: list[str] = Field(min_length=1, max_length=64)
    flavors: list[FlavorQuotas] = Field(min_length=1, max_length=64)

    @model_validator(mode="after")
    def every_flavor_lists_the_covered_resources_in_order(self):
        assert all([r.name for r in f.resources] == self.coveredResources for f in self.flavors)
        return self


class Preemption(Strict):
    reclaimWithinCohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    withinClusterQueue: Literal["Never", "LowerPriority"] = "Never"


class ClusterQueue(Strict):
    resourceGroups: list[ResourceGroup] = Field(max_length=16)
    cohortName: Name | None = None
    queueingStrategy: Literal["StrictFIFO", "BestEffortFIFO"] = "BestEffortFIFO"
    namespaceSelector: dict[Literal["matchLabels"], dict[str, str]]
    preemption: Preemption = Preemption()
    fairSharing: FairSharing | None = None
    flavorFungibility: dict[
        Literal["whenCanBorrow"], Literal["MayStopSearch", "TryNextFlavor"]
    ] = {}
    admissionScope: dict[Literal["admissionMode"], Literal["UsageBasedAdmissionFairSharing"]] = {}


class Cohort(Strict):
    resourceGroups: list[ResourceGroup] = []


class LocalQueue(Strict):
    clusterQueue: Name
    fairSharing: FairSharing | None = None


class ResourceFlavor(Strict):
    nodeLabels: dict[str, Name] = Field(min_length=1, max_length=8)
    nodeTaints: list[dict[Literal["key", "value", "effect"], str]] = Field([], max_length=8)
    topologyName: Name


class Topology(Strict):
    levels: list[dict[Literal["nodeLabel"], str]] = Field(min_length=1, max_length=16)


class Metadata(Strict):
    name: Name
    namespace: Name | None = None


SPECS = {m.__name__: m for m in (ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Topology)}


def load(folder):
    """Each kind's checked specs by name; a LocalQueue's name has its namespace."""
    found = {kind: {} for kind in (*SPECS, "WorkloadPriorityClass")}
    for each in yaml.safe_load_all((folder / "kueue.yaml").read_text()):
        kind, meta = each.pop("kind"), Metadata(**each.pop("metadata"))
        assert each.pop("apiVersion") == "kueue.x-k8s.io/v1beta2"
        assert (meta.namespace is None) == (kind != "LocalQueue")
        key = (meta.namespace, meta.name) if meta.namespace else meta.name
        assert key not in found[kind]
        found[kind][key] = (
            SPECS[kind](**each.pop("spec", {})) if kind in SPECS else each.pop("value")
        )
        assert not each
    listed = yaml.safe_load_all((folder / "namespaces.yaml").read_text())
    assert {each["metadata"]["name"] for each in listed} == {at for at, _ in found["LocalQueue"]}
    assert {queue.clusterQueue for queue in found["LocalQueue"].values()} == {
        *found["ClusterQueue"]
    }
    for queue in found["ClusterQueue"].values():
        assert [f.name for f in queue.resourceGroups[0].flavors] == list(found["ResourceFlavor"])
    return found


def quota(queue, flavor=0, resource=0):
    each = queue.resourceGroups[0].flavors[flavor].resources[resource]
    return each.nominalQuota, each.borrowingLimit


def test_shares_become_quotas_that_add_up_to_the_pool(tmp_path):
    limits = [{"when": {"team": ["lab/cv"]}, "max_gpus": 2}, {"per": "user", "max_jobs": 2}]
    done = exported(tmp_path, "kueue", "fair-share", limits=limits)
    found = load(tmp_path)
    # 7.5, 2.5 and 6 GPUs are due. Rounding gives the first half to the team that is listed first.
    assert {name: quota(queue) for name, queue in found["ClusterQueue"].items()} == {
        "ops-tools": (6, None),
        "nlp": (8, 4),
        "cv": (2, 0),
        "unallocated": (0, None),
    }
    assert found["ClusterQueue"]["nlp"].preemption.reclaimWithinCohort == "Any"
    assert found["WorkloadPriorityClass"] == {"normal": 0, "priority-2": 1, "unallocated": -2}
    for words in ("cannot run fair-share", "protects no job", "1 of the limits"):
        assert words in gap_texts(done)
    configuration = yaml.safe_load((tmp_path / "kueue-config.yaml").read_text())
    assert configuration["fairSharing"]["preemptionStrategies"][0] == "LessThanOrEqualToFinalShare"
    assert configuration["resources"] == {"quotaCheckStrategy": "IgnoreUndeclared"}
    assert "0.19.2 or later" in done["steps"][0]


def test_what_a_cap_leaves_of_a_share_is_the_cohorts(tmp_path):
    exported(tmp_path, "kueue", "kueue", limits=[{"per": "team", "max_gpus": 4}])
    assert quota(load(tmp_path)["Cohort"]["gpuyard"]) == (6, None)


def test_each_pool_is_a_flavor_with_its_own_resource(tmp_path):
    pool = {"gpu": "H100", "hosts": 2, "gpus_per_host": 8}
    cluster = [
        pool | {"name": "Y", "taints": ["spot", "a=b:NoExecute"]},
        pool | {"name": "1e3", "mig": "3g.40gb"},
    ]
    done = exported(tmp_path, "kueue", "kueue", cluster=cluster, rules={"preemption": False})
    queue = load(tmp_path)["ClusterQueue"]["ops-tools"]
    covered = queue.resourceGroups[0].coveredResources
    assert covered[:3] == ["nvidia.com/gpu", "nvidia.com/mig-3g.40gb", "cpu"]
    assert [quota(queue, f, r)[0] for f in (0, 1) for r in (0, 1)] == [6, 0, 0, 12]
    assert queue.preemption == Preemption() and "cannot cap lab/nlp" in gap_texts(done)
    text = (tmp_path / "kueue.yaml").read_text()
    assert 'name: "y"' in text and 'name: "1e3"' in text


def test_shared_gpus_get_their_steps_and_a_team_uses_its_own_quota_first(tmp_path):
    pool = {"gpu": "H100", "hosts": 2, "gpus_per_host": 8}
    kinds = {"whole": {}, "cut": {"mig": "3g.40gb"}, "timed": {"time_slices": 2}}
    cluster = [pool | {"name": name} | more for name, more in kinds.items()]
    jobs = [{"id": "a", "team": "lab/nlp", "gpus": 8, "submit": 0, "duration": 60}]
    done = exported(tmp_path, "kueue", "kueue", cluster=cluster, workload={"jobs": jobs})
    found, steps = load(tmp_path), " ".join(done["steps"])
    assert found["ClusterQueue"]["nlp"].flavorFungibility == {"whenCanBorrow": "TryNextFlavor"}
    assert "borrowing in each pool" in gap_texts(done)
    assert "migStrategy: mixed" in steps and "renameByDefault: true" in steps
    # Even with one priority, since a job with no class would have that of its pods.
    assert found["WorkloadPriorityClass"] == {"normal": 0} and "priority-class=normal." in steps


def test_admission_fair_sharing_has_one_queue_and_weights(tmp_path):
    exported(tmp_path, "kueue", "kueue:admission_fair_sharing=true,half_life=2d")
    found = load(tmp_path)
    (queue,) = found["ClusterQueue"].values()
    assert quota(queue) == (16, None) and queue.admissionScope and queue.cohortName is None
    weights = {
        at: q.fairSharing.weight for (at, n), q in found["LocalQueue"].items() if n == "gpus"
    }
    assert quantities(weights) == pytest.approx({"nlp": 46.875, "cv": 15.625, "ops-tools": 37.5})
    sharing = yaml.safe_load((tmp_path / "kueue-config.yaml").read_text())["admissionFairSharing"]
    assert (sharing["usageHalfLifeTime"], sharing["resourceWeights"]["cpu"]) == ("172800s", 0)
