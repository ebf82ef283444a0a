"""A policy that picks hosts: fair share's move, with each small job beside the longest ones.

gpuyard eval ai2-88 --policy examples/pick_hosts.py:policy --seeds 1000000:1000005 --out runs/hosts
"""

import numpy as np

import gpuyard


def policy(obs, view):
    if not view.candidates.fair_share.any():
        return 0
    action = 1 + view.candidates.fair_share.argmax()
    move = view.candidates[action - 1]
    job = view.jobs[view.jobs.job.searchsorted(move.job)]
    if move.verb != "start" or not job.funded or job.gpus >= 8:
        return action
    # When each host should be clear of funded jobs. A job with no estimate has no known end.
    placed = view.jobs[view.jobs.job.searchsorted(view.placements.job)]
    busy_until = np.zeros(len(view.hosts))
    ends = np.nan_to_num(placed.estimated_end, nan=np.inf)
    np.maximum.at(busy_until, view.placements.host[placed.funded], ends[placed.funded])
    for host in np.argsort(-busy_until, kind="stable"):
        named = gpuyard.Candidate(move.job, move.pool, hosts=[host])
        if view.fault(named) is None:
            return named
    return action
