"""What `compare.json` and `sweep.json` hold."""

from typing import Any

from gpuyard.eval.results import (
    Figures,
    Inputs,
    Interval,
    Judgement,
    Means,
    Question,
    Record,
    Sample,
    Sampling,
)


class Guess(Judgement):
    """Under one guess at today's policy: `a` and `b` are the policies of the two sides."""

    a: str
    b: str


class Overall(Judgement):
    """Its verdict takes in every one of the `guesses`."""

    same_demand: bool
    same_supply: bool
    guesses: list[Guess]

    @property
    def cases(self) -> list[Judgement]:
        return [*self.guesses] or [self]

    @property
    def is_faulty(self) -> bool:
        return any(case.verdict in ("harms", "fails_gates") for case in self.cases)


class Played(Means):
    policy: str
    gpus: int
    teams: dict[str, Figures]
    per_seed: list[Sample]


class Side(Played, Inputs):
    scenario: str
    changes: list[str]
    pools: list[str]
    load_scale: float


class Resuming(Judgement):
    a: Figures
    b: Figures


class WhatIf(Question, Sampling):
    resuming_is_a_guess: bool
    warnings: list[str]


class Comparison(WhatIf, Overall):
    a: Side
    b: Side
    resuming: dict[str, Resuming]
    recorded: dict[str, float] | None = None
    # Each side's measures on the jobs as they came, to set beside the recorded waits.
    replayed: dict[str, Figures]


class Point(Overall, Played):
    """`noise` has the interval of each measure that is shown: today's value plus the change."""

    value: Any
    second_value: Any = None
    is_today: bool
    noise: dict[str, Interval | None]


class Level(Record):
    """The advice at one level of demand. `chosen` is None where no point is worth a change, and
    `as_good` are those that cannot be told from the best. The choice is made on other seeds than
    are reported, and `holds` if those bear it out."""

    same_demand: bool
    points: list[int]
    chosen: int | None
    as_good: list[int]
    holds: bool


class Sweep(WhatIf, Inputs):
    """`today_is` names the scenario that stands for today, if it is another than the swept one."""

    scenario: str
    today_is: str | None
    key: str
    second_key: str | None
    judged_on: str
    chosen_on: list[int]
    today: Point
    points: list[Point]
    recommended: list[Level]
