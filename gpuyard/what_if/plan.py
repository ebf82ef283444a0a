"""The runs of a what-if. All are listed before any is played, so that progress has a total."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from gpuyard.errors import suggest
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.samples import shaken_copies
from gpuyard.eval.simulation import policy_for
from gpuyard.eval.workers import open_workers
from gpuyard.metrics import Outcome, outcome_of
from gpuyard.metrics.teams import team_measures
from gpuyard.policies import Policy, PolicyLike, load_policy, policy_names
from gpuyard.policies.loader import is_ours
from gpuyard.scenarios import Scenario
from gpuyard.sim.run import Run
from gpuyard.what_if.money import team_money
from gpuyard.what_if.same_jobs import demand_of


class Side(NamedTuple):
    """A scenario under a policy. `other_guesses` fit the log about as well as that policy does."""

    scenario: Scenario
    policy: Policy
    other_guesses: tuple[Policy, ...] = ()


@dataclass(eq=False)
class Batch:
    """One scenario and policy on every seed. `Plan.play` fills the lists."""

    scenario: Scenario
    policy: Policy
    by_team: bool
    outcomes: list[Outcome] = field(default_factory=list)
    teams: list[pl.DataFrame] = field(default_factory=list)


class Runs(NamedTuple):
    """All that a verdict needs of one side."""

    main: Batch
    shaken: list[Batch]
    other_guesses: list[Batch]
    demand: Hashable


def side_of(scenario: Scenario, policy: PolicyLike | None) -> Side:
    """With no policy given, a calibrated scenario stands for every guess that fits its log."""
    calibration = scenario.spec.calibration
    guesses = calibration.guesses if calibration and policy is None else ()
    for at, guess in enumerate(guesses):
        if not is_ours(guess):  # a scenario may come from anyone, so it never names code
            cause = f"no policy of ours is called {guess!r}; {suggest(guess, policy_names())}"
            raise scenario.document.error(("calibration", "guesses", at), cause)
    own = scenario.spec.policy
    others = [guess for guess in dict.fromkeys(guesses) if guess != own] if own in guesses else []
    return Side(scenario, policy_for(scenario, policy), tuple(map(load_policy, others)))


class Plan:
    def __init__(self, scenarios: Sequence[Scenario], seeds: Sequence[int]) -> None:
        self.seeds = max((each.independent_seeds(seeds) for each in scenarios), key=len)
        self._batches: list[Batch] = []

    def add(self, scenario: Scenario, policy: Policy, *, by_team: bool = False) -> Batch:
        self._batches.append(Batch(scenario, policy, by_team))
        return self._batches[-1]

    def add_side(self, side: Side, *, by_team: bool = False) -> Runs:
        return Runs(
            self.add(side.scenario, side.policy, by_team=by_team),
            [self.add(copy, side.policy) for copy in shaken_copies(side.scenario)],
            [self.add(side.scenario, guess) for guess in side.other_guesses],
            demand_of(side.scenario, self.seeds[0]),
        )

    def play(
        self,
        threads: int | None,
        progress: Callable[[int, int], None] | None,
        check: Callable[[Outcome], None] = lambda outcome: None,
    ) -> None:
        """`check` sees the first outcome, and may raise before the rest are played."""
        runs = [(batch, seed) for batch in self._batches for seed in self._seeds_of(batch)]
        done = itertools.count(1)
        with open_workers(threads, None) as workers:
            for policy, alike in itertools.groupby(runs, lambda run: run[0].policy):
                batches, tasks = zip(*((b, _task(b, seed)) for b, seed in alike), strict=True)
                played = play_tasks(policy, tasks, workers)
                for batch, (outcome, teams) in zip(batches, played, strict=True):
                    if (count := next(done)) == 1:
                        check(outcome)
                    batch.outcomes.append(outcome)
                    batch.teams += teams
                    if progress is not None:
                        progress(count, len(runs))
        for batch in self._batches:
            skipped = self.seeds[len(batch.outcomes) :]
            batch.outcomes += [dataclasses.replace(batch.outcomes[0], seed=s) for s in skipped]

    def _seeds_of(self, batch: Batch) -> list[int]:
        """One is enough where all would give the same run."""
        varies = batch.scenario.is_seeded or not batch.policy.repeatable
        return self.seeds if varies else self.seeds[:1]


def _task(batch: Batch, seed: int) -> Task[tuple[Outcome, list[pl.DataFrame]]]:
    return Task(batch.scenario, seed, functools.partial(_read, batch.by_team))


def _read(by_team: bool, run: Run) -> tuple[Outcome, list[pl.DataFrame]]:
    if not by_team:
        return outcome_of(run), []
    teams = team_measures(run)
    return outcome_of(run), [teams.with_columns(money=team_money(run, teams["team"]))]
