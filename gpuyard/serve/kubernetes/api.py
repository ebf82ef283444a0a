"""The calls that gpuyard makes to a Kubernetes API server, in plain JSON.

The official client supplies the credentials, the connections and the watch. Its model classes are
not used, since building them would take most of the daemon's time.
"""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

from gpuyard.errors import InputError
from gpuyard.serve.cluster import RefusedError, TransientError, UnreachableError
from gpuyard.traces.kubernetes.objects import Object

TIMEOUT_S = 30
PAGE = 500
ATTEMPTS = 3
LONGEST_WAIT_S = 60  # whatever a server asks for
CONNECTIONS = 16  # each watch keeps one


class GoneError(RefusedError):
    """There is no such object."""


class Api:
    def __init__(self, kubeconfig: Path | None) -> None:
        self.settings = client.Configuration()
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ
        try:
            if in_pod and kubeconfig is None:
                config.load_incluster_config(self.settings)
            else:
                path = str(kubeconfig) if kubeconfig else None
                config.load_kube_config(
                    path, client_configuration=self.settings, persist_config=False
                )
        except Exception as error:  # the loader lets through those of YAML, files and plugins
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{kubeconfig or 'kubeconfig'}: cannot be used: {cause}") from None
        self.settings.retries, self.settings.connection_pool_maxsize = False, CONNECTIONS
        self._client = client.ApiClient(self.settings)
        # Called before each change. It returns the seconds that the change may take, or raises.
        self.permit: Callable[[], float] = lambda: TIMEOUT_S
        self._not_before: dict[str, float] = {}  # for the paths whose answer had a Retry-After

    def pages(self, path: str, **query: Any) -> Iterator[Object]:
        """A list in pages, all of which show the same instant."""
        query["limit"] = PAGE
        while True:
            with as_unreachable():
                page = json.loads(self.open("GET", path, query, TIMEOUT_S).data)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def create(self, path: str, body: Object, rehearse: bool = False) -> None:
        """With `rehearse`, the server runs its checks and its admission plugins, and stops."""
        self._change("POST", path, body, {"dryRun": "All"} if rehearse else {})

    def patch(self, path: str, version: str, changes: Object) -> None:
        """The server refuses it if the object has changed since that `version`."""
        metadata = changes.get("metadata", {}) | {"resourceVersion": version}
        self._change("PATCH", path, changes | {"metadata": metadata}, {})

    def open(
        self, method: str, path: str, query: Object, seconds: float, body: Object | None = None
    ) -> urllib3.BaseHTTPResponse:
        """A successful answer, whose body is still to be read."""
        if self._not_before.get(path, 0) > time.monotonic():
            raise TransientError("Kubernetes: the API server is busy, and has asked for a pause")
        # This kind of patch adds to a list of conditions, where a plain one would replace it.
        kind = f"application/{'strategic-merge-patch+' * (method == 'PATCH')}json"
        with as_unreachable():
            request = self._client.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Content-Type": kind, "User-Agent": "gpuyard"},
                body=body,
                auth_settings=["BearerToken"],
            )
            answer = self._client.call_api(*request, _request_timeout=(seconds, seconds)).response
            if answer.status >= HTTPStatus.MULTIPLE_CHOICES:
                self._pause(path, answer.headers.get("Retry-After", ""))
                raise refusal(answer.status, answer.data)
            return answer

    def _pause(self, path: str, seconds: str) -> None:
        """Only that path waits, since one pod's disruption budget can ask for a pause too."""
        if seconds.isdecimal():
            now = time.monotonic()
            others = {other: at for other, at in self._not_before.copy().items() if at > now}
            self._not_before = others | {path: now + min(int(seconds), LONGEST_WAIT_S)}

    def _change(self, method: str, path: str, body: Object, query: Object) -> None:
        """After TransientError or UnreachableError, the change may still have been made."""
        for attempt in range(1, ATTEMPTS + 1):
            # The server is given the limit too, so that it drops a change that we gave up on.
            seconds = self.permit()
            query["timeout"] = f"{seconds:.1f}s"
            try:
                self.open(method, path, query, seconds + 1, body).drain_conn()
                return
            except TransientError:
                if attempt == ATTEMPTS:
                    raise
            except RefusedError as error:
                # A conflict with our own first attempt is no reason to give up.
                raise (TransientError(str(error)) if attempt > 1 else error) from None


def refusal(status: int, body: bytes) -> Exception:
    try:
        said = json.loads(body)["message"]
    except (TypeError, ValueError, KeyError):  # a proxy's answer, perhaps
        said = f"the answer has status {status}"
    if status == HTTPStatus.NOT_FOUND:
        return GoneError(f"Kubernetes: {said}")
    if status == HTTPStatus.FORBIDDEN and " cannot " in said:
        said += "; apply this version's deploy/rbac.yaml"
    failed = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
    return (TransientError if failed else RefusedError)(f"Kubernetes: {said}")


@contextlib.contextmanager
def as_unreachable() -> Iterator[None]:
    try:
        yield
    except (urllib3.exceptions.HTTPError, client.ApiException, OSError, ValueError) as error:
        cause = type(error).__name__
        raise UnreachableError(f"Kubernetes: the API server gives no answer ({cause})") from None
