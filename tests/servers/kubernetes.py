"""The local API server. Its nodes are only records, so this module plays their kubelets."""

import contextlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from gpuyard.serve.kubernetes.api import Api, GoneError
from tests.building import ROOT
from tests.servers import script

PROGRAMS = ("kube-apiserver", "kube-controller-manager", "etcd", "kubectl")
NAMESPACES = ("a", "b", "c")
# The kinds that tests make: the API version, the plural, and whether one is in a namespace.
KINDS = {
    "Job": ("batch/v1", "jobs", True),
    "Pod": ("v1", "pods", True),
    "Event": ("v1", "events", True),
    "JobSet": ("jobset.x-k8s.io/v1alpha2", "jobsets", True),
    "PodGroup": ("scheduling.x-k8s.io/v1alpha1", "podgroups", True),
    "VolcanoPodGroup": ("scheduling.volcano.sh/v1beta1", "podgroups", True),
    "ResourceSlice": ("resource.k8s.io/v1", "resourceslices", False),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets", True),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims", True),
    "PersistentVolume": ("v1", "persistentvolumes", False),
    "StorageClass": ("storage.k8s.io/v1", "storageclasses", False),
    "Node": ("v1", "nodes", False),
    "Lease": ("coordination.k8s.io/v1", "leases", True),
    "Namespace": ("v1", "namespaces", False),
    "CustomResourceDefinition": ("apiextensions.k8s.io/v1", "customresourcedefinitions", False),
}
# A pod failure policy under which an eviction does not count against a Job's backoffLimit.
IGNORE_EVICTIONS = {
    "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
}


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)]


@contextlib.contextmanager
def local_kubernetes(controllers=False):
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "kubernetes")
        try:
            script("local-kubernetes", "start", folder)
            if controllers:
                script("local-kubernetes", "controllers", folder)
            yield LocalKubernetes(folder)
        finally:
            script("local-kubernetes", "stop", folder)


def pod_template(gpus, labels=(), terms=(), annotations=(), cpu="1", limits=(), ports=(), **spec):
    limits = ({"nvidia.com/gpu": str(gpus)} if gpus else {}) | dict(limits)
    container = {
        "name": "main",
        "image": "none",
        "resources": {"limits": limits, "requests": {"cpu": cpu}},
        "ports": [{"containerPort": port} for port in ports],
    }
    declared = {f"gpuyard/{key}": str(value) for key, value in dict(terms).items()}
    return {
        "metadata": {"labels": dict(labels), "annotations": declared | dict(annotations)},
        "spec": {"schedulerName": "gpuyard", "containers": [container], "restartPolicy": "Never"}
        | spec,
    }


def indexed_job(pods, template, **spec):
    counts = {"completions": pods, "parallelism": pods}
    return {"completionMode": "Indexed", "template": template} | counts | spec


class LocalKubernetes:
    """Acts as the administrator. `kubeconfig` is for gpuyard, with the rights that we ship."""

    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "gpuyard.conf"
        self.admin, self._made = Api(folder / "admin.conf"), set()
        self.kubectl("apply", "--validate=false", "-f", ROOT / "deploy/rbac.yaml")
        settings = yaml.safe_load((folder / "admin.conf").read_text())
        token = self.kubectl("create", "token", "gpuyard", "--namespace=gpuyard", "--duration=24h")
        settings["users"][0]["user"]["token"] = token.strip()
        self.kubeconfig.write_text(yaml.safe_dump(settings))
        for name in NAMESPACES:
            self.create("Namespace", name)

    def kubectl(self, *arguments, text=None):
        command = ["kubectl", f"--kubeconfig={self.folder}/admin.conf", *map(str, arguments)]
        command.append(f"--cache-dir={self.folder}/cache")
        return subprocess.run(command, input=text, stdout=-1, text=True, check=True).stdout

    def call(self, method, kind, name="", namespace="a", body=None, **query):
        version, plural, is_namespaced = KINDS[kind]
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        path += f"/namespaces/{namespace}" * bool(is_namespaced and namespace) + f"/{plural}/{name}"
        return json.loads(self.admin.open(method, path.rstrip("/"), query, 120, body).data)

    def create(self, kind, name, namespace="a", metadata=(), **fields):
        self._made.add((kind, namespace))
        metadata = {"name": name, **dict(metadata)}
        body = {"apiVersion": KINDS[kind][0], "kind": kind.removeprefix("Volcano")}
        return self.call("POST", kind, "", namespace, body | {"metadata": metadata} | fields)

    def listed(self, kind):
        return {each["metadata"]["name"]: each for each in self.call("GET", kind, "", "")["items"]}

    def define(self, kind):
        """A custom resource with no schema and no controller, so tests make its pods."""
        (group, version), plural = KINDS[kind][0].split("/"), KINDS[kind][1]
        schema = {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        }
        names = {"kind": kind.removeprefix("Volcano"), "plural": plural}
        spec = {"group": group, "scope": "Namespaced", "names": names}
        spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
        self.create("CustomResourceDefinition", f"{plural}.{group}", spec=spec)

    def add_node(self, name, product="NVIDIA-H100-80GB-HBM3", labels=(), size=(), **spec):
        size = {"nvidia.com/gpu": "8", "cpu": "64", "memory": "512Gi", "pods": "110"} | dict(size)
        labels = {"nvidia.com/gpu.product": product, "kubernetes.io/hostname": name, **dict(labels)}
        status = {"capacity": size, "conditions": [{"type": "Ready", "status": "True"}]}
        self.create("Node", name, metadata={"labels": labels}, spec=spec, status=status)

    def add_pod(self, name, gpus, namespace="a", **more):
        self.create("Pod", name, namespace, **pod_template(gpus, **more))

    def add_gang(self, name, size, members=None, gpus=8, labels=(), **more):
        labels = {"gpuyard/gang": name, "gpuyard/gang-size": str(size), **dict(labels)}
        for member in range(size) if members is None else members:
            self.add_pod(f"{name}-{member}", gpus, labels=labels, **more)

    def pods(self):
        return self.listed("Pod")

    def bound(self):
        return {n: p["spec"]["nodeName"] for n, p in self.pods().items() if "nodeName" in p["spec"]}

    def leaving(self):
        return {n for n, pod in self.pods().items() if "deletionTimestamp" in pod["metadata"]}

    def unschedulable(self):
        """The pods for which an autoscaler would add a node."""
        sought = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        return {
            name
            for name, pod in self.pods().items()
            if any(sought.items() <= each.items() for each in pod["status"].get("conditions", ()))
        }

    def events(self, pod):
        """The messages that `kubectl describe pod` would show."""
        events = self.listed("Event").values()
        return " ".join(each["message"] for each in events if each["involvedObject"]["name"] == pod)

    def set_phase(self, name, namespace, phase):
        conditions = [{"type": "Ready", "status": str(phase == "Running")}]
        status = {"status": {"phase": phase, "conditions": conditions}}
        self.call("PATCH", "Pod", f"{name}/status", namespace, status)

    def remove(self, names):
        """As a kubelet does once a pod's containers have stopped."""
        for name, pod in self.pods().items():
            if name in names:
                with contextlib.suppress(GoneError):
                    self.call(
                        "DELETE", "Pod", name, pod["metadata"]["namespace"], gracePeriodSeconds=0
                    )

    def clear(self):
        made = self._made | {(kind, "a") for kind in ("Pod", "Event", "PersistentVolumeClaim")}
        made.add(("Lease", "gpuyard"))
        for kind, namespace in sorted(made, key=lambda pair: [*KINDS].index(pair[0])):
            if kind not in ("Namespace", "CustomResourceDefinition"):
                at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
                self.call("DELETE", kind, "", namespace, at_once)
        self._made.clear()

    def restart(self):
        script("local-kubernetes", "restart", self.folder)
