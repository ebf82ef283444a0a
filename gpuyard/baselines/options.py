"""The baselines by name, and their settings, as in `slurm:age_weight=1000,backfill=false`."""

import functools
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gpuyard.errors import InputError
from gpuyard.scenarios.documents import Document, Model
from gpuyard.scenarios.durations import MINUTE, WEEK, Span
from gpuyard.sim.tables.records import PLACEMENTS

Weight = Annotated[float, Field(ge=0, le=1e10)]


class Placing(Model):
    placement: Literal["best-fit", "spread", "fragmentation"] = "best-fit"


class Skipping(Placing):
    """With `hold`, the first job that cannot start keeps hosts. Without, it is passed over."""

    hold: bool = False


class Holding(Placing):
    hold: bool = True


class Slurm(Placing):
    age_weight: Weight = 1000
    fair_share_weight: Weight = 10_000
    size_weight: Weight = 1000
    priority_weight: Weight = 1000
    max_age: Span = WEEK
    half_life: Span = WEEK
    period: Span = 5 * MINUTE
    favour_small: bool = False
    backfill: bool = True
    reservations: int = Field(default=20, ge=0, le=10_000)


class Kai(Skipping):
    quota: float = Field(default=0.5, ge=0, le=1)
    k: Weight = 1


class Tiresias(Skipping):
    first_threshold: Weight = 3250
    second_threshold: Weight = 7200
    discrete: bool = True


class UtilizationAware(Skipping):
    size_weight: Weight = 1
    memory_weight: Weight = 0.5
    runtime_weight: Weight = 1


KINDS: dict[str, tuple[type[Placing], str]] = {
    "fifo": (Placing, "strictly by arrival; the head blocks the queue; no eviction"),
    "fair-share": (Placing, "the reference: our reading of Ai2's scheduler"),
    "fair-share-plus": (Placing, "debug jobs first, then small ones; gangs gain rank as they age"),
    "sjf": (Skipping, "the shortest estimate first, passing over what does not fit"),
    "easy-backfill": (Holding, "by arrival; later jobs start if they do not delay the first"),
    "priority": (Holding, "the highest priority first, evicting lower ones"),
    "static-quota": (Holding, "team monopolies: nobody uses more than their share"),
    "slurm": (Slurm, "Slurm's multifactor priority, Fair Tree and backfill"),
    "kueue": (Skipping, "Kueue's fair sharing: whoever borrows least goes first"),
    "kai": (Kai, "KAI Scheduler's quotas and time-aware fair share"),
    "tiresias": (Tiresias, "the job that has had the least GPU time first"),
    "fastest-gpu": (Holding, "by fair share's ranks, on the GPUs where the job runs fastest"),
    "utilization-aware": (UtilizationAware, "large, short and memory-hungry jobs first"),
}
BASELINES = {name: text for name, (_, text) in KINDS.items()}
FIFO, FAIR_SHARE, FAIR_SHARE_PLUS, SJF, EASY_BACKFILL, PRIORITY, STATIC_QUOTA = range(7)
SLURM, KUEUE, KAI, TIRESIAS, FASTEST_GPU, UTILIZATION_AWARE = range(7, len(KINDS))
FIELDS = dict.fromkeys(name for model, _ in KINDS.values() for name in model.model_fields)
SETTINGS = np.dtype([("kind", np.int64), *((name, np.float64) for name in FIELDS)])


@functools.lru_cache(maxsize=256)
def settings_of(name: str) -> np.ndarray:
    """A baseline's kind and settings, as the one row that its kernels read."""
    kind, _, listed = name.partition(":")
    given: dict[str, Any] = {}
    for option in filter(None, map(str.strip, listed.split(","))):
        key, equals, value = map(str.strip, option.partition("="))
        if not equals or key in given:
            raise InputError(f"{name}: write each option once, as KEY=VALUE, with commas between")
        given[key] = value
    values = Document(name, given).validate(KINDS[kind][0]).model_dump()
    values |= {"kind": list(KINDS).index(kind), "placement": PLACEMENTS.index(values["placement"])}
    values.setdefault("hold", values.get("backfill", False))
    row = np.zeros(1, SETTINGS)
    for key, value in values.items():
        row[key] = value
    return row
