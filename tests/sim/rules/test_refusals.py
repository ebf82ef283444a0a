import numpy as np

import gpuyard
from gpuyard.envs.episode import Episode
from gpuyard.envs.transitions import DONE, MAX_CANDIDATES
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.rules.feasibility import has_room
from gpuyard.sim.rules.refusals import is_refused
from gpuyard.sim.run import Run
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import NONE, UNALLOCATED
from tests.strategies import draw_whole_cluster


@entry
def has_need(s, g, p):
    group = s.groups[g]
    return group.length > 0 and group.job_class != UNALLOCATED and need_of(s, g, p).hosts > 0


@entry
def refusals_after_a_search(s, g, p):
    """How many other groups it rules out, and how many of those have room after all."""
    refused = wrongly = 0
    for other in range(len(s.groups)):
        if other != g and has_need(s, other, p):
            s.pools[p].changes += 1
            has_room(s, s.groups[g].head, p, need_of(s, g, p))
            if is_refused(s, s.groups[other].head, p, need_of(s, other, p)):
                s.pools[p].changes += 1
                refused += 1
                wrongly += has_room(s, s.groups[other].head, p, need_of(s, other, p))[0]
    return refused, wrongly


def test_a_failed_search_rules_out_only_jobs_that_have_no_room():
    rng, counts = np.random.default_rng(0), np.zeros(2, int)
    for seed in range(80):
        episode = Episode(
            Run.start(gpuyard.load_scenario(draw_whole_cluster(seed)), 0), MAX_CANDIDATES
        )
        state = episode.run.state
        while not episode.status & DONE:
            for g in np.flatnonzero(state.groups["head"] != NONE).tolist():
                for p in range(len(state.pools)):
                    if has_need(state, g, p):
                        counts += refusals_after_a_search(state, g, p)
            episode.step(int(rng.choice(np.flatnonzero(episode.mask()))))
    refused, wrongly = counts
    assert refused > 1000
    assert wrongly == 0
