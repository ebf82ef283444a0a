"""The snapshot, key by key. docs/snapshots.md describes it.

Hosts and jobs stay dictionaries, since making thousands of models would take most of a pass.
"""

from typing import Annotated, Any, Literal, Required

from pydantic import BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from gpuyard.scenarios.budgets import Budgets
from gpuyard.scenarios.cluster import MAX_GPUS, Speed
from gpuyard.scenarios.documents import NO_BAR, Model
from gpuyard.scenarios.durations import LONGEST, parse_duration
from gpuyard.scenarios.jobs import MAX_PRIORITY
from gpuyard.scenarios.limits import MAX_LIMITS, Limit
from gpuyard.scenarios.rules import Rules

FORMAT = 1
MAX_HOSTS, MAX_JOBS, MAX_HOST_SETS = 100_000, 1_000_000, 10_000
MAX_TEXT = 1_000_000


def _in_seconds(value: Any) -> Any:
    """A number keeps its fraction, which an estimate of the work left may have."""
    return parse_duration(value) if isinstance(value, str) else value


SPELT = BeforeValidator(_in_seconds)
Name = Annotated[str, Field(min_length=1, pattern=NO_BAR)]
Time = Annotated[int, Field(ge=0, le=2**36)]
Seconds = Annotated[float, Field(ge=0, le=LONGEST), SPELT]
Count = Annotated[int, Field(ge=1, le=MAX_GPUS)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
GpuSeconds = Annotated[float, Field(ge=0, le=1e14)]
# A limit on its length also makes pydantic check that a string is valid Unicode.
Text = Annotated[str, Field(max_length=MAX_TEXT)]
strict = with_config(
    ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, str_max_length=MAX_TEXT
    )
)


@strict
class Taken(TypedDict, total=False):
    gpus: Annotated[int, Field(ge=0)]
    cpus: Amount
    memory_gb: Amount


@strict
class Host(TypedDict, total=False):
    name: Required[str]
    gpu: Required[Name]
    gpus: Required[Count]
    pool: Name
    speed: Speed
    gpu_memory_gb: Amount | None
    cpus: Amount | None
    memory_gb: Amount | None
    taints: list[Name]
    hosts_per_rack: Count
    cross_rack_speed: Annotated[float, Field(ge=0.001, le=1)]
    price: Amount
    state: Literal["up", "draining", "down"]
    taken: Taken


@strict
class Job(TypedDict, total=False):
    id: Required[str]
    submit: Required[Time]
    gpus: Required[Annotated[float, Field(gt=0, le=MAX_GPUS)]]
    team: str
    user: str | None
    min_runtime: Seconds | None
    estimate: Seconds | None
    priority: Annotated[int, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]
    resumable: bool
    kind: Literal["batch", "debug", "interactive", "inference"]
    gpu_types: str | None
    tolerations: str | None
    hosts: Count | None
    gpu_memory_gb: Amount | None
    cpus: Amount | None
    memory_gb: Amount | None
    host_set: str | None
    workload: str | None
    queue: str | None
    qos: str | None
    time_limit: Annotated[int, Field(ge=1, le=LONGEST), SPELT] | None
    queued_since: Time
    has_run: bool
    work_done: Seconds
    held_at: Time | None
    on: list[str]
    start: Time
    evictable: bool


@strict
class Finished(TypedDict, total=False):
    end: Required[Time]
    gpus: Required[Annotated[float, Field(gt=0, le=MAX_GPUS)]]
    duration: Required[Annotated[float, Field(gt=0, le=LONGEST), SPELT]]
    team: str
    user: str | None
    estimate: Seconds | None


class Hold(TypedDict):
    """Other keys are let through, so that the last answer's holds can be passed back."""

    job: Text
    hosts: list[Text]


@strict
class Usage(TypedDict, total=False):
    used: GpuSeconds
    week_owed: GpuSeconds
    week_delivered: GpuSeconds


class Snapshot(Model):
    format: Literal[1]
    now: Time
    since: Time = 0
    week_end: Time | None = None
    may_wait: bool = False
    rules: Rules = Rules()
    budgets: Budgets | None = None
    limits: tuple[Limit, ...] = Field((), max_length=MAX_LIMITS)
    speeds: dict[Text, dict[Text, Speed]] = {}
    usage: dict[Text, Usage] = {}
    hosts: list[Host] = Field(min_length=1, max_length=MAX_HOSTS)
    host_sets: dict[Text, list[Text]] = Field({}, max_length=MAX_HOST_SETS)
    jobs: list[Job] = Field([], max_length=MAX_JOBS)
    holds: list[Hold] = []
    history: list[Finished] = Field([], max_length=MAX_JOBS)
