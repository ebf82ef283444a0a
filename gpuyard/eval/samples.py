"""What a scenario's samples are: seeds of a generator, windows of a log, arrangements of a log, or
one whole log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from gpuyard.eval.results import Sampling, WindowDates
from gpuyard.policies import Policy
from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.sampling import in_recorded_order, needs_resampling, split
from gpuyard.scenarios.seeds import PARTS, part_of
from gpuyard.scenarios.seen import has_seen

SHAKES = 4


@dataclass(frozen=True)
class Samples:
    """A scenario, and the seeds on which it is judged."""

    scenario: Scenario
    seeds: Sequence[int]

    @classmethod
    def alike(cls, scenarios: Sequence[Scenario], seeds: Sequence[int]) -> list[Self]:
        """Those of the `seeds` that are separate samples of any of the scenarios."""
        kept = max((each.independent_seeds(seeds) for each in scenarios), key=len)
        return [cls(scenario, kept) for scenario in scenarios]

    @cached_property
    def shaken(self) -> list["Samples"]:
        """A log as it was recorded, with its arrivals moved by seconds. No schedule should hang on
        a few seconds, so what these reruns change is luck."""
        count = 0 if self.scenario.is_generated or self.scenario.is_resampled else SHAKES
        return [Samples(self.scenario.shaken(draw + 1), self.seeds) for draw in range(count)]

    @cached_property
    def recorded(self) -> "Samples | None":
        """Where the log is resampled, the same jobs in the order in which they came."""
        if not self.scenario.is_resampled:
            return None
        recorded = in_recorded_order(self.scenario)
        return Samples(recorded, recorded.independent_seeds(self.seeds))

    @property
    def described(self) -> Sampling:
        scenario, dates = self.scenario, []
        for seed in self.seeds[: 1 if scenario.is_resampled else None]:
            if (window := scenario.window(seed)) is not None:
                dates.append(WindowDates(seed=seed, start=window.dates[0], end=window.dates[1]))
        kind = "windows" if dates else "seeds" if scenario.is_seeded else "log"
        is_split = scenario.spec.workload.windows is not None
        parts = [part for part in PARTS if is_split and part in map(part_of, self.seeds)]
        return Sampling(
            sample_kind="arrangements" if scenario.is_resampled else kind,
            window_dates=dates or None,
            parts=parts,
        )


def is_seen(policy: Policy, scenario: Scenario, seeds: Sequence[int]) -> bool:
    """Whether these seeds measure jobs that may have trained or chosen the policy."""
    training = getattr(policy, "training", None)
    return bool(training and has_seen(training, scenario, seeds))


def made_fair(
    scenarios: Sequence[Scenario], policies: Iterable[Policy], *seed_sets: Sequence[int]
) -> list[Scenario]:
    """Scenarios that are to be compared, all changed alike. A log that trained one of the policies
    is split as it was for training, and one with too few samples is resampled."""
    first, seeds = scenarios[0], seed_sets[0]
    if seen := [policy for policy in policies if is_seen(policy, first, seeds)]:
        parted = [split(scenario) for scenario in scenarios]
        if not any(is_seen(policy, parted[0], seeds) for policy in seen):
            scenarios, first = parted, parted[0]
    if first.is_resampled or needs_resampling(first, *seed_sets):
        return [
            load_scenario(each, {"workload.resample": True})
            if not each.is_generated and each.spec.workload.resample is None
            else each
            for each in scenarios
        ]
    return list(scenarios)
