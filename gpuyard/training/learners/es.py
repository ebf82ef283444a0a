"""`es`: CMA-ES on a linear score, whose weights a person can read.

Every score of a generation plays the same fresh episodes, so that only their differences count.
"""

import warnings

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.runs import with_state
from gpuyard.errors import InputError
from gpuyard.metrics import Measures, measure
from gpuyard.metrics.cost import gate_excess
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.curriculum import TrainingScenario
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.first_guess import first_guess
from gpuyard.training.options import Options
from gpuyard.training.validation import large_wait_ratio, measure_ratio

with warnings.catch_warnings(action="ignore"):  # it asks for matplotlib, to plot
    import cma

# An episode is three weeks, or less where jobs are many, and their losses average out sooner.
LONGEST_EPISODE, SHORTEST_EPISODE, JOBS = 21 * DAY, 5 * DAY, 20_000
# Beside the cost, fitness prices going past a gate, and the largest jobs' waits against fair
# share's, which the cost alone trades away for those of the many smaller gangs.
GATE_PRICE, LARGE_WAIT_PRICE = 0.1, 0.3
# The search's mean wanders with the episodes' luck. The score is its average over a span that
# grows: about one generation in this many.
AVERAGING = 3
LARGE_WEIGHT = 15


class Evolution:
    def __init__(self, context: LearnerContext) -> None:
        self.context, options = context, context.options
        self.kept = np.array([name not in options.drop_features for name in CANDIDATE_FEATURES])
        start = first_guess() * options.first_guess
        if context.init is not None:
            if not isinstance(context.init, Scorer) or len(context.init.weights.output):
                raise InputError(f"{options.init}: es can start only from a linear score")
            start = context.init.weights.linear.astype(float)
        self._begin(start)

    def _begin(self, start: np.ndarray) -> None:
        self.start, options = start, self.context.options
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
        scores = np.array([self._widen(member) for member in population])
        odds = curriculum.odds()
        episodes = [
            (curriculum.scenarios[rng.choice(len(odds), p=odds)], int(seed))
            for seed in rng.integers(TRAINING_SEEDS, size=options.episodes)
        ]
        shares = np.array_split(scores, min(self.context.workers.count, len(scores)))
        tasks = [
            (practice, seed, share, options) for practice, seed in episodes for share in shares
        ]
        played = np.concatenate(list(self.context.workers.map(_play_scores, tasks)))
        costs = played[:, 0].reshape(len(episodes), -1)
        # An episode on which every score does badly must not outvote the others.
        fitness = (costs / np.maximum(1, np.median(costs, axis=1, keepdims=True))).mean(axis=0)
        self._tell(population, fitness)
        figures = {"median_fitness": float(np.median(fitness)), "sigma": float(self.search.sigma)}
        return max(1, int(played[:, 1].sum())), figures

    def policy(self) -> Scorer:
        return Scorer("es", Weights.of_linear(self._widen(self.average)))

    def state(self) -> Arrays:
        told = np.reshape(self.history, (-1, self.context.options.population))
        return {"start": self.start, "kept": self.kept, "fitness": told}

    def restore(self, state: Arrays) -> None:
        """The search is a function of its start, its seed and what it was told: tell it again."""
        self.kept = self.kept & state["kept"]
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


def _play_scores(
    practice: TrainingScenario, seed: int, scores: np.ndarray, options: Options
) -> np.ndarray:
    """A row for each score: its fitness on one episode, and the decisions that it took."""
    drawn, length = practice.scenario.workload, LONGEST_EPISODE
    if isinstance(drawn, Generator):
        length = min(
            length, max(int(drawn.horizon * JOBS / drawn.expected_jobs()), SHORTEST_EPISODE)
        )
    fresh = Run.start(practice.without_warmup(length), seed)
    reference = with_state(fresh, fresh.state.fork())
    play_baseline(reference, "fair-share")
    limits, hours = measure(reference), max(reference.state.world["now"], 1) / HOUR
    weights = np.array([options.weights.get(name, 1.0) for name in LOSSES])
    prices, rows = practice.prices[: len(LOSSES)] * weights / (weights.mean() or 1), []
    for linear in scores:
        run = with_state(fresh, fresh.state.fork())
        Scorer("member", Weights.of_linear(linear)).play(run)
        if options.measure == "cost":
            fitness = prices @ run.losses() / hours + _penalty(run, limits, options)
        else:
            fitness = measure_ratio(options.measure, measure(run), limits)
        rows.append((fitness, run.state.world["decisions"]))
    return np.array(rows)


def _penalty(run: Run, reference: Measures, options: Options) -> float:
    measures = measure(run)
    excess = gate_excess(measures, reference, run.scenario.spec.rules.tick).values()
    gates = options.wait_penalty * sum(np.log1p(over) for over in excess if over > 0)
    return GATE_PRICE * gates + LARGE_WAIT_PRICE * min(large_wait_ratio(measures, reference), 3)
