"""A suite: fixed scenarios and test seeds, with fair share's results, named by a hash of them.

Every version stays in `suites/`, so that the result files made for it can still be verified. When
a scenario is added, or a change moves one of fair share's results, make the next version:

    python -m gpuyard.leaderboard.suite VERSION
"""

import dataclasses
import functools
import hashlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuyard.errors import InputError
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.provenance import HASH_DIGITS, data_hash
from gpuyard.eval.workers import Workers, open_workers
from gpuyard.files import write_all
from gpuyard.leaderboard.scores import Score, rounded
from gpuyard.metrics import Outcome, mean_measures, outcome_of
from gpuyard.policies import load_policy
from gpuyard.scenarios import Scenario, load_scenario, tracks
from gpuyard.scenarios.catalog import natural_order
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.seeds import TEST_SEEDS
from gpuyard.sim.run import Run

FOLDER = Path(__file__).with_name("suites")
GENERATED, LOGS = "generated", "real-logs"
# From suite 4, a log is ranked on arrangements of its test part, and is also played as recorded.
RESAMPLED_FROM, RECORDED = 4, ":recorded"
LARGE_JOB_GATES_FROM, LARGE_JOB_GATES = 4, ("large_wait_p90", "gang_work_done")
# A run of these takes as long as one of all the others together, so they have fewer seeds.
FEWER_SEEDS = {"ai2-1024": 5, "ai2-busy-1024": 5}


class Case(Model):
    """One scenario. `inputs` has, for each of its seeds, a hash of the rules and the job table."""

    unseen: bool
    tick: int
    inputs: tuple[str, ...]
    fair_share: tuple[Score, ...]
    track: str = GENERATED
    gave_up_share: float = 0  # of fair share's waits
    # For a log: each window's first and last date, and whose log it is.
    windows: tuple[tuple[str, str], ...] = ()
    credit: str | None = None

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(score.seed for score in self.fair_share)

    def reference(self, seeds: Sequence[int]) -> list[Outcome]:
        return [self.fair_share[self.seeds.index(seed)].outcome() for seed in seeds]


class Suite(Model):
    version: int
    seeds: tuple[int, ...]
    scenarios: dict[str, Case]

    @property
    def hash(self) -> str:
        values = self.model_dump_json(exclude_defaults=True, context="hash")
        return hashlib.sha256(values.encode()).hexdigest()[:HASH_DIGITS]

    @property
    def tracks(self) -> dict[str, list[str]]:
        """The cases of each track. A track is entered whole, and has a table of its own."""
        found: dict[str, list[str]] = {}
        for name, case in self.scenarios.items():
            found.setdefault(case.track, []).append(name)
        return {track: sorted(names, key=natural_order) for track, names in found.items()}

    def cases(self, track: str, recorded: bool = False) -> list[str]:
        """Those that rank a track, or those that only show its logs in their `recorded` order."""
        return [name for name in self.tracks[track] if name.endswith(RECORDED) == recorded]

    @property
    def ungated(self) -> tuple[str, ...]:
        return LARGE_JOB_GATES * (self.version < LARGE_JOB_GATES_FROM)

    def load(self, name: str) -> Scenario:
        return _load(name, self.scenarios[name].track, self.version)

    def text(self) -> str:
        """Without defaults, so that a field which is added later changes no earlier hash."""
        return self.model_dump_json(exclude_defaults=True)

    def score(self, run: Run) -> Score:
        """What is kept of a finished run, whose jobs are checked to be the suite's."""
        case = self.scenarios[run.scenario.name]
        if _inputs(run) != case.inputs[case.seeds.index(run.seed)]:
            raise InputError(
                f"{run.scenario.name}, seed {run.seed}: the jobs here are not those of suite "
                f"{self.version}; this NumPy may draw other numbers than the suite's did"
            )
        return Score.of(outcome_of(run))


def suites() -> dict[int, Suite]:
    """Every version, oldest first."""
    found = map(_read, FOLDER.glob("*.json"))
    return {suite.version: suite for suite in sorted(found, key=lambda suite: suite.version)}


def current_suite() -> Suite:
    return list(suites().values())[-1]


def make_suite(
    version: int, names: Mapping[str, Sequence[str]], seeds: Sequence[int], workers: Workers
) -> Suite:
    """Play fair share on the scenarios that `names` lists for each track."""
    cases = {
        name + ending: make_case(
            _load(name + ending, track, version), track, seeds[: FEWER_SEEDS.get(name)], workers
        )
        for track in names
        for name in names[track]
        for ending in ("", RECORDED)[: 1 + _is_resampled(track, version)]
    }
    return Suite(version=version, seeds=tuple(seeds), scenarios=cases)


def make_case(scenario: Scenario, track: str, seeds: Sequence[int], workers: Workers) -> Case:
    seeds = scenario.independent_seeds(seeds)
    tasks = [Task(scenario, seed, lambda run: (_inputs(run), outcome_of(run))) for seed in seeds]
    inputs, outcomes = zip(*play_tasks(load_policy("fair-share"), tasks, workers), strict=True)
    return Case(
        unseen=scenario.spec.unseen,
        tick=scenario.spec.rules.tick,
        inputs=inputs,
        fair_share=tuple(map(Score.of, outcomes)),
        track=track,
        gave_up_share=rounded(mean_measures(outcomes)["gave_up_share"] or 0),
        windows=tuple(
            window.dates for window in dict.fromkeys(map(scenario.window, seeds)) if window
        ),
        credit=scenario.credit,
    )


def save_suite(suite: Suite) -> None:
    write_all(FOLDER, {f"{suite.version}.json": suite.text() + "\n"})


def _is_resampled(track: str, version: int) -> bool:
    return track == LOGS and version >= RESAMPLED_FROM


def _load(name: str, track: str, version: int) -> Scenario:
    resamples = _is_resampled(track, version) and not name.endswith(RECORDED)
    changes = {"workload.resample": True} if resamples else None
    return dataclasses.replace(load_scenario(name.removesuffix(RECORDED), changes), name=name)


@functools.cache
def _read(path: Path) -> Suite:
    return Suite.model_validate_json(path.read_bytes())


def _inputs(run: Run) -> str:
    # Suite 2 hashed whole GPUs. Fair share's losses, which the suite's hash covers, show the rest.
    return data_hash(run.scenario.spec, run.jobs.cast({"gpus": int}))


if __name__ == "__main__":
    with open_workers(None, None) as pool:
        made = make_suite(int(sys.argv[1]), tracks(), TEST_SEEDS, pool)
    save_suite(made)
    print(f"Suite {made.version} is {made.hash}")
