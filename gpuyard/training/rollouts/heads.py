"""The heads of PPO's reward: one for each of the objective's losses, and one for a gate."""

import numpy as np

from gpuyard.sim.accounting.losses import DECLARED, LOSSES
from gpuyard.sim.tables.records import LARGE_GPUS

# The cost counts large jobs' waits by the GPU, and the gate on `wait_p90` by the job. Without that
# head, jobs of one host are put off for the sake of small ones, until the queue is days long.
HEADS = (*LOSSES, "large_jobs_queue")
BY_THE_JOB, SMALL_QUEUE, LARGE_QUEUE = (
    len(LOSSES),
    *map(LOSSES.index, ("small_queue", "large_queue")),
)
# That head's price as a part of a small job's. And since a move is credited for hours, while a
# gang waits for days, the part of its wait that is seen counts for more.
BY_THE_JOB_PRICE, LARGE_QUEUE_GAIN = 0.1, 2.5

# Each head's multiple of `discount_hours` and of `credit_hours`. To look further than a move's
# effects reach would add only noise. A loss that follows within the hour needs no critic, whose
# errors would reward putting a start off: the other forks are baseline enough.
_HOURS = np.array([*(loss.shows_after_hours for loss in DECLARED.values()), 1])
SHOWS_LATE = _HOURS > 1
DISCOUNT, CREDIT = np.where(SHOWS_LATE, _HOURS / 4, 1 / 6), _HOURS / 8


def head_prices(prices: np.ndarray) -> np.ndarray:
    """From the objective's price of each loss."""
    small, large = prices[SMALL_QUEUE], prices[LARGE_QUEUE]
    own = np.append(prices, BY_THE_JOB_PRICE * (small or LARGE_GPUS * large) * (large > 0))
    own[LARGE_QUEUE] *= LARGE_QUEUE_GAIN
    return own
