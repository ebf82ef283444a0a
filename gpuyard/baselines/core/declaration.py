"""How a file declares a baseline: its name, its settings and its hooks.

A hook is a kernel whose first arguments are the state `s` and the settings `o`. The settings arrive
as a record of numbers: a flag is 0 or 1, a duration is seconds, and a choice is its position.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from gpuyard.scenarios.documents import Model

Hook = Callable[..., Any]
Weight = Annotated[float, Field(ge=0, le=1e10)]
# Which funded jobs an ordered baseline evicts: none, those that its `eviction_order` lists, or all
# that the rules allow.
EVICTS_NONE, EVICTS_LISTED, EVICTS_ALL = range(3)


class Settings(Model):
    """What a user may set after a baseline's name, as in `fifo:placement=spread`."""

    placement: Literal["best-fit", "spread", "fragmentation"] = "best-fit"

    def traits(self) -> dict[str, float]:
        """Values for the hooks and the loop that follow from the settings."""
        return {}


class OrderedSettings(Settings):
    """With `hold`, the first job that cannot start keeps hosts. Without, it is passed over."""

    hold: bool = False
    evicts: ClassVar[int] = EVICTS_NONE
    # Once a backfill needs victims that the baseline spares, pass over the rest of its group,
    # which would need them too. Otherwise every decision walks the whole queue.
    prunes_backfill: ClassVar[bool] = False
    # Two promises that keep a varied queue quick, about jobs with the same team, priority, class
    # and GPUs: that the key never puts a later one first, and that all get the same victims.
    by_age: ClassVar[bool] = False
    victims_by_family: ClassVar[bool] = False

    def traits(self) -> dict[str, float]:
        names = ("evicts", "prunes_backfill", "by_age", "victims_by_family")
        return {name: getattr(self, name) for name in names}


# What `ordered_scheduler` reads, whether or not a baseline sets it. With `strict`, a job that
# cannot start blocks all behind it. `reservations` is how many waiting jobs reserve hosts.
TRAITS = ("hold", "strict", "reservations", *OrderedSettings().traits())


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """`tuned` has the settings that `benchmarks/tuning.py` found, and enters `NAME-tuned`.
    With `predicts`, a job's estimate is predicted from the jobs that have finished."""

    name: str
    description: str
    settings: type[Settings] = Settings
    tuned: str | None = None
    predicts: bool = False


@dataclass(frozen=True, kw_only=True)
class CustomBaseline(Baseline):
    """A baseline that chooses every move itself, as `next_move(s, o) -> Move`.

    The hook calls `refresh(s)` first, unless it needs neither ranks nor what fits where.
    """

    next_move: Hook


@dataclass(frozen=True, kw_only=True)
class OrderedBaseline(Baseline):
    """A baseline that puts the funded jobs in an order, for `ordered_scheduler` to start.

    Attributes:
        sort_key: `(s, o, j) -> (float, float)`. Lower goes first, and ties go to the older job.
        least_key: `(s, o, bundle) -> (float, float)`, at most the key of any of a bundle's jobs.
            Without this or `by_age`, each move asks for the key of every group that fits.
        prepare: `(s, o)`, called before each move, to keep notes in `s.notes`.
        first_in_group: `(s, o, g) -> j`, where a group's first job by the key is not its oldest.
        admits: `(s, o, j) -> bool`. A job that is not admitted waits, and holds nothing.
        pool_key: `(s, o, j, p) -> float`. Among pools where the job can start, lower is preferred.
        prepare_victims: `(s, o, j)`, called before the calls of `eviction_order` for one job.
        eviction_order: `(s, o, j, victim) -> int`. Lower is evicted first, and NONE is spared.
        fill: `(s, o) -> j`, the unallocated job to start. By default it is the oldest that can.
    """

    settings: type[Settings] = OrderedSettings
    sort_key: Hook
    least_key: Hook | None = None
    prepare: Hook | None = None
    first_in_group: Hook | None = None
    admits: Hook | None = None
    pool_key: Hook | None = None
    prepare_victims: Hook | None = None
    eviction_order: Hook | None = None
    fill: Hook | None = None
