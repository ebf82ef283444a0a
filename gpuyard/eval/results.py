"""What `results.json` holds, and the parts of it that `compare` and `sweep` share."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_serializer, model_validator

from gpuyard.eval.verdicts import Verdict, lead, verdict_of
from gpuyard.scenarios.calibration import Calibration
from gpuyard.scenarios.sampling import MIN_SAMPLES

Figures = dict[str, int | float | None]
Interval = tuple[float, float]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def fields(self, **changed: Any) -> dict[str, Any]:
        """For making a record that has these and more."""
        return dict(self) | changed

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @model_serializer(mode="wrap")
    def _without_absent_waits(self, dump: Any) -> dict[str, Any]:
        """Programs ask whether the key `recorded` is there."""
        return {key: value for key, value in dump(self).items() if value or key != "recorded"}


class GateResult(Record):
    value: float
    reference: float
    limit: float
    passed: bool
    miss: float


class Shaken(Record):
    costs: list[float]
    spread: float


class RecordedOrder(Record):
    """A resampled log's jobs as they came: the check on its arrangements."""

    cost: float
    samples: int
    failed_gates: list[str]
    metrics: Figures


class Judgement(Record):
    """One side's runs against a reference's. `differences` has the paired 95% interval of each
    measure less the reference's, and `harm` the jobs that it loses beyond the reference's."""

    cost: float
    cost_interval: Interval
    cost_parts: dict[str, float | None]
    samples: int
    verdict: Verdict
    no_winner: list[str]
    passes_gates: bool
    failed_gates: list[str]
    gates: dict[str, GateResult] = {}
    shaken: Shaken | None = None
    harm: dict[str, float] = {}
    jobs_lost: float = 0
    differences: dict[str, Interval] = {}
    recorded_order: RecordedOrder | None = None

    @property
    def has_interval(self) -> bool:
        return self.samples >= MIN_SAMPLES


class WindowDates(Record):
    seed: int
    start: str
    end: str


class Sampling(Record):
    """`parts` are those of a split log that were played."""

    sample_kind: str
    window_dates: list[WindowDates] | None = None
    parts: list[str] = []


class Sample(Record):
    seed: int
    metrics: Figures


class CostedSample(Sample):
    cost: float


class Inputs(Record):
    """What a reader must know of the scenario."""

    estimates: str
    assumed: list[str] = []
    counted_in: str = "GPU"
    credit: str | None = None


class Means(Record):
    """Over the samples. `wait_by_cause` has the hours queued by funded jobs of each size."""

    metrics: Figures
    wait_by_cause: dict[str, dict[str, float]] | None = None


class TrainingSeeds(Record):
    policies: list[str]
    costs: list[float]
    sd: float
    passes_gates: list[bool]


class Entry(Judgement, Sampling, Inputs, Means):
    """One policy on one scenario, against fair share."""

    scenario: str
    policy: str
    description: str = ""
    generated: bool
    windows: bool = False
    preemption: bool | None = None
    calibration: Calibration | None = None
    data_hash: str | None = None
    policy_sha256: list[str] = []
    versus: dict[str, Interval] = {}
    beats: list[str] | None = None
    training_seeds: TrainingSeeds | None = None
    teams: dict[str, dict[str, float]]
    team_metrics: dict[str, Figures] = {}
    per_seed: list[CostedSample]
    recorded: dict[str, float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_the_first_release(cls, stored: Any) -> Any:
        if not isinstance(stored, dict) or "verdict" in stored:
            return stored
        samples = len(stored["per_seed"]) if stored["generated"] else 1
        doubts = ["few_samples"] * (samples < MIN_SAMPLES)
        change, *interval = (cost - 1 for cost in (stored["cost"], *stored["cost_interval"]))
        verdict = verdict_of(lead(change, interval), not stored["passes_gates"], False, doubts)
        kind = "seeds" if stored["generated"] else "log"
        added = {"verdict": verdict, "no_winner": doubts, "samples": samples, "sample_kind": kind}
        return added | stored


class Question(Record):
    """`measures` are those that were asked for by name."""

    format: int = 1
    versions: dict[str, str]
    seeds: list[int]
    objective: str | dict[str, float] = "cost"
    measures: list[str] = []


class Results(Question):
    """`reference` has fair share's entry on each scenario."""

    results: list[Entry]
    reference: list[Entry]
