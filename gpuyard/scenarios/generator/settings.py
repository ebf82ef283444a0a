"""`workload.generate`, key by key. Every default is an input of the model, not a finding."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from gpuyard.scenarios.cluster import MAX_GPUS, Amount
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import HOUR, MINUTE, Duration, Span
from gpuyard.scenarios.jobs import whole_or_slice

Fraction = Annotated[float, Field(ge=0, le=1)]
Load = Annotated[float, Field(ge=0, le=100)]
Spread = Annotated[float, Field(ge=0, le=4)]
Sizes = dict[Annotated[float, Field(gt=0, le=MAX_GPUS), AfterValidator(whole_or_slice)], Amount]


class Generate(Model):
    """A load is work offered / work that the cluster can do, counting each pool's speed."""

    funded_load: Load = 0.8
    unallocated_load: Load = 0.8
    debug_per_gpu_day: Load = 0.35
    sizes: Sizes = {1: 40, 2: 15, 4: 13, 8: 22, 16: 6, 32: 3, 64: 1}
    unallocated_sizes: Sizes = {1: 45, 2: 17, 4: 14, 8: 24}
    duration_median: Span = 90 * MINUTE
    duration_sigma: Spread = 1.3
    repetition: Fraction = 0
    estimated: Fraction = 1.0
    estimate_bias: float = Field(default=0.3, ge=-4, le=4)
    estimate_sigma: Spread = 0.7
    min_runtimes: tuple[Span, ...] = (HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR)
    burstiness: Spread = 0.4
    daily_swing: Fraction = 0.4
    weekend_dip: Fraction = 0.3
    patience: Duration = 3 * HOUR
    high_priority: Fraction = 0.15
    one_gpu_type: Fraction = 0.15
    funded_patience: Duration | None = None
    workloads: dict[str, Amount] = {}
    gpu_memory_gb: dict[Amount, Amount] = {}
    understated_memory: Fraction = 0
    sessions_per_gpu_day: Load = 0
    session_busy: Fraction = 0.15
    cpu_only_sessions: Fraction = 0.4
    squatting: Load = 0
    opted_out: Fraction = 0
    dependent: Fraction = 0
    time_limits: bool = False

    @field_validator("sizes", "unallocated_sizes", "min_runtimes")
    @classmethod
    def _some(cls, choices: Any) -> Any:
        if not choices:
            raise ValueError("give at least one")
        return choices
