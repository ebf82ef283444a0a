"""Host events: those that a scenario lists, and faults that are drawn from the seed."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import HOUR, Duration, Span

MAX_FAULTS = 1_000_000


class HostEvent(Model):
    at: Duration
    fail: str | None = None
    drain: str | None = None
    repair_after: Duration

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.fail is None) == (self.drain is None):
            raise ValueError("give one of `fail` and `drain`")
        return self

    @property
    def host(self) -> str:
        return self.fail or self.drain or ""


class Outage(NamedTuple):
    """A `person` comes to a host if it has been out of service, but not empty, `since` then."""

    at: int
    kind: str  # fail, drain, cordon or person
    host: int
    repair_after: int = 0
    since: int = 0


class Failures(Model):
    """Times between faults, and to repair them, are exponential with these means."""

    fault_every: Span
    repair_after: Span = 4 * HOUR
    sudden: float = Field(default=0.5, ge=0, le=1)
    drain: Literal["automatic", "manual"] = "automatic"
    person_after: Span = 12 * HOUR

    def draw(self, hosts: int, end: int, seed: int) -> list[Outage]:
        rng = np.random.default_rng([seed, 6])
        count = rng.poisson(hosts * end / self.fault_every)
        faults = zip(
            rng.integers(max(1, end), size=count).tolist(),
            rng.integers(hosts, size=count).tolist(),
            np.ceil(rng.exponential(self.repair_after, count)).astype(int).tolist(),
            (rng.random(count) < self.sudden).tolist(),
            strict=True,
        )
        gentle, outages = "drain" if self.drain == "automatic" else "cordon", []
        for at, host, repair_after, sudden in faults:
            outages.append(Outage(at, "fail" if sudden else gentle, host, repair_after))
            if not sudden:
                outages.append(Outage(at + self.person_after, "person", host, since=at))
        return outages
