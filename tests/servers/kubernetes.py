"""The local API server. Its nodes are only records, so this module plays their kubelets."""

import contextlib
import functools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml
from kubernetes import client, config

from tests.building import ROOT
from tests.servers import script

PROGRAMS = ("kube-apiserver", "etcd", "kubectl")
NAMESPACES = ("a", "b", "c")


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)]


@contextlib.contextmanager
def local_kubernetes():
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "kubernetes")
        try:
            script("local-kubernetes", "start", folder)
            yield LocalKubernetes(folder)
        finally:
            script("local-kubernetes", "stop", folder)


class LocalKubernetes:
    """Acts as the administrator. `kubeconfig` is for gpuyard, with the rights that we ship."""

    def __init__(self, folder):
        self.folder, self.kubeconfig = folder, folder / "gpuyard.conf"
        self.kubectl("apply", "--validate=false", "-f", ROOT / "deploy/rbac.yaml")
        settings = yaml.safe_load((folder / "admin.conf").read_text())
        self.core = client.CoreV1Api(config.new_client_from_config_dict(settings))
        token = self.kubectl("create", "token", "gpuyard", "--namespace=gpuyard")
        settings["users"][0]["user"]["token"] = token.strip()
        self.kubeconfig.write_text(yaml.safe_dump(settings))
        for name in NAMESPACES:
            self.core.create_namespace({"metadata": {"name": name}})

    def kubectl(self, *arguments, text=None):
        command = ["kubectl", f"--kubeconfig={self.folder}/admin.conf", *map(str, arguments)]
        command.append(f"--cache-dir={self.folder}/cache")
        return subprocess.run(command, input=text, stdout=-1, text=True, check=True).stdout

    def add_node(self, name, product="NVIDIA-H100-80GB-HBM3", labels=(), **spec):
        size = {"nvidia.com/gpu": "8", "cpu": "64", "memory": "512Gi", "pods": "110"}
        labels = {"nvidia.com/gpu.product": product, **dict(labels)}
        status = {"capacity": size, "conditions": [{"type": "Ready", "status": "True"}]}
        self.core.create_node(
            {"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}
        )

    def add_pod(self, name, gpus, namespace="a", labels=(), terms=(), cpu="1", **spec):
        resources = {"limits": {"nvidia.com/gpu": str(gpus)}, "requests": {"cpu": cpu}}
        container = {"name": "main", "image": "none", "resources": resources}
        metadata = {
            "name": name,
            "labels": dict(labels),
            "annotations": {f"gpuyard/{key}": str(value) for key, value in dict(terms).items()},
        }
        spec = {"schedulerName": "gpuyard", "containers": [container]} | spec
        self.core.create_namespaced_pod(namespace, {"metadata": metadata, "spec": spec})

    def add_gang(self, name, size, members=None, gpus=8, **more):
        labels = {"gpuyard/gang": name, "gpuyard/gang-size": str(size)}
        for member in range(size) if members is None else members:
            self.add_pod(f"{name}-{member}", gpus, labels=labels, **more)

    def pods(self):
        listed = json.loads(self.core.list_pod_for_all_namespaces(_preload_content=False).data)
        return {pod["metadata"]["name"]: pod for pod in listed["items"]}

    def bound(self):
        return {n: p["spec"]["nodeName"] for n, p in self.pods().items() if "nodeName" in p["spec"]}

    def leaving(self):
        return {n for n, pod in self.pods().items() if "deletionTimestamp" in pod["metadata"]}

    def set_phase(self, name, namespace, phase):
        ready = {"type": "Ready", "status": str(phase == "Running")}
        status = {"status": {"phase": phase, "conditions": [ready]}}
        self.core.patch_namespaced_pod_status(name, namespace, status, _preload_content=False).data  # noqa: B018

    def remove(self, names):
        """As a kubelet does once a pod's containers have stopped."""
        delete = functools.partial(self.core.delete_namespaced_pod, _preload_content=False)
        for name, pod in self.pods().items():
            if name in names:
                delete(name, pod["metadata"]["namespace"], grace_period_seconds=0).data  # noqa: B018

    def clear(self):
        self.remove(self.pods())
        self.core.delete_collection_node(_preload_content=False).data  # noqa: B018

    def restart(self):
        script("local-kubernetes", "restart", self.folder)
