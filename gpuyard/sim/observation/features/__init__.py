"""What an agent sees. Every feature lies in [-1, 1], whatever the size of the cluster.

Each file here is a section of features. A section is 0 for the moves that it does not describe, so
that a linear score can weigh, say, size one way for a funded start and another way for a hold.
"Half at x" in a meaning marks an unbounded amount a, which is shown as a / (|a| + x).
"""

import numpy as np

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.observation.features import (
    cluster,
    funded_job,
    funded_start,
    hold,
    move,
    rare,
    timing,
    unallocated_start,
)
from gpuyard.sim.observation.features.columns import RELEASED_CANDIDATE, RELEASED_CLUSTER, in_order
from gpuyard.sim.observation.features.terms import Candidate
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import HOLD, UNALLOCATED
from gpuyard.sim.tables.state import State

SECTIONS = [
    file.SECTION for file in (move, funded_job, funded_start, unallocated_start, hold, rare, timing)
]
_DECLARED = {name: text for each in SECTIONS for name, text in each.meanings.items()}
CANDIDATE_FEATURES = in_order(_DECLARED, RELEASED_CANDIDATE)
CLUSTER_FEATURES = in_order(cluster.SECTION.meanings, RELEASED_CLUSTER)
CANDIDATE_COLUMNS, CLUSTER_COLUMNS = len(CANDIDATE_FEATURES), len(CLUSTER_FEATURES)

(
    _write_move,
    _write_job,
    _write_start,
    _write_unallocated,
    _write_hold,
    _write_rare,
    _write_timing,
) = (section.writer(CANDIDATE_FEATURES) for section in SECTIONS)
_write_cluster = cluster.SECTION.writer(CLUSTER_FEATURES)


@kernel
def describe(s: State, rows: np.ndarray, cluster_row: np.ndarray) -> None:
    """Write a row of features for each candidate, and the cluster's row."""
    _write_cluster(s, cluster.totals(s), cluster_row)
    for at in range(s.world.candidate_count):
        offered, row = s.candidates[at], rows[at]
        verb, j, p = offered.verb, offered.job, offered.pool
        job = s.jobs[j]
        plan = s.plans[0] if verb == HOLD else plan_summary(s, verb, j, p, offered.victims)
        group, team, need = s.groups[job.group], s.branches[job.team], need_of(s, job.group, p)
        c = Candidate(offered, job, group, team, s.pools[p], need, plan, cluster_row)
        for column in range(CANDIDATE_COLUMNS):
            row[column] = 0.0
        _write_move(s, c, row)
        if s.world.has_rare_features:
            _write_rare(s, c, row)
        if job.job_class == UNALLOCATED:
            _write_unallocated(s, c, row)
            continue
        _write_job(s, c, row)
        if verb == HOLD:
            _write_hold(s, c, row)
        else:
            _write_start(s, c, row)
            _write_timing(s, c, row)
