"""The hand-set linear score that a learner starts from with the option `first_guess`."""

import numpy as np

from gpuyard.sim.observation.features import CANDIDATE_FEATURES

# Round weights, from searches and by hand on validation seeds: start whatever can, with
# debug jobs, teams at risk and jobs on one host that have waited first; put large jobs on fast
# GPUs; evict cheaply; keep large holds, and renew them; and under pressure, serve small jobs and
# whoever is furthest behind.
FIRST_GUESS = {
    "starts_funded": 23,
    "starts_unallocated": 5,
    "holds": 7,
    "fair_share_pick": 2,
    "debug": 13,
    "large": -8,
    "gang": 5,
    "size": -1,
    "pool_fraction": 13,
    "long_wait": 8,
    "estimate": -3,
    "requeued": -2,
    "backlog": 2,
    "team_usage": -6,
    "team_shortfall": 4,
    "team_at_risk": 15,
    "large_x_estimate": -4,
    "pressed_start": 15,
    "pressed_shortfall": 71,
    "pressed_running": 2,
    "pressed_size": 6,
    "small_wait": 13,
    "pressed_small": 33,
    "host_wait": 10,
    "claimed_shortfall": 15,
    "claimed_small": -8,
    "slowness": 1,
    "slowness_x_size": -9,
    "soft_leftover": -3,
    "breaks_soft_host": -4,
    "outlasts_host": -3,
    "evicted_funded": -7,
    "largest_victim": -5,
    "victim_outranks": 3,
    "lost_work": -4,
    "lost_per_gpu": -2,
    "backfills": 3,
    "takes_over": -2,
    "taken_size": -10,
    "taken_cleared": -5,
    "delays_debug": -4,
    "delays_small": 2,
    "slowness_x_work": -6,
    "last_room": -1,
    "taken_wait": 2,
    "taken_at_risk": -4,
    "spare_size": 6,
    "spare_wait": 2,
    "spare_slowness": 1,
    "spare_leftover": -4,
    "spare_last_gpus": 1,
    "spare_headroom": -1,
    "hold_size": 13,
    "hold_time": -1,
    "hold_slowness": -1,
    "replaces": -7,
    "replaced_size": -14,
    "replaced_wait": -3,
    "replaced_time": 2,
    "replaced_rank": -1,
    "renews": 1,
    "renewal_gain": 10,
    "moves_pool": -2,
    "replaced_at_risk": -4,
    "inference": 2,
    "spans_racks": -6,
}


def first_guess() -> np.ndarray:
    return np.array([FIRST_GUESS.get(name, 0.0) for name in CANDIDATE_FEATURES], float)
