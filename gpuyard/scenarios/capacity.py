"""The cluster's size over time: periods in which only a part of it takes jobs."""

import itertools
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from gpuyard.errors import suggest
from gpuyard.scenarios.documents import Model, PlacedError
from gpuyard.scenarios.durations import Duration


class CapacityPeriod(Model):
    """From `at` to `until`, this `fraction` of one pool's GPUs, or of every pool's, is in service.

    It is a fraction so that an outage stays an outage when a what-if adds hosts.
    """

    at: Duration
    until: Duration
    fraction: float = Field(ge=0, le=1)
    pool: str | None = None

    @model_validator(mode="after")
    def _ends_later(self) -> Self:
        if self.until <= self.at:
            raise PlacedError(("until",), "it must be later than `at`")
        return self


def check_capacity(periods: Sequence[CapacityPeriod], pools: Sequence[str]) -> None:
    for index, period in enumerate(periods):
        if period.pool is not None and period.pool not in pools:
            cause = f"no pool is called {period.pool!r}; {suggest(period.pool, pools)}"
            raise PlacedError(("capacity", index, "pool"), cause)
    for pool in pools:
        own = sorted((p.at, p.until, i) for i, p in enumerate(periods) if p.pool in (None, pool))
        for (_, until, earlier), (at, _, index) in itertools.pairwise(own):
            if at < until:
                cause = f"it overlaps capacity[{earlier}]; a pool has one size at a time"
                raise PlacedError(("capacity", index), cause)
