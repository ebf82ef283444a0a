"""`ars`: augmented random search (Mania et al., 2018) on the linear term of an `mlp`.

Each episode is played twice, with the weights moved in a random direction and in the opposite one,
and the weights take a small step towards the better. Any layers stay as they are.
"""

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.runs import with_state
from gpuyard.errors import InputError
from gpuyard.metrics import outcome_of
from gpuyard.metrics.cost import gate_excess
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.first_guess import first_guess
from gpuyard.training.learners.multipliers import COSTS_BEHIND, Multipliers
from gpuyard.training.rollouts.trajectory import play_in_engine
from gpuyard.training.validation import large_wait_ratio

# Beside the cost, fitness prices the largest jobs' waits, and a gate from a little before its
# limit. A multiplier raises that price, but only so far, since some gates cannot be held.
LARGE_WAIT_PRICE, GATE_PRICE, GATE_MARGIN, LARGEST_MULTIPLIER = 0.1, 0.1, 0.3, 4
# A pair whose fitness differs by `DECISIVE` or more moves the weights by `STEP` of its direction.
STEP, DECISIVE = 0.125, 0.5
# A weight's unit moves a score by this much where its feature is present. Beyond `BEND` units a
# weight moves in proportion to its size, since it then takes more to change a schedule.
UNIT, SMALLEST_FEATURE, BEND, SAMPLED_DECISIONS = 1 / 3, 0.25, 16, 10_000
AVERAGING = 4  # what is deployed is an average over about one update in this many, the latest


class RandomSearch:
    def __init__(self, context: LearnerContext) -> None:
        self.context, options = context, context.options
        self.start = Weights.of_linear(first_guess() * options.first_guess)
        if context.init is not None:
            if not isinstance(context.init, Scorer):
                raise InputError(f"{options.init}: ars can start only from an mlp")
            self.start = context.init.weights
        scenarios = [each.scenario for each in context.curriculum.scenarios]
        sizes = _feature_sizes(scenarios, self.start, context.rng(0))
        kept = np.isin(list(CANDIDATE_FEATURES), options.drop_features, invert=True)
        # Nothing can be learned of a feature that is never seen, so its weight is left alone.
        self.searched = kept & (sizes > 0)
        units = UNIT / sizes.clip(SMALLEST_FEATURE)
        self.mean = self.average = BEND * np.arcsinh(self.start.linear / units / BEND)
        self.units = units * kept
        self.multipliers = Multipliers(len(scenarios), options.wait_penalty)
        # A scenario with many jobs is played less often, and then counts for more.
        self.jobs = np.array([len(scenario.jobs(0)) for scenario in scenarios])
        odds = context.curriculum.odds() / np.sqrt(self.jobs.clip(np.median(self.jobs) / 2))
        self.odds = odds / odds.sum()

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        curriculum, options = self.context.curriculum, self.context.options
        rng = self.context.rng(number)
        drawn = rng.choice(len(self.odds), options.population // 2, p=self.odds)
        drawn = drawn[np.argsort(-self.jobs[drawn], kind="stable")]  # so that workers end together
        directions = options.sigma * rng.standard_normal((len(drawn), len(self.mean)))
        directions *= self.searched
        tasks = [
            (
                curriculum.scenarios[at].scenario,
                int(rng.integers(TRAINING_SEEDS)),
                [self._policy_at(self.mean + direction), self._policy_at(self.mean - direction)],
                (curriculum.scenarios[at].prices * curriculum.weights)[: len(LOSSES)],
            )
            for at, direction in zip(drawn, directions, strict=True)
        ]
        fitness, decisions, excess = map(
            np.array, zip(*self.context.workers.map(_play_pair, tasks), strict=True)
        )
        gate_prices = options.wait_penalty * GATE_PRICE * (1 + self.multipliers.values[drawn])
        fitness += (gate_prices[:, None] * np.log1p((excess + GATE_MARGIN).clip(0))).sum(axis=2)
        for at, pair in zip(drawn, excess.mean(axis=1), strict=True):
            self.multipliers.update(at, dict(zip(COSTS_BEHIND, pair, strict=True)))
        self.multipliers.values = self.multipliers.values.clip(max=LARGEST_MULTIPLIER)

        votes = ((fitness[:, 1] - fitness[:, 0]) / DECISIVE).clip(-1, 1)
        votes *= (curriculum.odds() / self.odds)[drawn]
        self.mean = self.mean + options.pace * STEP * (1 - 0.9 * progress) * votes @ directions
        self.average = self.average + (self.mean - self.average) * AVERAGING / (AVERAGING + number)
        figures = self.multipliers.figures() | {"median_fitness": float(np.median(fitness))}
        return max(1, int(decisions.sum())), figures

    def policy(self) -> Scorer:
        return self._policy_at(self.average)

    def state(self) -> Arrays:
        own = {name: getattr(self, name) for name in ("mean", "average", "units", "searched")}
        return own | {"multipliers": self.multipliers.values}

    def restore(self, state: Arrays) -> None:
        self.mean, self.average, self.units = state["mean"], state["average"], state["units"]
        self.searched, self.multipliers.values = state["searched"], state["multipliers"]

    def _policy_at(self, point: np.ndarray) -> Scorer:
        linear = self.units * BEND * np.sinh(point / BEND)
        return Scorer("ars", self.start._replace(linear=linear.astype(np.float32)))


def _feature_sizes(
    scenarios: list[Scenario], weights: Weights, rng: np.random.Generator
) -> np.ndarray:
    """Each feature's root mean square where it is not 0, at the start and after the warm-up."""
    squares, counts = np.zeros((2, len(CANDIDATE_FEATURES)))
    for scenario in scenarios:
        run = Run.start(scenario, int(rng.integers(TRAINING_SEEDS)))
        for until in (0, run.scenario.spec.warmup):
            play_baseline(run, "fair-share", until)
            rows = play_in_engine(run, weights, SAMPLED_DECISIONS, rng).tables["candidate"].rows
            squares += np.square(rows).sum(axis=0)
            counts += np.count_nonzero(rows, axis=0)
    return np.sqrt(squares / counts.clip(1))


def _play_pair(
    scenario: Scenario, seed: int, pair: list[Scorer], prices: np.ndarray
) -> tuple[list[float], int, list[list[float]]]:
    """Each one's fitness before the gates, their decisions, and each one's excess at each gate."""
    fresh = Run.start(scenario, seed)
    run = with_state(fresh, fresh.state.fork())
    play_baseline(run, "fair-share")
    reference, fitness, decisions, excess = outcome_of(run), [], 0, []
    for policy in pair:
        run = with_state(fresh, fresh.state.fork())
        policy.play(run)
        ours = outcome_of(run)
        # In logarithms, as scenarios are on the leaderboard.
        cost = np.log(prices @ (ours.losses + reference.floors) + 1e-12)
        large_wait = min(large_wait_ratio(ours.measures, reference.measures), 3)
        fitness.append(cost + LARGE_WAIT_PRICE * large_wait)
        decisions += run.state.world["decisions"]
        gates = gate_excess(ours.measures, reference.measures, scenario.spec.rules.tick)
        excess.append([gates.get(gate, -1) for gate in COSTS_BEHIND])
    return fitness, decisions, excess
