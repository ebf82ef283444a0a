"""The suite: fixed scenarios and test seeds, with fair share's results, named by a hash of them.

When a change to the engine or a scenario moves any of these, the suite needs a new version:

    python -m gpuyard.leaderboard.suite VERSION
"""

import functools
import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from gpuyard.errors import InputError
from gpuyard.eval.workers import Workers, open_workers
from gpuyard.files import write_all
from gpuyard.leaderboard.scores import Score
from gpuyard.metrics import outcome_of
from gpuyard.policies import Policy, load_policy
from gpuyard.scenarios import Scenario, builtin_names, load_scenario
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.seeds import TEST_SEEDS
from gpuyard.sim.run import Run

FILE = Path(__file__).with_name("suite.json")


class Case(Model):
    """One scenario. `inputs` has, for each seed, a hash of the rules and the job table."""

    unseen: bool
    tick: int
    inputs: tuple[str, ...]
    fair_share: tuple[Score, ...]


class Suite(Model):
    version: int
    seeds: tuple[int, ...]
    scenarios: dict[str, Case]

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def play(self, scenario: Scenario, policy: Policy, seed: int) -> Score:
        """One of the suite's runs, on jobs that are checked to be the suite's."""
        inputs, score = _play(scenario, policy, seed)
        if inputs != self.scenarios[scenario.name].inputs[self.seeds.index(seed)]:
            raise InputError(
                f"{scenario.name}, seed {seed}: the jobs drawn here are not those of suite "
                f"{self.version}; this NumPy may draw other numbers than the suite's did"
            )
        return score


@functools.cache
def current_suite() -> Suite:
    return Suite.model_validate_json(FILE.read_bytes())


def make_suite(version: int, names: Sequence[str], seeds: Sequence[int], workers: Workers) -> Suite:
    cases, fair_share = {}, load_policy("fair-share")
    for scenario in map(load_scenario, names):
        played = workers.map(_play, ((scenario, fair_share, seed) for seed in seeds))
        inputs, scores = zip(*played, strict=True)
        spec = scenario.spec
        case = Case(unseen=spec.unseen, tick=spec.rules.tick, inputs=inputs, fair_share=scores)
        cases[scenario.name] = case
    return Suite(version=version, seeds=tuple(seeds), scenarios=cases)


def _play(scenario: Scenario, policy: Policy, seed: int) -> tuple[str, Score]:
    run = Run.start(scenario, seed)
    # Defaults are left out, so that a new option which a scenario does not use changes no hash.
    rules = scenario.spec.model_dump(exclude={"description", "workload"}, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps(rules, sort_keys=True).encode())
    used = [column for column in run.jobs if column.null_count() < len(column)]
    digest.update(run.jobs.select(used).cast({"gpus": int}).write_csv().encode())
    policy.play(run)
    return digest.hexdigest()[:16], Score.of(outcome_of(run))


if __name__ == "__main__":
    with open_workers(None, None) as pool:
        made = make_suite(int(sys.argv[1]), builtin_names(), TEST_SEEDS, pool)
    write_all(FILE.parent, {FILE.name: made.model_dump_json() + "\n"})
    print(f"Suite {made.version} is {made.hash}")
