"""`es`: CMA-ES on the linear term, whose weights a person can read. Any layers stay as they are.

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
from gpuyard.training.curriculum import Curriculum, TrainingScenario
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.first_guess import first_guess
from gpuyard.training.options import Options
from gpuyard.training.rollouts.trajectory import play_in_engine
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
LARGE_WEIGHT, UNITS, SAMPLED_DECISIONS = 15, (0.1, 4), 20_000


class Evolution:
    def __init__(self, context: LearnerContext) -> None:
        self.context, options = context, context.options
        self.kept = np.array([name not in options.drop_features for name in CANDIDATE_FEATURES])
        start, self.weights = first_guess() * options.first_guess, Weights.zeros()
        if context.init is not None:
            if not isinstance(context.init, Scorer):
                raise InputError(f"{options.init}: es can start only from an mlp")
            start, self.weights = context.init.weights.linear.astype(float), context.init.weights
        units = np.ones(len(start))
        if context.init is not None:
            units = _units(context.curriculum, self.weights, context.rng(0))
        self._begin(start, units)

    def _begin(self, start: np.ndarray, units: np.ndarray) -> None:
        self.start, self.units, options = start, units, self.context.options
        noise = np.random.default_rng([options.seed, 4])
        settings = {
            "popsize": options.population,
            "CMA_cmean": options.pace,
            # A large weight needs a larger change to show in a schedule.
            "CMA_stds": (units + np.abs(start) / LARGE_WEIGHT)[self.kept],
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
        members = [self._weights_of(member) for member in population]
        odds = curriculum.odds()
        episodes = [
            (curriculum.scenarios[rng.choice(len(odds), p=odds)], int(seed))
            for seed in rng.integers(TRAINING_SEEDS, size=options.episodes)
        ]
        shares = np.array_split(range(len(members)), min(self.context.workers.count, len(members)))
        tasks = [
            (practice, seed, [members[at] for at in share], options)
            for practice, seed in episodes
            for share in shares
        ]
        played = np.concatenate(list(self.context.workers.map(_play_scores, tasks)))
        costs = played[:, 0].reshape(len(episodes), -1)
        # An episode on which every score does badly must not outvote the others.
        fitness = (costs / np.maximum(1, np.median(costs, axis=1, keepdims=True))).mean(axis=0)
        self._tell(population, fitness)
        figures = {"median_fitness": float(np.median(fitness)), "sigma": float(self.search.sigma)}
        return max(1, int(played[:, 1].sum())), figures

    def policy(self) -> Scorer:
        return Scorer("es", self._weights_of(self.average))

    def state(self) -> Arrays:
        told = np.reshape(self.history, (-1, self.context.options.population))
        return {"start": self.start, "units": self.units, "kept": self.kept, "fitness": told}

    def restore(self, state: Arrays) -> None:
        """The search is a function of its start, its seed and what it was told: tell it again."""
        self.kept = self.kept & state["kept"]
        self._begin(state["start"], state.get("units", np.ones(len(self.kept))))
        for fitness in state["fitness"]:
            self._tell(self.search.ask(), fitness)

    def _tell(self, population: list[np.ndarray], fitness: np.ndarray) -> None:
        with warnings.catch_warnings(action="ignore"):  # of ties, which a small scenario has
            self.search.tell(population, fitness.tolist())
        self.history.append(fitness)
        newest = AVERAGING / (2 * AVERAGING + len(self.history))
        self.average = (1 - newest) * self.average + newest * self.search.mean

    def _weights_of(self, member: np.ndarray) -> Weights:
        linear = np.zeros(len(self.kept), np.float32)
        linear[self.kept] = member
        return self.weights._replace(linear=linear)


def _units(curriculum: Curriculum, weights: Weights, rng: np.random.Generator) -> np.ndarray:
    """How far to move each weight of a trained policy: further where its feature is small, and
    hardly at all where it is never seen."""
    squares, counts = np.zeros((2, len(CANDIDATE_FEATURES)))
    for practice in curriculum.scenarios:
        run = Run.start(practice.scenario, int(rng.integers(TRAINING_SEEDS)))
        rows = play_in_engine(run, weights, SAMPLED_DECISIONS, rng).tables["candidate"].rows
        squares += np.square(rows).sum(axis=0)
        counts += np.count_nonzero(rows, axis=0)
    units = np.sqrt(counts / np.maximum(squares, 1e-12)).clip(*UNITS)
    # A policy that sampled had many tries at a start, and a greedy one must prefer it to waiting.
    units[list(CANDIDATE_FEATURES).index("starts_funded")] = UNITS[1]
    return units


def _play_scores(
    practice: TrainingScenario, seed: int, members: list[Weights], options: Options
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
    for member in members:
        run = with_state(fresh, fresh.state.fork())
        Scorer("member", member).play(run)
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
