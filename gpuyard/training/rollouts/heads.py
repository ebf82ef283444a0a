"""The heads of PPO's reward: one for each of the objective's losses, and two that shape it."""

import numpy as np

from gpuyard.sim.accounting.losses import DECLARED, LOSSES
from gpuyard.sim.tables.records import LARGE_GPUS

# The cost counts large jobs' waits by the GPU, and the gate on `wait_p90` by the job. Without that
# head, jobs of one host are put off for the sake of small ones, until the queue is days long.
HEADS = (*LOSSES, "large_jobs_queue", "large_backlog")
WASTE, SMALL_QUEUE, LARGE_QUEUE, BY_THE_JOB, BACKLOG = map(
    HEADS.index, ("waste", "small_queue", "large_queue", "large_jobs_queue", "large_backlog")
)
# That head's price as a part of a small job's. And since a move is credited for hours, while a
# gang waits for days, the part of its wait that is seen counts for more.
BY_THE_JOB_PRICE, LARGE_QUEUE_GAIN = 0.1, 2.5
# A large job's start wastes its victims' work whenever it comes, but to a head that looks less than
# an hour ahead, a start that is put off seems saved. So the GPUs that large jobs wait for are a
# potential (Ng et al., 1999): a job is charged when it queues, and paid back when it starts. The
# charges come to this part of fair share's cost.
BACKLOG_SHARE = 0.2

# Each head's multiple of `discount_hours` and of `credit_hours`. To look further than a move's
# effects reach would add only noise. A loss that follows within the hour needs no critic, whose
# errors would reward putting a start off: the other forks are baseline enough.
_HOURS = np.array([*(loss.shows_after_hours for loss in DECLARED.values()), 1, 1])
SHOWS_LATE = _HOURS > 1
DISCOUNT, CREDIT = np.where(SHOWS_LATE, _HOURS / 4, 1 / 6), _HOURS / 8


def head_prices(prices: np.ndarray, large_arrivals: float) -> np.ndarray:
    """From the objective's price of each loss, and the GPUs that large jobs ask for in an hour."""
    small, large = prices[SMALL_QUEUE], prices[LARGE_QUEUE]
    by_the_job = BY_THE_JOB_PRICE * (small or LARGE_GPUS * large)
    backlog = BACKLOG_SHARE / large_arrivals if large_arrivals and prices[WASTE] else 0
    own = np.append(prices, [by_the_job, backlog] if large else [0, 0])
    own[LARGE_QUEUE] *= LARGE_QUEUE_GAIN
    return own
