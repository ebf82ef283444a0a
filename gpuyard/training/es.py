"""`es`: CMA-ES on a linear score, whose weights a person can read.

Every score of a generation plays the same fresh episodes, so that only their differences count.
"""

import copy
import dataclasses
import warnings

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.cluster import TRAINING_SEEDS
from gpuyard.errors import InputError
from gpuyard.metrics import Measures, measure
from gpuyard.metrics.cost import gate_excess
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scoring import Weights
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.sim.features import CANDIDATE_FEATURES
from gpuyard.sim.run import Run
from gpuyard.training.curriculum import Lesson
from gpuyard.training.learner import Arrays, Setting

with warnings.catch_warnings(action="ignore"):  # it asks for matplotlib, to plot
    import cma

# A person's first try: start whatever can start, debug jobs and gangs first, and keep large holds.
FIRST_GUESS = {
    "starts_funded": 10,
    "starts_unallocated": 5,
    "debug": 8,
    "size": 4,
    "pool_fraction": 8,
    "team_at_risk": 3,
    "team_running": -2,
    "slowness_x_size": -4,
    "lost_work": -2,
    "evicted_funded": -2,
    "takes_over": -3,
    "taken_size": -4,
    "hold_size": 8,
    "replaces": -5,
    "replaced_size": -12,
}
EPISODE = 21 * DAY
GATE_PRICE = 0.1
AVERAGING = 0.8


class Evolution:
    def __init__(self, setting: Setting) -> None:
        self.setting, options = setting, setting.options
        self.kept = np.array([name not in options.drop_features for name in CANDIDATE_FEATURES])
        start = np.array([FIRST_GUESS.get(name, 0.0) for name in CANDIDATE_FEATURES])
        if setting.init is not None:
            if len(setting.init.output):
                raise InputError(f"{options.init}: es can start only from a linear score")
            start = setting.init.linear.astype(float)
        noise = np.random.default_rng([options.seed, 4])
        settings = {
            "popsize": options.population,
            "randn": lambda *shape: noise.standard_normal(shape),
            "seed": np.nan,
            "verbose": -9,
        }
        self.search = cma.CMAEvolutionStrategy(start[self.kept], options.sigma, settings)
        self.average = start[self.kept]
        self.history: list[np.ndarray] = []

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        lessons, options = self.setting.lessons, self.setting.options
        population, rng = self.search.ask(), self.setting.rng(number)
        scores = np.array([self._widen(member) for member in population])
        episodes = [
            (lessons[(number * options.episodes + index) % len(lessons)], int(seed))
            for index, seed in enumerate(rng.integers(TRAINING_SEEDS, size=options.episodes))
        ]
        shares = np.array_split(scores, min(self.setting.workers.count, len(scores)))
        tasks = [(lesson, seed, share) for lesson, seed in episodes for share in shares]
        played = np.concatenate(list(self.setting.workers.map(_play_scores, tasks)))
        fitness = played[:, 0].reshape(len(episodes), -1).mean(axis=0)
        self._tell(population, fitness)
        figures = {"median_fitness": float(np.median(fitness)), "sigma": float(self.search.sigma)}
        return max(1, int(played[:, 1].sum())), figures

    def weights(self) -> Weights:
        return Weights.of_linear(self._widen(self.average))

    def state(self) -> Arrays:
        return {"fitness": np.reshape(self.history, (-1, self.setting.options.population))}

    def restore(self, state: Arrays) -> None:
        """The search is a function of its seed and the results that it was told: tell it again."""
        for fitness in state["fitness"]:
            self._tell(self.search.ask(), fitness)

    def _tell(self, population: list[np.ndarray], fitness: np.ndarray) -> None:
        with warnings.catch_warnings(action="ignore"):  # of ties, which a small scenario has
            self.search.tell(population, fitness.tolist())
        self.history.append(fitness)
        self.average = AVERAGING * self.average + (1 - AVERAGING) * self.search.mean

    def _widen(self, member: np.ndarray) -> np.ndarray:
        linear = np.zeros(len(self.kept))
        linear[self.kept] = member
        return linear


def _play_scores(lesson: Lesson, seed: int, scores: np.ndarray) -> np.ndarray:
    """A row for each score: its fitness on one episode, and the decisions that it took."""
    fresh = Run.start(lesson.shortened(0, EPISODE), seed)
    runs = (dataclasses.replace(fresh, state=copy.deepcopy(fresh.state)) for _ in range(10**9))
    reference = next(runs)
    play_baseline(reference, "fair-share")
    limits, hours = measure(reference), max(reference.state.world["now"], 1) / HOUR
    rows = []
    for linear, run in zip(scores, runs, strict=False):
        Scorer("member", Weights.of_linear(linear)).play(run)
        fitness = lesson.prices @ run.losses() / hours + _gate_penalty(run, limits)
        rows.append((fitness, run.state.world["decisions"]))
    return np.array(rows)


def _gate_penalty(run: Run, reference: Measures) -> float:
    excess = gate_excess(measure(run), reference, run.scenario.spec.rules.tick)
    return GATE_PRICE * sum(np.log1p(over) for over in excess.values() if over > 0)
