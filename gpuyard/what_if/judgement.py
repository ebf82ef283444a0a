"""B against A: `eval`'s cost, gates and verdict, with A in the place of fair share."""

import dataclasses
import functools
import itertools
from collections.abc import Hashable
from typing import NamedTuple

from gpuyard.errors import suggest
from gpuyard.eval import summaries
from gpuyard.eval.assessment import Assessment, assess
from gpuyard.eval.plan import Plan, Trial
from gpuyard.eval.results import Sample
from gpuyard.eval.samples import Samples
from gpuyard.eval.simulation import policy_for
from gpuyard.metrics import Objective, Outcome
from gpuyard.policies import Policy, PolicyLike, load_policy, policy_names
from gpuyard.policies.loader import is_ours
from gpuyard.scenarios import Scenario
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.what_if.results import Guess, Overall, Played
from gpuyard.what_if.same_jobs import demand_of, has_same_supply

VOLUMES = ("occupancy", "work_done", "gang_work_done")  # they follow supply and demand


def policies_of(scenario: Scenario, policy: PolicyLike | None) -> list[Policy]:
    """With no policy given, a calibrated scenario stands for every guess that fits its log."""
    calibration = scenario.spec.calibration
    guesses = calibration.guesses if calibration and policy is None else ()
    for at, guess in enumerate(guesses):
        if not is_ours(guess):  # a scenario may come from anyone, so it never names code
            cause = f"no policy of ours is called {guess!r}; {suggest(guess, policy_names())}"
            raise scenario.document.error(("calibration", "guesses", at), cause)
    own = scenario.spec.policy
    others = [guess for guess in dict.fromkeys(guesses) if guess != own] if own in guesses else []
    return [policy_for(scenario, policy), *map(load_policy, others)]


class Arm(NamedTuple):
    """One side's runs: a trial for its policy, and then for each other guess at that."""

    scenario: Scenario
    trials: list[Trial]
    demand: Hashable

    @classmethod
    def planned(cls, plan: Plan, samples: Samples, policies: list[Policy], causes: bool) -> "Arm":
        trials = [plan.add_trial(samples, policies[0], teams=True, causes=causes)]
        trials += [Trial(plan.add(samples, guess)) for guess in policies[1:]]
        return cls(samples.scenario, trials, demand_of(samples.scenario, samples.seeds[0]))

    @property
    def played(self) -> Played:
        runs = self.trials[0].main
        return Played(
            **summaries.means_of([runs]).fields(),
            policy=runs.policy.name,
            gpus=self.scenario.spec.gpus,
            teams=summaries.team_means([runs]),
            per_seed=[Sample(seed=run.seed, metrics=run.measures) for run in runs.outcomes],
        )


@dataclasses.dataclass(eq=False)
class Judge:
    """The verdict goes by `key`, which is the cost or a measure."""

    a: Arm
    b: Arm
    objective: Objective
    key: str = "cost"

    @functools.cached_property
    def main(self) -> Assessment:
        return self.assess(self.a.trials[0], self.b.trials[0])

    def assess(self, a: Trial, b: Trial) -> Assessment:
        """More hosts, or less demand, leave GPUs idle through no fault of B's rules, so it then has
        A's idle time, and no gate on how much it ran."""
        if self.a.demand == self.b.demand and has_same_supply(self.a.scenario, self.b.scenario):
            assessed = assess([b], a, self.objective)
        else:
            assessed = assess([b], a, self.objective, _with_their_idle_time, VOLUMES)
        is_one_log = not (self.a.scenario.is_seeded or self.b.scenario.is_seeded)
        return dataclasses.replace(assessed, to_these_jobs=is_one_log)

    @functools.cached_property
    def overall(self) -> Overall:
        """A verdict that does not hold for every guess at today's policy becomes `depends`."""
        sides, judged = (self.a.trials, self.b.trials), self.main.judgement(self.key)
        names = [[trial.main.policy.name for trial in side] for side in sides]
        # Where both sides are today's cluster, they are under the same guess at its policy.
        pairs = zip(*sides, strict=True) if names[0] == names[1] else itertools.product(*sides)
        guesses = [
            Guess(
                **self.assess(a, b).judgement(self.key).fields(),
                a=a.main.policy.name,
                b=b.main.policy.name,
            )
            for a, b in (pairs if max(map(len, sides)) > 1 else ())
        ]
        verdicts = {judged.verdict, *(guess.verdict for guess in guesses)}
        verdict = (
            "harms" if "harms" in verdicts else "depends" if len(verdicts) > 1 else judged.verdict
        )
        return Overall(
            **judged.fields(verdict=verdict),
            same_demand=self.a.demand == self.b.demand,
            same_supply=has_same_supply(self.a.scenario, self.b.scenario),
            guesses=guesses,
        )


def _with_their_idle_time(ours: list[Outcome], theirs: list[Outcome]) -> list[Outcome]:
    def idle_hours(run: Outcome) -> float:
        return (1 - (run.measures["occupancy"] or 0)) * (run.measures["available_gpu_hours"] or 0)

    counted = [dataclasses.replace(run, losses=run.losses.copy()) for run in ours]
    for run, other in zip(counted, theirs, strict=True):
        run.losses[LOSSES.index("waste")] += idle_hours(other) - idle_hours(run)
    return counted
