"""The linear score that a learner starts from, unless it is given a policy or a teacher."""

import numpy as np

from gpuyard.sim.feature_names import CANDIDATE_FEATURES

# Round weights, from a search and then by hand on validation seeds: start whatever can, with
# debug jobs, teams at risk and jobs on one host that have waited first; put large jobs on fast
# GPUs; evict cheaply; keep large holds, and renew them; and under pressure, serve small jobs and
# whoever is furthest behind.
FIRST_GUESS = {
    "starts_funded": 20,
    "starts_unallocated": 3,
    "holds": 7,
    "debug": 9,
    "large": -6,
    "gang": 5,
    "pool_fraction": 8,
    "long_wait": 9,
    "estimate": -2,
    "team_usage": -5,
    "team_running": -2,
    "team_shortfall": 4,
    "team_at_risk": 17,
    "large_x_estimate": -4,
    "pressed_start": 15,
    "pressed_shortfall": 67,
    "pressed_size": 8,
    "small_wait": 11,
    "pressed_small": 30,
    "host_wait": 10,
    "claimed_shortfall": 15,
    "claimed_small": -8,
    "slowness": 2,
    "slowness_x_size": -9,
    "breaks_soft_host": -4,
    "outlasts_host": -3,
    "evicted_funded": -5,
    "largest_victim": -4,
    "lost_work": -3,
    "takes_over": -3,
    "taken_size": -7,
    "taken_cleared": -4,
    "taken_at_risk": -4,
    "delays_debug": -4,
    "slowness_x_work": -5,
    "spare_size": 7,
    "spare_headroom": -2,
    "spare_last_gpus": -2,
    "hold_size": 10,
    "hold_time": -3,
    "replaces": -7,
    "replaced_size": -13,
    "replaced_time": 2,
    "replaced_wait": -4,
    "replaced_at_risk": -6,
    "renews": 6,
    "renewal_gain": 11,
    "moves_pool": -4,
    "inference": 3,
    "spans_racks": -8,
}


def first_guess() -> np.ndarray:
    return np.array([FIRST_GUESS.get(name, 0.0) for name in CANDIDATE_FEATURES], float)
