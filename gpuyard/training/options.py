"""Everything that decides what a training run learns. It is saved with the run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, field_validator

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.documents import Document, Model, read_document
from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES
from gpuyard.sim.tables.records import LOSSES

FORMAT = 1
DEFAULT_MINUTES = 5
BUDGET = {"steps", "minutes"}


class Options(Model):
    """The descriptions are the table in docs/training.md."""

    scenarios: tuple[str, ...] = Field((), description="the scenarios to train and validate on")
    changes: dict[str, Any] = Field({}, description="to the scenarios, as `--set` makes them")
    algo: Literal["ppo", "imitate", "es", "ars", "maskable-ppo"] = Field(
        "ppo", description="the learner"
    )
    network: str = Field("mlp", description="`mlp`, `attention`, `graph` or `module:Class`")
    steps: int | None = Field(None, ge=1, description="stop after this many decisions")
    minutes: float | None = Field(None, gt=0, description="stop after this long; 5 with no `steps`")
    seed: int = Field(0, ge=0, lt=2**32, description="seeds the weights, the jobs and exploration")
    init: str | None = Field(None, description="a learned policy to start from")
    teacher: str | None = Field(
        None, description="a policy to start by imitating; for `imitate`, by default fair share"
    )
    first_guess: bool = Field(
        False, description="with neither, start from hand-set weights and not from 0"
    )
    curriculum: bool = Field(
        True, description="PPO from 0 begins on a small version of each scenario"
    )
    drop_features: tuple[str, ...] = Field((), description="features that the policy may not use")
    variants: int = Field(0, ge=0, le=1000, description="randomised copies of the scenarios to add")
    weights: dict[str, NonNegativeFloat] = Field(
        {}, description="the weight of each loss; 1 where not given"
    )
    measure: Literal["cost", "bounded_slowdown", "mean_jct", "wait_mean"] = Field(
        "cost", description="what `es` lowers; any but the cost has no gates"
    )
    validation_seeds: int = Field(10, ge=1, le=20, description="seeds in each validation")
    width: int = Field(32, ge=0, le=1024, description="of the actor's two layers; 0 is linear")
    envs: int = Field(32, ge=1, le=4096, description="environments that run side by side")
    forks: int = Field(
        8, ge=1, le=64, description="how many of PPO's `envs` play the same arrivals"
    )
    rollout: int = Field(2048, ge=16, le=65536, description="decisions of each, for one update")
    minibatch: int = Field(4096, ge=16, description="decisions in one gradient step")
    learning_rate: float = Field(3e-3, gt=0, description="Adam's, which decays to a tenth")
    discount_hours: float = Field(24, gt=0, description="scales how far PPO's critic looks")
    credit_hours: float = Field(4, gt=0, description="scales how long PPO credits a move")
    ent_coef: float = Field(3e-3, ge=0, description="the first weight of PPO's entropy bonus")
    wait_penalty: float = Field(
        1, ge=0, description="scales how fast multipliers move, and a search's price on a gate"
    )
    anchor: float = Field(0, ge=0, description="accepted from older runs, and has no effect")
    inference: Literal["auto", "engine", "device"] = Field(
        "auto", description="where PPO's rollouts of an `mlp` are scored; `auto` is the engine"
    )
    mixed_precision: bool = Field(False, description="bfloat16 in PPO's actor updates")
    population: int = Field(24, ge=4, le=4096, description="scores in one update of `es` or `ars`")
    episodes: int = Field(1, ge=1, le=1000, description="episodes that `es` plays with each score")
    sigma: float = Field(
        1.5, gt=0, description="how far apart the scores of `ars` lie, and those of `es` at first"
    )
    pace: float = Field(
        1,
        gt=0,
        le=1,
        description="how far `es` or `ars` moves towards the better scores; less is steadier",
    )

    @field_validator("drop_features")
    @classmethod
    def _known_features(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        known = CANDIDATE_FEATURES | CLUSTER_FEATURES
        for name in names:
            if name not in known:
                raise ValueError(f"no feature is called {name!r}; {suggest(name, known)}")
        return names

    @field_validator("weights")
    @classmethod
    def _known_losses(cls, weights: dict[str, float]) -> dict[str, float]:
        for name in weights:
            if name not in LOSSES:
                raise ValueError(f"no loss is called {name!r}; {suggest(name, LOSSES)}")
        return weights

    @property
    def starts_by_imitating(self) -> bool:
        return self.algo in ("ppo", "maskable-ppo") and bool(self.teacher) and not self.init

    @property
    def starts_small(self) -> bool:
        return (
            self.algo == "ppo"
            and self.curriculum
            and not (self.init or self.teacher or self.first_guess)
        )

    def progress(self, steps: int, seconds: float) -> float:
        """The fraction of the budget that is spent."""
        minutes = self.minutes or (None if self.steps else DEFAULT_MINUTES)
        return max(
            steps / self.steps if self.steps else 0, seconds / 60 / minutes if minutes else 0
        )


def gather_options(given: dict[str, Any], config: Path | None, saved: Options | None) -> Options:
    """`given` over the file `config` over the `saved` options of a run that resumes."""
    values: dict[str, Any] = {}
    if config is not None:
        document = read_document(config)
        if isinstance(document.data, dict) and document.data.pop("format", FORMAT) != FORMAT:
            raise document.error(("format",), f"this version of gpuyard reads format {FORMAT} only")
        values = document.validate(Options).model_dump(exclude_unset=True)
    if given.keys() & BUDGET:
        values |= dict.fromkeys(BUDGET)
    options = Document("options", values | given).validate(Options)
    if saved is None:
        return options
    for name in sorted(options.model_fields_set - BUDGET):
        if (asked := getattr(options, name)) != (was := getattr(saved, name)):
            raise InputError(f"{name}: the run to resume has {was!r}, not {asked!r}")
    budget = options if options.steps or options.minutes else saved
    return saved.model_copy(update={name: getattr(budget, name) for name in BUDGET})
