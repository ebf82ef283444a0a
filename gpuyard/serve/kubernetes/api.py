"""The few calls that gpuyard makes to a Kubernetes API server, in plain JSON."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

from gpuyard.errors import InputError
from gpuyard.serve.cluster import RefusedError, UnreachableError
from gpuyard.traces.kubernetes.objects import Object

TIMEOUT_S = 30


class GoneError(RefusedError):
    """No such object."""


class Api:
    def __init__(self, kubeconfig: Path | None) -> None:
        settings = client.Configuration()
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ
        try:
            if in_pod and kubeconfig is None:
                config.load_incluster_config(settings)
            else:
                path = str(kubeconfig) if kubeconfig else None
                config.load_kube_config(path, client_configuration=settings, persist_config=False)
        except Exception as error:  # the loader lets through those of YAML, files and plugins
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{kubeconfig or 'kubeconfig'}: cannot be used: {cause}") from None
        settings.retries = 0
        self._core = client.CoreV1Api(client.ApiClient(settings))

    def nodes(self) -> list[Object]:
        return _call(self._core.list_node)["items"]

    def pods(self) -> list[Object]:
        """Of every namespace, since all of them take room. None that has ended does."""
        unfinished = "status.phase!=Succeeded,status.phase!=Failed"
        return _call(self._core.list_pod_for_all_namespaces, field_selector=unfinished)["items"]

    def volume(self, namespace: str, claim: str) -> Object | None:
        """The volume that a claim is bound to, if it is."""
        try:
            found = _call(self._core.read_namespaced_persistent_volume_claim, claim, namespace)
            name = found["spec"].get("volumeName")
            return _call(self._core.read_persistent_volume, name) if name else None
        except GoneError:
            return None

    def bind(self, pod: Object, node: str, rehearse: bool = False) -> None:
        """The UID keeps a change from reaching a later pod of the same name."""
        name, namespace, uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        body = {"metadata": {"name": name, "uid": uid}, "target": {"kind": "Node", "name": node}}
        _call(self._core.create_namespaced_pod_binding, name, namespace, body, **_dry(rehearse))

    def evict(self, pod: Object, rehearse: bool = False) -> None:
        name, namespace, uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        _call(self._core.create_namespaced_pod_eviction, name, namespace, body, **_dry(rehearse))


def _dry(rehearse: bool) -> dict[str, str]:
    return {"dry_run": "All"} if rehearse else {}


def _call(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        answer = method(*arguments, **options, _preload_content=False, _request_timeout=TIMEOUT_S)
        return json.loads(answer.data)
    except client.ApiException as error:
        try:
            said = json.loads(error.body)["message"]
        except (TypeError, ValueError, KeyError):
            said = error.reason
        kind = {404: GoneError}.get(error.status, RefusedError)
        raise (kind if 400 <= (error.status or 0) < 500 else UnreachableError)(
            f"Kubernetes: {said}"
        ) from None
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        cause = type(getattr(error, "reason", error)).__name__
        raise UnreachableError(f"Kubernetes: the API server gives no answer ({cause})") from None
