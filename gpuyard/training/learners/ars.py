"""`ars`: augmented random search (Mania et al., 2018) on the linear term of an `mlp`.

An episode is played with the weights moved in a random direction and in the opposite one, and the
weights take a small step towards the better.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.episode import Episode
from gpuyard.envs.runs import with_state
from gpuyard.envs.transitions import MAX_CANDIDATES
from gpuyard.metrics import Outcome, outcome_of
from gpuyard.policies.policy import Scorer, live_rows
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.gate_prices import GatePrices, gated
from gpuyard.training.learners.search import Search
from gpuyard.training.options import SearchOptions

PAIRS = 2  # that share an episode's jobs, its warm-up and fair share's run
# A pair moves the weights by `STEP` of its direction for each unit by which its fitness differs,
# up to `DECISIVE`: one unlucky gang can double a loss.
STEP, DECISIVE = 0.35, 0.3
# A weight's unit moves a score by this much where its feature is present. Beyond `BEND` units a
# weight moves in proportion to its size, since it then takes more to change a schedule.
UNIT, SMALLEST_FEATURE, BEND, SAMPLED_DECISIONS = 1 / 3, 0.25, 16, 5_000
AVERAGING = 4  # what is deployed is an average over about one update in this many, the latest


class RandomSearch(Search):
    def __init__(self, context: LearnerContext[SearchOptions]) -> None:
        super().__init__(context)
        start, scenarios = self.start, [each.scenario for each in context.curriculum.scenarios]
        sampling = dataclasses.replace(self.scorer(start.linear), sampling_seed=0)
        sizes = _feature_sizes(scenarios, sampling, context.rng(0))
        # Nothing can be learned of a feature that is never seen, so its weight is left alone.
        self.searched = self.kept & (sizes > 0)
        units = UNIT / sizes.clip(SMALLEST_FEATURE)
        self.mean = self.average = BEND * np.arcsinh(start.linear / units / BEND)
        self.units = units * self.kept
        # A scenario that takes long is played less often, and then counts for more.
        self.work = np.array([len(each.jobs(0)) * each.spec.gpus**0.5 for each in scenarios])
        shares = context.curriculum.probabilities() / np.sqrt(
            self.work.clip(np.median(self.work) / 2)
        )
        self.probabilities = shares / shares.sum()
        self.gate_prices = GatePrices(len(scenarios))

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        curriculum, options = self.context.curriculum, self.context.options
        rng = self.context.rng(number)
        drawn = rng.choice(len(self.work), options.population // (2 * PAIRS), p=self.probabilities)
        drawn = drawn[np.argsort(-self.work[drawn], kind="stable")]  # so that workers end together
        directions = options.sigma * rng.standard_normal((len(drawn), PAIRS, *self.mean.shape))
        directions *= self.searched
        tasks = [
            (
                curriculum.scenarios[at].scenario,
                int(rng.integers(TRAINING_SEEDS)),
                self._policy_at(self.mean),
                [self._policy_at(self.mean + sign * each) for each in own for sign in (1, -1)],
            )
            for at, own in zip(drawn, directions, strict=True)
        ]
        played, decisions = zip(*self.context.workers.map(_play, tasks), strict=True)
        votes = np.array([self._votes(at, *own) for at, own in zip(drawn, played, strict=True)])
        votes *= (curriculum.probabilities() / self.probabilities)[drawn, None]
        step = np.einsum("ep,epf->f", votes, directions)
        self.mean = self.mean + options.pace * STEP * (1 - 0.9 * progress) * step
        self.average = self.average + (self.mean - self.average) * AVERAGING / (AVERAGING + number)
        return max(1, sum(decisions)), {"mean_vote": float(np.abs(votes).mean())}

    def _votes(self, at: int, reference: Outcome, *runs: Outcome) -> np.ndarray:
        """For each pair of runs of a scenario, by how much the first is the fitter."""
        scenario, options = self.context.curriculum.scenarios[at], self.context.options
        costs = np.array([run.losses + reference.floors for run in runs]) @ scenario.prices
        measures = np.array([gated(run.measures) for run in runs])
        self.gate_prices.hear(at, measures.mean(axis=0), gated(reference.measures))
        prices = self.gate_prices.of(at, scenario.scenario.spec.rules.tick)
        prices *= options.wait_penalty * options.goal.has_gates
        fitness = costs / (costs.mean() or 1) + np.nan_to_num(prices * measures).sum(axis=1)
        return (fitness[1::2] - fitness[::2]).clip(-DECISIVE, DECISIVE)

    def policy(self) -> Scorer:
        return self._policy_at(self.average)

    def state(self) -> Arrays:
        names = ("mean", "average", "units", "searched", "sampling_seed")
        own = {name: np.array(getattr(self, name)) for name in names}
        return own | {"gate_means": self.gate_prices.table}

    def restore(self, state: Arrays) -> None:
        self.mean, self.average, self.units = state["mean"], state["average"], state["units"]
        self.searched, self.sampling_seed = state["searched"], int(state["sampling_seed"])
        self.gate_prices.table[:] = state.get("gate_means", 0)

    def _policy_at(self, point: np.ndarray) -> Scorer:
        return self.scorer(self.units * BEND * np.sinh(point / BEND))


def _play(
    scenario: Scenario, seed: int, centre: Scorer, scorers: Sequence[Scorer]
) -> tuple[list[Outcome], int]:
    """Fair share's outcome and then each scorer's, and the decisions that were made. `centre`
    plays the scorers' warm-up."""
    shared = Run.start(scenario, seed, recorded=False)
    play_baseline(run := with_state(shared, shared.state.fork()), "fair-share")
    centre.play(shared, scenario.spec.warmup)
    outcomes, decisions = [outcome_of(run)], (before := int(shared.state.world["decisions"]))
    for scorer in scorers:
        scorer.play(run := with_state(shared, shared.state.fork()))
        outcomes.append(outcome_of(run))
        decisions += int(run.state.world["decisions"]) - before
    return outcomes, decisions


def _feature_sizes(
    scenarios: list[Scenario], scorer: Scorer, rng: np.random.Generator
) -> np.ndarray:
    """Each feature's root mean square where it is not 0, at the start and after the warm-up."""
    squares, counts = np.zeros((2, CANDIDATE_COLUMNS))
    for scenario in scenarios:
        scorer.take_charge(run := Run.start(scenario, int(rng.integers(TRAINING_SEEDS))))
        for until in (0, run.scenario.spec.warmup):
            play_baseline(run, "fair-share", until)
            episode = Episode(run, MAX_CANDIDATES)
            for _ in range(SAMPLED_DECISIONS):
                if not episode.goes_on(NEVER):
                    break
                rows = live_rows(episode.observation)
                squares += np.square(rows).sum(axis=0)
                counts += np.count_nonzero(rows, axis=0)
                episode.step(scorer(episode.observation, episode.view))
    return np.sqrt(squares / counts.clip(1))
