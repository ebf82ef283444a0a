"""The losses that an objective can weigh. A new one is a declaration at the end of this file.

A loss is a sum over the measured time. The engine adds up its `rate`, and adds what it has
`booked` itself. Both count seconds, or GPU-seconds; everyone else sees hours.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.jit.rows import inline_as, row_writer
from gpuyard.sim.tables.records import DEBUG, LARGE, SMALL
from gpuyard.sim.tables.state import State

FLOOR_OF_CAPACITY, FLOOR_PER_JOB_S, FLOOR_OF_SLOWDOWN = 0.001, 10, 0.001


class Size(NamedTuple):
    """How much there was to schedule in a run."""

    gpu_hours: float
    jobs: np.ndarray  # of each class

    @property
    def capacity_floor(self) -> float:
        return FLOOR_OF_CAPACITY * self.gpu_hours

    def job_floor(self, job_class: int) -> float:
        return FLOOR_PER_JOB_S / HOUR * self.jobs[job_class]


class Loss(NamedTuple):
    """`floor` keeps a loss near zero from deciding a cost. It is 0 where the loss cannot arise."""

    label: str
    floor: Callable[[Size], float]
    rate: Callable[[State], float] = lambda s: 0.0
    booked: Callable[[State], float] = lambda s: 0.0
    weight: float = 0  # in the cost; an objective may give it another
    shows_after_hours: float = 1  # roughly, from a move to its effect on this loss


def _wasted(s: State) -> float:
    world = s.world
    return world.available_time - world.occupied_time + world.startup_time + world.lost_time


DECLARED = {
    "owed": Loss(
        "Owed time not delivered",
        floor=lambda size: size.capacity_floor * size.jobs[[DEBUG, SMALL, LARGE]].any(),
        booked=lambda s: s.world.closed_shortfall + s.world.open_shortfall,
        weight=1,
        shows_after_hours=4,
    ),
    "waste": Loss(
        "GPU time wasted", floor=lambda size: size.capacity_floor, booked=_wasted, weight=1
    ),
    "debug_queue": Loss(
        "Debug jobs' queueing",
        floor=lambda size: size.job_floor(DEBUG),
        rate=lambda s: s.world.queued_jobs[DEBUG],
        weight=1,
    ),
    "small_queue": Loss(
        "Small jobs' queueing",
        floor=lambda size: size.job_floor(SMALL),
        rate=lambda s: s.world.queued_jobs[SMALL],
        weight=1,
    ),
    "large_queue": Loss(
        "Large jobs' queueing",
        floor=lambda size: size.capacity_floor * (size.jobs[LARGE] > 0),
        rate=lambda s: s.world.queued_gpus[LARGE] / s.world.unit,
        weight=1,
        shows_after_hours=8,
    ),
    "jct": Loss(
        "Completion time",
        floor=lambda size: FLOOR_PER_JOB_S / HOUR * size.jobs.sum(),
        rate=lambda s: s.world.present,
        booked=lambda s: s.world.undone_time,
        shows_after_hours=4,
    ),
    "slowdown": Loss(  # a plain number, so it is counted here in hours' worth of seconds
        "Slowdown",
        floor=lambda size: FLOOR_OF_SLOWDOWN * size.jobs.sum(),
        rate=lambda s: HOUR * s.world.present_per_second,
        booked=lambda s: HOUR * s.world.slowdown_correction,
        shows_after_hours=2,
    ),
}
LOSSES = tuple(DECLARED)


def _accruing(name: str, function: Any, at: int) -> Callable[..., float]:
    rate = inline_as(f"rate_of_{name}", function)
    return inline_as(f"accrue_{name}", lambda s, seconds: s.accrued[at] + rate(s) * seconds)


def _reading(name: str, function: Any, at: int) -> Callable[..., float]:
    booked = inline_as(f"booked_{name}", function)
    return inline_as(f"read_{name}", lambda s, unit: (s.accrued[at] + booked(s)) / unit)


_NUMBERED = list(enumerate(DECLARED.items()))
_accrue = row_writer({at: _accruing(name, own.rate, at) for at, (name, own) in _NUMBERED})
_read = row_writer({at: _reading(name, own.booked, at) for at, (name, own) in _NUMBERED})


@kernel
def accrue_losses(s: State, seconds: float) -> None:
    _accrue(s, seconds, s.accrued)


@entry
def read_losses(s: State, out: np.ndarray) -> None:
    """The losses so far, in the order of `LOSSES`, in hours or GPU-hours."""
    _read(s, HOUR, out)
