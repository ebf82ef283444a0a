"""What `es` and `ars` share: scores that play whole episodes, judged by the objective."""

import numpy as np

from gpuyard.policies.policy import Scorer
from gpuyard.policies.sampling import GREEDY
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.starts import first_scorer
from gpuyard.training.options import SearchOptions


class Search:
    """It changes the linear term of its `start`, and samples if that does."""

    def __init__(self, context: LearnerContext[SearchOptions]) -> None:
        self.context, start = context, first_scorer(context)
        self.start = start.weights
        self.sampling_seed = start.seed_of_draws
        self.kept = np.isin(list(CANDIDATE_FEATURES), context.features["candidate"])

    def scorer(self, linear: np.ndarray) -> Scorer:
        weights = self.start._replace(linear=linear.astype(np.float32))
        seed = None if self.sampling_seed == GREEDY else int(self.sampling_seed)
        return self.context.guarded(Scorer(self.context.options.algo, weights, sampling_seed=seed))
