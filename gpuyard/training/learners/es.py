"""`es`: CMA-ES on a linear score, whose weights a person can read.

Every score of a generation plays the same fresh episodes, so that only their differences count.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.runs import with_state
from gpuyard.errors import InputError
from gpuyard.metrics import outcome_of
from gpuyard.policies.policy import Scorer
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.run import Run
from gpuyard.training.curriculum import TrainingScenario
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.search import Search
from gpuyard.training.options import EvolutionOptions

with warnings.catch_warnings(action="ignore"):  # it asks for matplotlib, to plot
    import cma

# An episode is three weeks, or less where jobs are many, and their losses average out sooner.
LONGEST_EPISODE, SHORTEST_EPISODE, JOBS = 21 * DAY, 5 * DAY, 20_000
# The search's mean wanders with the episodes' luck. The score is its average over a span that
# grows: about one generation in this many.
AVERAGING = 3
LARGE_WEIGHT = 15


class Evolution(Search):
    context: LearnerContext[EvolutionOptions]

    def __init__(self, context: LearnerContext[EvolutionOptions]) -> None:
        super().__init__(context)
        if len(self.start.output):
            raise InputError(f"{context.options.init}: es can start only from a linear score")
        self._begin(self.start.linear.astype(float))

    def _begin(self, start: np.ndarray) -> None:
        self.origin, options = start, self.context.options
        noise = np.random.default_rng([options.seed, 4])
        settings = {
            "popsize": options.population,
            "CMA_cmean": options.pace,
            # A large weight needs a larger change to show in a schedule.
            "CMA_stds": 1 + np.abs(start[self.kept]) / LARGE_WEIGHT,
            "randn": lambda *shape: noise.standard_normal(shape),
            "seed": np.nan,
            "verbose": -9,
        }
        self.search = cma.CMAEvolutionStrategy(start[self.kept], options.sigma, settings)
        self.average = start[self.kept]
        self.history: list[np.ndarray] = []

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        curriculum, options = self.context.curriculum, self.context.options
        population, rng = self.search.ask(), self.context.rng(number)
        scorers = [self.scorer(self._widen(member)) for member in population]
        probabilities = curriculum.probabilities()
        episodes = [
            (curriculum.scenarios[rng.choice(len(probabilities), p=probabilities)], int(seed))
            for seed in rng.integers(TRAINING_SEEDS, size=options.episodes)
        ]
        shares = np.array_split(range(len(scorers)), min(self.context.workers.count, len(scorers)))
        tasks = [
            (_shortened(each), seed, [scorers[at] for at in share], each.prices, options)
            for each, seed in episodes
            for share in shares
        ]
        played = np.concatenate(list(self.context.workers.map(_play, tasks)))
        fitness = played[:, 0].reshape(len(episodes), -1).mean(axis=0)
        self._tell(population, fitness)
        metrics = {"median_fitness": float(np.median(fitness)), "sigma": float(self.search.sigma)}
        return max(1, int(played[:, 1].sum())), metrics

    def policy(self) -> Scorer:
        return self.scorer(self._widen(self.average))

    def state(self) -> Arrays:
        told = np.reshape(self.history, (-1, self.context.options.population))
        own = {"start": self.origin, "kept": self.kept, "fitness": told}
        return own | {"sampling_seed": np.array(self.sampling_seed)}

    def restore(self, state: Arrays) -> None:
        """The search is a function of its start, its seed and what it was told: tell it again."""
        self.kept, self.sampling_seed = self.kept & state["kept"], int(state["sampling_seed"])
        self._begin(state["start"])
        for fitness in state["fitness"]:
            self._tell(self.search.ask(), fitness)

    def _tell(self, population: list[np.ndarray], fitness: np.ndarray) -> None:
        with warnings.catch_warnings(action="ignore"):  # of ties, which a small scenario has
            self.search.tell(population, fitness.tolist())
        self.history.append(fitness)
        newest = AVERAGING / (2 * AVERAGING + len(self.history))
        self.average = (1 - newest) * self.average + newest * self.search.mean

    def _widen(self, member: np.ndarray) -> np.ndarray:
        linear = np.zeros(len(self.kept))
        linear[self.kept] = member
        return linear


def _shortened(scenario: TrainingScenario) -> Scenario:
    drawn, length = scenario.scenario.workload, LONGEST_EPISODE
    if isinstance(drawn, Generator):
        length = min(
            length, max(int(drawn.horizon * JOBS / drawn.expected_jobs()), SHORTEST_EPISODE)
        )
    return scenario.without_warmup(length)


def _play(
    scenario: Scenario,
    seed: int,
    scorers: Sequence[Scorer],
    prices: np.ndarray,
    options: EvolutionOptions,
) -> np.ndarray:
    """A row for each: its fitness on one episode, lower being better, and its decisions."""
    fresh = Run.start(scenario, seed, recorded=False)
    play_baseline(run := with_state(fresh, fresh.state.fork()), "fair-share")
    reference, tick, rows = outcome_of(run), scenario.spec.rules.tick, []
    for scorer in scorers:
        scorer.play(run := with_state(fresh, fresh.state.fork()))
        standing = options.goal.standing_of_episode(outcome_of(run), reference, prices, tick)
        rows.append((standing.fitness(options.wait_penalty), run.state.world["decisions"]))
    return np.array(rows)
