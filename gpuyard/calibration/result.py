"""What a calibration found, as `calibration.json` holds it. Times are in seconds."""

from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer

from gpuyard.calibration.capacity import Reading
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.limits import Limit


class Waits(Model):
    wait_mean: float
    wait_p50: float
    wait_p90: float


class Summary(Model):
    """The waits of some jobs, in the log and in a simulation."""

    jobs: int
    recorded: Waits
    simulated: Waits


class Part(Summary):
    """Jobs that the search did not see. `uncalibrated` are their waits as imported."""

    since: int = Field(serialization_alias="from")
    uncalibrated: Waits


class HeldOut(Part):
    simulated_at_constant_size: Waits
    by_size: dict[str, Summary]


def limit_row(limit: Limit) -> dict[str, object]:
    return limit.model_dump(mode="json", exclude_defaults=True)


class Fitted(Model):
    policy: str
    dispatch_delay: int
    cluster_gpus: int
    usual_gpus: int
    size_over_time: Reading | Literal["given"]
    limits: tuple[Annotated[Limit, PlainSerializer(limit_row)], ...]


class PolicyGuess(Model):
    policy: str
    misfit: float
    simulated: Waits


class Step(Model):
    step: str
    misfit: float
    validation_misfit: float
    simulated: Waits


class Result(Model):
    """`kept` names the step that the `validation` jobs chose."""

    format: Literal[1] = 1
    versions: dict[str, str]
    scenario: str
    description: str
    counted_in: str
    assumed: tuple[str, ...]
    trusted: bool
    warning: str
    unexplained: tuple[str, ...]
    fitted: Fitted
    kept: str
    first_part: Summary
    validation: Part
    held_out: HeldOut
    guesses: tuple[PolicyGuess, ...]
    steps: tuple[Step, ...]
    rejected: int

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
