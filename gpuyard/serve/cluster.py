"""What the daemon needs of a real scheduler."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from gpuyard.traces.nodes import Load, Node


class UnreachableError(Exception):
    """The server gave no answer. The pass is dropped, and the next one tries again."""


class RefusedError(Exception):
    """The server refused one change."""


@dataclass
class Job:
    """One of our jobs, waiting or on hosts."""

    id: str
    team: str
    submit: int
    width: int  # hosts
    load: Load  # on each
    # The job table's `min_runtime`, `estimate`, `priority`, `resumable` and `kind`, where known.
    terms: dict[str, Any] = field(default_factory=dict)
    allowed: frozenset[str] | None = None  # the hosts that it may use
    blocked: str = ""  # why it is to be left alone while it waits
    # Whether nothing but room stands between it and the hosts that it was sent to.
    needs_only_room: bool = True
    on: tuple[str, ...] = ()
    start: int = 0
    evictable: bool = True
    leaving: bool = False  # it was stopped, and still has its hosts


@dataclass
class Sight:
    now: int
    nodes: dict[str, Node]
    jobs: dict[str, Job]


class Stay(NamedTuple):
    job: str
    start: int
    end: int
    team: str
    gpus: int
    min_runtime: int | None


class Cluster(Protocol):
    def look(self) -> Sight: ...

    def history(self, since: int) -> Iterable[Stay]:
        """The stays that the scheduler itself remembers."""

    def budgets(self) -> dict[str, Any] | None:
        """The scheduler's own, as a scenario writes them."""

    def keep_waiting(self, sight: Sight, sent: Collection[str]) -> None:
        """See that no waiting job, but those that were `sent`, starts without a decision."""

    def send(self, job: Job, hosts: list[str]) -> None:
        """Have a job start on these hosts as soon as there is room. Called on every pass."""

    def recall(self, job: str) -> None:
        """Undo `send`, as far as the job has not started whole."""

    def evict(self, job: Job, rehearse: bool = False) -> None:
        """With `rehearse`, only ask whether it would be allowed."""

    def release(self) -> list[str]:
        """Undo the journal's changes. Returns the jobs for which that cannot be done yet."""
