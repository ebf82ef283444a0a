"""Copies of the cluster's objects, each listed once and then kept current by a watch."""

import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from kubernetes import watch

from gpuyard.serve.cluster import RefusedError, UnreachableError
from gpuyard.serve.kubernetes.api import TIMEOUT_S, Api, GoneError, as_unreachable
from gpuyard.traces.kubernetes.objects import Object

T = TypeVar("T")
Key = tuple[str, str]  # a namespace, which is empty for a node or a volume, and a name

WATCH_S = 60  # after which a watch is renewed, so that a dead connection is noticed
LONGEST_PAUSE_S = 8
NOT_INSTALLED_S = 30  # between looks for a custom resource that the cluster does not have


class Watched(Generic[T]):
    """All objects of one kind. `read` turns each into what is kept of it."""

    def __init__(self, api: Api, path: str, read: Callable[[Object], T], **query: str) -> None:
        self.api, self.path, self.read, self.query = api, path, read, query
        self.trouble: Exception | None = None  # why the copy may be out of date
        self._items: dict[Key, T] = {}
        self._watch = watch.Watch()
        self._tried, self._closed = threading.Event(), threading.Event()
        self._pause = 0.0
        threading.Thread(target=self._follow, name=path, daemon=True).start()

    def items(self) -> dict[Key, T]:
        """The first call waits for the list."""
        self._tried.wait()
        return self._items.copy()

    def close(self) -> None:
        self._closed.set()
        self._watch.stop()

    def _follow(self) -> None:
        while not self._closed.wait(self._pause):
            self._pause = min(2 * self._pause or 0.5, LONGEST_PAUSE_S)
            try:
                self._watch_from(self._list())
            except GoneError:
                self._items, self.trouble, self._pause = {}, None, NOT_INSTALLED_S
            except (RefusedError, UnreachableError) as error:
                self.trouble = error
            except Exception as error:  # whatever it is, a copy must not go stale unnoticed
                self.trouble = UnreachableError(f"Kubernetes: {self.path}: {error!r}")
            self._tried.set()

    def _list(self) -> str:
        items: dict[Key, T] = {}
        for page in self.api.pages(self.path, **self.query):
            items |= {key_of(each): self.read(_slim(each)) for each in page["items"]}
        self._items = items
        return page["metadata"]["resourceVersion"]

    def _watch_from(self, version: str) -> None:
        """It ends with an error if the server no longer has the changes since `version`."""
        while not self._closed.is_set():
            began = time.monotonic()
            with as_unreachable():
                for event in self._watch.stream(self._open, version, timeout_seconds=WATCH_S):
                    thing = event["raw_object"]
                    version = thing["metadata"]["resourceVersion"]
                    if event["type"] == "DELETED":
                        self._items.pop(key_of(thing), None)
                    elif event["type"] != "BOOKMARK":
                        self._items[key_of(thing)] = self.read(_slim(thing))
            self._closed.wait(began + 1 - time.monotonic())  # in case it ends every watch at once

    def _open(self, version: str, **_: Any) -> Any:
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_S}
        query |= self.query | {"resourceVersion": version}
        answer = self.api.open("GET", self.path, query, WATCH_S + TIMEOUT_S)
        self.trouble, self._pause = None, 0.5
        self._tried.set()
        return answer


def key_of(thing: Object) -> Key:
    return thing["metadata"].get("namespace", ""), thing["metadata"]["name"]


def _slim(thing: Object) -> Object:
    thing["metadata"].pop("managedFields", None)
    return thing
