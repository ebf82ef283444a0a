"""The search for the guess that best reproduces the waits of the log's first part.

Each trial is a whole simulation, so it changes one thing at a time, and tries only the values that
the recorded schedule hints at. A change stays only if it clearly helps.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from gpuyard.calibration.capacity import READINGS, usual_sizes
from gpuyard.calibration.limits import (
    nearby_limits,
    personal_limits,
    shared_limits,
    sparing_larger_jobs,
)
from gpuyard.calibration.misfit import NEGLIGIBLE, is_reproduced, misfit, misfit_by_user, summary
from gpuyard.calibration.policies import ASSUMED_POLICY, nearby_weights, usual_policies
from gpuyard.calibration.replay import Guess, Replay
from gpuyard.calibration.result import Summary
from gpuyard.eval.workers import Workers
from gpuyard.scenarios.limits import MAX_LIMITS, Limit

LEAST_GAIN, LEAST_GAIN_FOR_A_USER = 0.01, 0.1
HOPELESS = 0.75  # a policy that starts this far behind the best is not tried again
MOST_GUESSES = 4


class Trial(NamedTuple):
    guess: Guess
    misfit: float
    misfit_by_user: dict[str, float]
    waits: Summary


class Search:
    """`jobs` are the whole log's. Only what they ask for is read, and none of their waits."""

    def __init__(
        self,
        replay: Replay,
        jobs: pl.DataFrame,
        workers: Workers,
        progress: Callable[[float, str], None],
    ) -> None:
        self._replay, self._jobs, self._workers, self._progress = replay, jobs, workers, progress
        self._spec, self._schedule = replay.scenario.spec, replay.schedule
        self._stage = ("", 0.0, 0.0)  # its name, and the fractions of the search that it spans
        self.trials: dict[Guess, Trial] = {}
        self.steps: dict[str, Trial] = {}
        # A policy that was read from the scheduler's configuration, or written by hand, is known.
        known = self._spec.policy != ASSUMED_POLICY
        self._policies = [self._spec.policy] if known else usual_policies(self._spec)
        self._plain: list[Guess] = []  # each policy, with nothing else fitted but the delay
        self.best = Guess(self._spec.policy, self._spec.gpus, self._spec.rules.dispatch_delay)

    def run(self) -> None:
        stages = {
            "as imported": lambda: self._try([self.best]),
            "delay": self._fit_delay,
            "policy": self._fit_policy,
            "size over time": self._fit_capacity,
            "limits for everyone": self._fit_shared_limits,
            "limits for single users": self._fit_personal_limits,
            "what can be left out": self._drop_the_needless,
            "policy and weights": self._fit_policy_and_weights,
        }
        for number, (name, stage) in enumerate(stages.items()):
            self._stage = name, number / len(stages), 1 / len(stages)
            stage()
            self.steps[name] = self.trials[self.best]

    def refit(self, kept: Guess) -> Guess:
        """Users come and go, so any limits on them are fitted anew. The rest stays as validated."""
        self._stage = "limits for single users, again", 0.0, 1.0
        shared = replace(kept, limits=tuple(x for x in kept.limits if x.when.user is None))
        return kept if shared == kept else self._with_personal_limits(shared)

    def guesses(self, kept: Guess) -> list[Trial]:
        """Its trial, and the best with other policies that also reproduce the waits."""
        others = self._try([replace(kept, policy=p) for p in self._policies if p != kept.policy])
        fitting = sorted((t for t in others if is_reproduced(t.waits)), key=lambda t: t.misfit)
        return [self.trials[kept], *fitting][:MOST_GUESSES]

    def _fit_delay(self) -> None:
        """The delay is what the jobs that met no queue typically waited."""
        waits = self._schedule["recorded_wait"]
        if not self.best.dispatch_delay and len(prompt := waits.filter(waits <= NEGLIGIBLE)):
            self.best = replace(self.best, dispatch_delay=int(prompt.sort()[len(prompt) // 2]))
        self._try([self.best])

    def _fit_policy(self) -> None:
        """Not yet `fifo`, whose long waits would make up for the limits that are still missing."""
        self._plain = self._with_policies(self._policies)
        guesses = self._with_policies(p for p in self._policies if p != "fifo")
        self._keep_best(guesses)
        for trial in self._try(guesses):
            if trial.misfit > self.trials[self.best].misfit + HOPELESS:
                self._policies.remove(trial.guess.policy)

    def _fit_capacity(self) -> None:
        if not self._spec.capacity:
            for reading in READINGS:  # in turn, so that reading more has to earn its place
                self._keep_best([replace(self.best, reading=reading)])
            sizes = usual_sizes(self._schedule, self._spec, self._jobs["gpus"].to_numpy().max())
            self._keep_best([replace(self.best, gpus=gpus) for gpus in sizes])

    def _fit_shared_limits(self) -> None:
        """Each is tried alone. Those that help are then added one by one, the best first."""
        start, limits = self.best, shared_limits(self._schedule, self.best.gpus)
        alone = self._try([self._adding(start, [limit]) for limit in limits])
        for trial in sorted(alone, key=lambda trial: trial.misfit):
            if trial.misfit < self.trials[start].misfit - LEAST_GAIN:
                self._keep_best([self._adding(self.best, trial.guess.limits)])
        for at in range(len(self.best.limits)):
            before, (limit, *after) = self.best.limits[:at], self.best.limits[at:]
            fewer = replace(self.best, limits=before)
            self._keep_best([self._adding(fewer, [near, *after]) for near in nearby_limits(limit)])

    def _fit_personal_limits(self) -> None:
        """The policy so far may make up for these limits, so they are judged under each policy."""
        if (limited := self._with_personal_limits(self.best)) != self.best:
            self._keep_best([replace(limited, policy=policy) for policy in self._policies])

    def _with_personal_limits(self, guess: Guess) -> Guess:
        """A limit mostly delays its own user, so one trial tests a limit for every user at once."""
        sets = personal_limits(self._schedule, guess.gpus)
        free, *trials = self._try([guess, *(self._adding(guess, own.values()) for own in sets)])
        chosen = []
        for user in sorted(sets[0].keys() & free.misfit_by_user.keys()):
            misfits = [trial.misfit_by_user[user] for trial in trials]
            if min(misfits) < free.misfit_by_user[user] - LEAST_GAIN_FOR_A_USER:
                chosen.append(sets[misfits.index(min(misfits))][user])
        return self._adding(guess, chosen)

    def _fit_policy_and_weights(self) -> None:
        """Again, since the first choice may have made up for missing limits, or they for it."""
        self._keep_best([*self._plain, *self._with_policies(self._policies)])
        if self._spec.policy == ASSUMED_POLICY:
            self._keep_best(self._with_policies(nearby_weights(self.best.policy)))

    def _drop_the_needless(self) -> None:
        """A size, or a limit for everyone, may have stood in for something found later."""
        self._simplify(replace(self.best, reading="constant"))
        self._simplify(replace(self.best, gpus=self._spec.gpus))
        for limit in [limit for limit in self.best.limits if limit.when.user is None]:
            kept = tuple(other for other in self.best.limits if other != limit)
            self._simplify(replace(self.best, limits=kept))

    def _simplify(self, simpler: Guess) -> None:
        now, other = self._try([self.best, simpler])
        if other.misfit <= now.misfit:
            self.best = simpler

    def _with_policies(self, policies: Iterable[str]) -> list[Guess]:
        return [replace(self.best, policy=policy) for policy in policies]

    def _adding(self, guess: Guess, limits: Iterable[Limit]) -> Guess:
        added = guess.limits + tuple(sparing_larger_jobs(limit, self._jobs) for limit in limits)
        return replace(guess, limits=added[: MAX_LIMITS - len(self._spec.limits)])

    def _keep_best(self, guesses: Sequence[Guess]) -> None:
        now, *others = self._try([self.best, *guesses])
        best = min(others, key=lambda trial: trial.misfit, default=now)
        if best.misfit < now.misfit - LEAST_GAIN:
            self.best = best.guess

    def _try(self, guesses: Sequence[Guess]) -> list[Trial]:
        new = [(guess,) for guess in dict.fromkeys(guesses) if guess not in self.trials]
        for trial in self._workers.map(self._play, new):
            self.trials[trial.guess] = trial
            name, done, span = self._stage
            self._stage = name, done + span / 8, span * 7 / 8  # a stage's length is not known ahead
            self._progress(self._stage[1], f"{name}, run {len(self.trials)}")
        return [self.trials[guess] for guess in guesses]

    def _play(self, guess: Guess) -> Trial:
        waits = self._replay.waits(guess)
        return Trial(guess, misfit(waits), misfit_by_user(waits), summary(waits))
