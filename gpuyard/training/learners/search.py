"""What `es` and `ars` share: scores that play whole episodes, judged by the objective."""

from collections.abc import Sequence

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.runs import with_state
from gpuyard.metrics import outcome_of
from gpuyard.policies.policy import Scorer
from gpuyard.policies.sampling import GREEDY
from gpuyard.policies.scorer import Weights
from gpuyard.scenarios import Scenario
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.sim.run import Run
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.starts import first_scorer
from gpuyard.training.options import SearchOptions


class Search:
    """It changes only the linear term of its `start`, and samples if that does."""

    def __init__(self, context: LearnerContext[SearchOptions]) -> None:
        self.context, start = context, first_scorer(context)
        self.start = start.weights
        self.sampling_seed = start.seed_of_draws
        self.kept = np.isin(list(CANDIDATE_FEATURES), context.features["candidate"])

    def scorer(self, linear: np.ndarray) -> Scorer:
        weights: Weights = self.start._replace(linear=linear.astype(np.float32))
        seed = None if self.sampling_seed == GREEDY else int(self.sampling_seed)
        return self.context.guarded(Scorer(self.context.options.algo, weights, sampling_seed=seed))


def play_scorers(
    scenario: Scenario,
    seed: int,
    scorers: Sequence[Scorer],
    prices: np.ndarray,
    options: SearchOptions,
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
