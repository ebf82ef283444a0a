"""What the daemon needs of a real scheduler."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from gpuyard.traces.declarations import declared
from gpuyard.traces.nodes import Load, Node


class UnreachableError(Exception):
    """The server gave no answer. The pass is dropped, and the next one tries again."""


class TransientError(UnreachableError):
    """One request failed, and may work next time. The pass goes on with the other jobs."""


class FatalError(Exception):
    """The daemon must not go on, as when another replica has taken over."""


class RefusedError(Exception):
    """The server refused a change, and would refuse it again. `job` is the victim to blame."""

    def __init__(self, message: str, job: str | None = None) -> None:
        super().__init__(message)
        self.job = job


@dataclass
class Job:
    """One of our jobs, waiting or on hosts."""

    id: str
    team: str
    submit: int
    width: int  # hosts
    load: Load  # on each
    gpu_fraction: float = 1  # what one of its GPUs is charged, where that is a part of a device
    # The job table's columns, where known: `min_runtime`, `estimate`, `priority`, `resumable` and
    # `kind`, and the labels `user`, `queue` and `qos`.
    terms: dict[str, Any] = field(default_factory=dict)
    allowed: frozenset[str] | None = None  # the hosts that it may use
    blocked: str = ""  # why it is to be left alone while it waits
    handed_over: bool = False  # whether its own scheduler may start it, since we cannot
    notice: str = ""  # something more that its owner should know
    # What its owner is now told about why it waits. With None, the owner is told nothing.
    shown_reason: str | None = ""
    on: tuple[str, ...] = ()
    start: int = 0
    speed: float = 1  # on those hosts
    opted_in: bool = False  # to eviction
    spared: str = ""  # why it may not be evicted
    leaving: bool = False  # it was stopped, and still has its hosts
    leaves_by: int = 0  # when a job that is leaving will be killed, where that is known

    @property
    def charged_gpus(self) -> float:
        return self.width * self.load.gpus * self.gpu_fraction

    def declare(self, values: Mapping[str, str]) -> None:
        """Take in what the job says about itself. Raises ValueError if that cannot be read."""
        terms = declared(values)
        self.terms |= terms
        self.opted_in = terms.get("resumable", "min_runtime" in terms)


@dataclass
class ClusterState:
    now: int
    nodes: dict[str, Node]
    jobs: dict[str, Job]
    may_grow: bool = False  # whether waiting jobs can bring hosts, so that having none is no fault


class Stay(NamedTuple):
    job: str
    start: int
    end: int
    team: str
    gpus: float
    min_runtime: int | None


class Cluster(Protocol):
    """A pass calls `read`. One that acts then calls the others, in the order given here."""

    warning_s: int  # from `warn` to `evict`; with 0, the eviction is its own warning

    def read(self, starting: Mapping[str, list[str]]) -> ClusterState:
        """`starting` has the hosts of each job whose start is under way."""

    def history(self, since: int) -> Iterable[Stay]:
        """The stays that the scheduler itself remembers."""

    def budgets(self) -> dict[str, Any] | None:
        """The scheduler's own, as a scenario writes them."""

    def cancel_start(self, job: str) -> None:
        """Undo `start`, as far as the job has not started whole."""

    def keep_waiting(self, state: ClusterState, exempt: Collection[str]) -> None:
        """See that no waiting job starts without a decision, but those handed over.

        The `exempt` ones have a start under way.
        """

    def start(self, job: Job, hosts: list[str], victims: Sequence[Job]) -> bool:
        """Have a job start on these hosts as soon as there is room. Called on every pass.

        `victims` are those still on their hosts, leaving or not. Returns whether they may go:
        all of them can, and the job will then start. False means that this is not known yet, or
        that the job has started without them. RefusedError means that it will not start.
        """

    def warn(self, victim: Job, evict_at: int, reason: str) -> None:
        """Tell a running job that it is to be evicted, so that it can save its work."""

    def evict(self, victim: Job, reason: str) -> None:
        """If this fails with TransientError, it is called again on the next pass."""

    def show_reason(self, job: Job, reason: str) -> None:
        """Tell a waiting job's owner why it waits. The next `read` has it as `shown_reason`."""

    def release(self) -> list[str]:
        """Undo the journal's changes. Returns the jobs for which that cannot be done yet."""

    def close(self) -> None: ...
