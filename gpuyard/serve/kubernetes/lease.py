"""Leader election on a Lease, so that of several replicas only one acts."""

import contextlib
import math
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from datetime import datetime
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any

from kubernetes import client
from kubernetes.leaderelection.leaderelection import LeaderElection
from kubernetes.leaderelection.leaderelectionrecord import LeaderElectionRecord
from kubernetes.leaderelection.resourcelock.leaselock import LeaseLock

from gpuyard.errors import InputError
from gpuyard.serve.cluster import FatalError, RefusedError, TransientError, UnreachableError
from gpuyard.serve.kubernetes.api import Api, as_unreachable, refusal
from gpuyard.serve.monitoring import Monitor

DURATION_S = 15  # as kube-scheduler's
# These are parts of the duration. A leader stops acting well before another may start.
RETRY, DEADLINE = 2 / 15, 10 / 15


class Lease:
    """The official client decides who holds it. Its own loop is not used, because that has no
    timeouts and lets the leader go on acting until the loop notices a loss."""

    def __init__(self, api: Api, namespace: str, name: str, seconds: int = DURATION_S) -> None:
        self.api, self.seconds = api, seconds
        self._lock = LeaseLock(name, namespace, f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}")
        self._lock.api_instance = client.CoordinationV1Api(_StrictClient(api.settings))
        self._election = LeaderElection(SimpleNamespace(lock=self._lock, lease_duration=seconds))
        self._renewed_at, self._trouble = -math.inf, ""
        self._done = threading.Event()

    @contextlib.contextmanager
    def held(self, monitor: Monitor) -> Iterator[None]:
        """Waits for the Lease, and hands it on at the end. Meanwhile the API's changes go through
        only while the Lease is certainly ours."""
        self._acquire(monitor)
        renewer = threading.Thread(target=self._renew, name="lease", daemon=True)
        renewer.start()
        self.api.permit = self.seconds_left
        try:
            yield
        finally:
            self._done.set()
            renewer.join()
            self._hand_on()

    def seconds_left(self) -> float:
        """Until another replica could take over. It raises if that is too near to act."""
        if (holder := self._holder()) != self._lock.identity:
            raise FatalError(f"the Lease {self._lock.name} has passed to {holder}")
        age = time.monotonic() - self._renewed_at
        if age > DEADLINE * self.seconds:
            raise UnreachableError(self._trouble or "Kubernetes: the Lease was not renewed in time")
        return self.seconds - age

    def _acquire(self, monitor: Monitor) -> None:
        said = ""
        while True:
            try:
                if self._try():
                    return
            except (RefusedError, UnreachableError) as error:
                # Once the Lease has been seen, the set-up is right, and trouble is ridden out.
                if not self._holder() and not isinstance(error, TransientError):
                    raise InputError(f"the Lease {self._lock.name}: {error}") from None
            if self._holder() != said:
                said = self._holder()
                monitor.say(f"Standing by, since {said} holds the Lease {self._lock.name}.")
            monitor.alive()
            time.sleep(RETRY * self.seconds)

    def _holder(self) -> str:
        record = self._election.observed_record
        return record.holder_identity if record else ""

    def _try(self) -> bool:
        began = time.monotonic()
        if won := self._election.try_acquire_or_renew():
            self._renewed_at, self._trouble = began, ""
        return won

    def _renew(self) -> None:
        while not self._done.wait(RETRY * self.seconds) and self._holder() == self._lock.identity:
            try:
                self._try()
            except (RefusedError, UnreachableError) as error:
                self._trouble = str(error)

    def _hand_on(self) -> None:
        """With no holder named, a standby need not wait for the Lease to run out."""
        self._renewed_at, now = -math.inf, str(datetime.now())
        vacant = LeaderElectionRecord("", str(self.seconds), now, now)
        with contextlib.suppress(RefusedError, UnreachableError):
            found, record = self._lock.get(self._lock.name, self._lock.namespace)
            if found and record.holder_identity == self._lock.identity:
                self._lock.update(self._lock.name, self._lock.namespace, vacant)


class _StrictClient(client.ApiClient):
    """It has a timeout, and raises the errors that the client's lock would only log."""

    def call_api(self, method: str, *arguments: Any, **options: Any) -> Any:
        with as_unreachable():
            answer = super().call_api(method, *arguments, **options | {"_request_timeout": 5})
            answer.read()
        usual = HTTPStatus.NOT_FOUND if method == "GET" else HTTPStatus.CONFLICT
        if answer.status >= HTTPStatus.BAD_REQUEST and answer.status != usual:
            raise refusal(answer.status, answer.data)
        return answer
