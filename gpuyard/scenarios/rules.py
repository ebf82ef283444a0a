"""The settings of the engine's rules."""

from typing import Literal, Self

from pydantic import model_validator

from gpuyard.scenarios.documents import Model, PlacedError
from gpuyard.scenarios.durations import HOUR, MINUTE, WEEK, Duration, Span


class Rules(Model):
    window: Span = WEEK
    half_life: Span | None = None
    max_min_runtime: Span = 8 * HOUR
    preemption: bool = True
    evictable: Literal["over-share", "any", "priority"] = "over-share"
    tick: Span = 5 * MINUTE
    estimates: Literal["given", "exact"] = "given"
    dispatch_delay: Duration = 0
    eviction_delay: Duration = 0
    startup: Duration = 0
    restore_time: Duration = 0
    checkpoint_every: Duration = 0
    checkpoint_time: Duration = 0
    checkpoint_mode: Literal["blocking", "async"] = "blocking"
    grace_period: Duration = 0
    restorable_state: bool = False

    @model_validator(mode="after")
    def _one_checkpoint_at_a_time(self) -> Self:
        if 0 < self.checkpoint_every < self.checkpoint_time:
            raise PlacedError(("checkpoint_time",), "it is longer than checkpoint_every")
        return self

    @property
    def least_protection(self) -> int:
        """Until the first checkpoint is written."""
        return self.checkpoint_every and self.checkpoint_every + self.checkpoint_time

    @property
    def grace_saves(self) -> bool:
        return 0 < self.grace_period >= self.checkpoint_time
