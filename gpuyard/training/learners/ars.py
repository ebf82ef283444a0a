"""`ars`: augmented random search (Mania et al., 2018) on the linear term of an `mlp`.

Each episode is played twice, with the weights moved in a random direction and in the opposite one,
and the weights take a small step towards the better. Any layers stay as they are.
"""

import dataclasses

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.episode import Episode
from gpuyard.envs.transitions import MAX_CANDIDATES
from gpuyard.policies.policy import Scorer, live_rows
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER
from gpuyard.training.learner import Arrays, LearnerContext
from gpuyard.training.learners.search import Search, play_scorers
from gpuyard.training.options import SearchOptions

# A pair whose fitness differs by `DECISIVE` or more moves the weights by `STEP` of its direction.
STEP, DECISIVE = 0.125, 0.5
# A weight's unit moves a score by this much where its feature is present. Beyond `BEND` units a
# weight moves in proportion to its size, since it then takes more to change a schedule.
UNIT, SMALLEST_FEATURE, BEND, SAMPLED_DECISIONS = 1 / 3, 0.25, 16, 5_000
AVERAGING = 4  # what is deployed is an average over about one update in this many, the latest


class RandomSearch(Search):
    def __init__(self, context: LearnerContext[SearchOptions]) -> None:
        super().__init__(context)
        scenarios = [each.scenario for each in context.curriculum.scenarios]
        sampling = dataclasses.replace(self.scorer(self.start.linear), sampling_seed=0)
        sizes = _feature_sizes(scenarios, sampling, context.rng(0))
        # Nothing can be learned of a feature that is never seen, so its weight is left alone.
        self.searched = self.kept & (sizes > 0)
        units = UNIT / sizes.clip(SMALLEST_FEATURE)
        self.mean = self.average = BEND * np.arcsinh(self.start.linear / units / BEND)
        self.units = units * self.kept
        # A scenario with many jobs is played less often, and then counts for more.
        self.jobs = np.array([len(scenario.jobs(0)) for scenario in scenarios])
        shares = context.curriculum.probabilities() / np.sqrt(
            self.jobs.clip(np.median(self.jobs) / 2)
        )
        self.probabilities = shares / shares.sum()

    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        curriculum, options = self.context.curriculum, self.context.options
        rng = self.context.rng(number)
        drawn = rng.choice(len(self.jobs), options.population // 2, p=self.probabilities)
        drawn = drawn[np.argsort(-self.jobs[drawn], kind="stable")]  # so that workers end together
        directions = options.sigma * rng.standard_normal((len(drawn), len(self.mean)))
        directions *= self.searched
        tasks = [
            (
                curriculum.scenarios[at].scenario,
                int(rng.integers(TRAINING_SEEDS)),
                [self._policy_at(self.mean + direction), self._policy_at(self.mean - direction)],
                curriculum.scenarios[at].prices,
                options,
            )
            for at, direction in zip(drawn, directions, strict=True)
        ]
        played = np.array([*self.context.workers.map(play_scorers, tasks)])
        fitness, decisions = played[..., 0], played[..., 1]
        votes = ((fitness[:, 1] - fitness[:, 0]) / DECISIVE).clip(-1, 1)
        votes *= (curriculum.probabilities() / self.probabilities)[drawn]
        self.mean = self.mean + options.pace * STEP * (1 - 0.9 * progress) * votes @ directions
        self.average = self.average + (self.mean - self.average) * AVERAGING / (AVERAGING + number)
        return max(1, int(decisions.sum())), {"median_fitness": float(np.median(fitness))}

    def policy(self) -> Scorer:
        return self._policy_at(self.average)

    def state(self) -> Arrays:
        names = ("mean", "average", "units", "searched", "sampling_seed")
        return {name: np.array(getattr(self, name)) for name in names}

    def restore(self, state: Arrays) -> None:
        self.mean, self.average, self.units = state["mean"], state["average"], state["units"]
        self.searched, self.sampling_seed = state["searched"], int(state["sampling_seed"])

    def _policy_at(self, point: np.ndarray) -> Scorer:
        return self.scorer(self.units * BEND * np.sinh(point / BEND))


def _feature_sizes(
    scenarios: list[Scenario], scorer: Scorer, rng: np.random.Generator
) -> np.ndarray:
    """Each feature's root mean square where it is not 0, at the start and after the warm-up."""
    squares, counts = np.zeros((2, len(CANDIDATE_FEATURES)))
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
