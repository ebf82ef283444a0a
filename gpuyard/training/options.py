"""Everything that decides what a training run learns. It is saved with the run.

Each learner has a class of its own. The descriptions are the table in docs/training.md.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, ValidationInfo, field_validator, model_validator

from gpuyard.envs.guards import GUARDS, check_guards
from gpuyard.errors import InputError, suggest
from gpuyard.metrics import Objective
from gpuyard.scenarios.documents import Model
from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES

DEFAULT_MINUTES = 5
# PPO's batch on two cores, and its gradient steps. More cores get more of each.
ENVS_IN_ENGINE, ENVS_ON_CPU, ENVS_ON_GPU, MINIBATCH, DECISIONS = 24, 192, 1536, 4096, 98_304


class Options(Model):
    """What every learner has."""

    scenarios: tuple[str, ...] = Field((), description="the scenarios to train and validate on")
    changes: dict[str, Any] = Field({}, description="to the scenarios, as `--set` makes them")
    algo: Literal["ppo", "imitate", "es", "ars", "maskable-ppo"] = Field(
        "ppo", description="the learner; `ars` for the objectives `jct` and `slowdown`"
    )
    network: str = Field("mlp", description="`mlp`, `attention`, `graph` or `module:Class`")
    steps: int | None = Field(None, ge=1, description="stop after this many decisions")
    minutes: float | None = Field(
        None, gt=0, description="stop after training for this long; 5 with no `steps`"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="seeds the weights, the jobs and exploration")
    init: str | None = Field(None, description="a learned policy to start from")
    guards: tuple[str, ...] = Field(GUARDS, description="the rules that take moves off its list")
    predicts: bool = Field(True, description="whether it goes by predicted durations")
    drop_features: tuple[str, ...] = Field((), description="features that the policy may not use")
    variants: int = Field(0, ge=0, le=1000, description="randomised copies of the scenarios to add")
    objective: str | dict[str, NonNegativeFloat] = Field(
        "cost", description="`cost`, `jct`, `slowdown`, or the weights of the losses that count"
    )
    weights: dict[str, NonNegativeFloat] = Field(
        {}, description="other weights for some of the objective's losses"
    )
    validation_seeds: int = Field(10, ge=1, le=20, description="seeds in each validation")

    @field_validator("drop_features")
    @classmethod
    def _known_features(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        _require("feature", names, CANDIDATE_FEATURES | CLUSTER_FEATURES)
        return names

    @field_validator("guards", mode="before")
    @classmethod
    def _known_guards(cls, names: Any) -> Any:
        with _as_value_error():
            return check_guards(names) if isinstance(names, str | list | tuple) else names

    @field_validator("objective", "weights")
    @classmethod
    def _known_losses(cls, given: Any, info: ValidationInfo) -> Any:
        stated: dict[Any, Any] = {"objective": "cost"} | info.data | {info.field_name: given}
        with _as_value_error():
            Objective.of(stated["objective"], stated.get("weights"))
        return given

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if len(self.starts) > 1 and self.algo != "imitate":
            raise ValueError(f"{' and '.join(self.starts)} are each a start; give only one")
        return self

    @property
    def starts(self) -> list[str]:
        """The options that start it from something other than zero weights."""
        return [name for name in ("init", "teacher", "first_guess") if getattr(self, name, None)]

    @property
    def goal(self) -> Objective:
        weights = Objective.of(self.objective, self.weights).weights
        return Objective(weights, getattr(self, "measure", "cost"))

    @property
    def starts_by_imitating(self) -> bool:
        return "teacher" in self.starts and self.algo != "imitate"

    @property
    def starts_small(self) -> bool:
        return getattr(self, "curriculum", False) and not self.starts

    def progress(self, steps: int, seconds: float) -> float:
        """The fraction of the budget that is spent."""
        minutes = self.minutes or (None if self.steps else DEFAULT_MINUTES)
        return max(
            steps / self.steps if self.steps else 0, seconds / 60 / minutes if minutes else 0
        )

    def settled(self, cores: int, on_gpu: bool) -> Self:
        """With a value for each option that was left to suit the machine, or the start."""
        return self

    def _with_defaults(self, **defaults: Any) -> Self:
        given = self.model_dump(include=set(defaults), exclude_unset=True)
        return self.model_copy(update=defaults | given)


@contextlib.contextmanager
def _as_value_error() -> Iterator[None]:
    """Without the option's name, which pydantic adds along with its place."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error).partition(": ")[2]) from None


def _require(kind: str, names: Any, known: Any) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"no {kind} is called {name!r}; {suggest(name, known)}")


def _first_guess() -> Any:
    return Field(False, description="start from hand-set weights and not from 0")


class NetworkOptions(Options):
    """`imitate`'s, and the part that the two PPOs share with it."""

    width: int = Field(32, ge=0, le=1024, description="of the actor's two layers; 0 is linear")
    teacher: str | None = Field(
        None, description="a policy to start by imitating; for `imitate`, by default fair share"
    )
    learning_rate: float = Field(3e-3, gt=0, description="Adam's, at the beginning")

    @model_validator(mode="after")
    def _has_layers(self) -> Self:
        if self.network != "mlp" and not self.width:
            raise ValueError(f"network: a width of 0 is linear, and takes no {self.network}")
        return self


class RolloutOptions(NetworkOptions):
    first_guess: bool = _first_guess()
    envs: int = Field(ENVS_IN_ENGINE, ge=1, le=16_384, description="environments in one update")
    rollout: int = Field(4096, ge=16, le=65536, description="decisions of each; `ppo` aims at it")
    minibatch: int = Field(MINIBATCH, ge=16, description="decisions in one gradient step")
    update_epochs: int = Field(1, ge=1, le=100, description="passes over each batch")
    clip_coef: float = Field(0.2, gt=0, description="how far from 1 a probability's ratio counts")


class MaskableOptions(RolloutOptions):
    def settled(self, cores: int, on_gpu: bool) -> Self:
        """It stores every observation with its padding, so its rollouts are short."""
        sized = self._with_defaults(envs=32, rollout=256, learning_rate=3e-4, update_epochs=2)
        return sized._with_defaults(minibatch=sized.rollout * max(1, sized.envs // 4))


class PPOOptions(RolloutOptions):
    forks: int = Field(6, ge=1, le=64, description="how many of the `envs` play the same arrivals")
    curriculum: bool = Field(True, description="from 0, begin on a small version of each scenario")
    discount_hours: float = Field(24, gt=0, description="scales how far the critic looks")
    credit_hours: float = Field(4, gt=0, description="scales how long a move is credited")
    ent_coef: float = Field(2e-3, ge=0, description="the first weight of the entropy bonus")
    inference: Literal["auto", "engine", "device"] = Field(
        "auto", description="where the rollouts of an `mlp` are scored; `auto` is the engine"
    )

    @model_validator(mode="after")
    def _can_be_compiled(self) -> Self:
        if self.network != "mlp" and self.inference == "engine":
            raise ValueError(f"inference: the engine scores only an mlp, and not {self.network}")
        return self

    @property
    def in_engine(self) -> bool:
        return self.network == "mlp" and self.inference != "device"

    def settled(self, cores: int, on_gpu: bool) -> Self:
        """PyTorch is quick only on many decisions at once, so it gets more and shorter rollouts."""
        if self.in_engine:
            sized = self._with_defaults(envs=max(ENVS_IN_ENGINE, self.forks * cores))
        else:
            envs = ENVS_ON_GPU if on_gpu else ENVS_ON_CPU * min(max(1, cores // 2), 2)
            sized = self._with_defaults(envs=envs, rollout=DECISIONS // ENVS_ON_CPU)
        larger = max(1, round(sized.envs * sized.rollout / DECISIONS))
        sized = sized._with_defaults(minibatch=MINIBATCH * larger)
        return sized._with_defaults(learning_rate=1e-3, ent_coef=0) if self.starts else sized


class SearchOptions(Options):
    """`ars`'s, which `es` shares."""

    first_guess: bool = _first_guess()
    population: int = Field(24, ge=4, le=4096, description="scores in one update")
    sigma: float = Field(1.5, gt=0, description="how far apart they lie; for `es`, at first")
    pace: float = Field(
        1, gt=0, le=1, description="how far it moves towards the better scores; less is steadier"
    )
    wait_penalty: float = Field(1, ge=0, description="scales the price on missing a gate")

    @field_validator("network")
    @classmethod
    def _is_linear(cls, name: str) -> str:
        if name != "mlp":
            raise ValueError(f"`es` and `ars` are linear, and take no {name}")
        return name


class EvolutionOptions(SearchOptions):
    episodes: int = Field(1, ge=1, le=1000, description="episodes that each score plays")
    measure: Literal["cost", "bounded_slowdown", "mean_jct", "wait_mean"] = Field(
        "cost", description="what it lowers; any but the cost has no gates"
    )

    @model_validator(mode="after")
    def _weighs_the_cost(self) -> Self:
        if self.measure != "cost" and (self.weights or self.objective != "cost"):
            raise ValueError(f"measure: {self.measure} takes no `weights` and no `objective`")
        return self


OPTIONS_OF: dict[str, type[Options]] = {
    "ppo": PPOOptions,
    "imitate": NetworkOptions,
    "es": EvolutionOptions,
    "ars": SearchOptions,
    "maskable-ppo": MaskableOptions,
}
# Every option, and the learners that have it.
LEARNERS_WITH = {
    name: [algo for algo, kind in OPTIONS_OF.items() if name in kind.model_fields]
    for kind in OPTIONS_OF.values()
    for name in kind.model_fields
}
