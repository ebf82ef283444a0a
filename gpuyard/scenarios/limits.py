"""Limits on what may run at once, for each user, for each team or in all."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gpuyard.scenarios.classification import Condition
from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.documents import Model

MAX_LIMITS = 1000


class Limit(Model):
    """The most GPUs, or jobs, that the jobs which match `when` may have placed at once.

    With `per`, each user or team is counted apart. Without it, all those jobs count together.
    One that is `fitted` is a guess of `calibrate`'s, and no setting of the real cluster.
    """

    when: Condition = Condition()
    per: Literal["user", "team"] | None = None
    max_gpus: int | None = Field(default=None, ge=1, le=MAX_GPUS)
    max_jobs: int | None = Field(default=None, ge=1, le=10**9)
    fitted: bool = False

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.max_gpus is None and self.max_jobs is None:
            raise ValueError("give `max_gpus`, `max_jobs` or both")
        return self
