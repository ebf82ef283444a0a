"""From one decision to the next, in compiled code. Action 0 waits; action k takes offer k - 1."""

import numpy as np

from gpuyard.baselines.fair_share import fair_share
from gpuyard.baselines.fifo import fifo
from gpuyard.sim.accounting.totals import read_losses
from gpuyard.sim.clock import advance, next_event
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.observation.candidates import (
    add_candidate,
    anything_fits,
    flag_picks,
    is_legal,
    list_candidates,
    move_at,
)
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, describe
from gpuyard.sim.rules.feasibility import refresh
from gpuyard.sim.rules.moves import NO_MOVE
from gpuyard.sim.step import make_move
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.records import LOSSES, NEVER, WAIT
from gpuyard.sim.tables.state import State, state_at

MAX_CANDIDATES = 128  # candidates in an observation, unless the user asks for another number
# An action that only observes: for a run's first decision, or after the offers were replaced.
BEGIN, LOOK = -(2**62), -(2**62) + 1
# The bits of what `step` returns.
DONE, FULL_LOG, MASKED = 1, 2, 4
# A row of totals is the five losses and then the time.
TIME = len(LOSSES)


@entry
def find_candidates(s: State, max_candidates: int) -> bool:
    """List the candidates, unless no job could start and fair share would hold nothing."""
    refresh(s)
    pick = fair_share(s)
    if pick[0] == WAIT and not anything_fits(s):
        s.world.candidate_count = 0
        return False
    list_candidates(s, pick, fifo(s, True), max_candidates)
    s.world.fair_share_waits = pick[0] == WAIT
    s.world.can_wait = next_event(s) != NEVER
    return True


@kernel
def reach_decision(s: State, max_candidates: int) -> None:
    """Skip the instants with nothing to choose."""
    world = s.world
    while not world.done:
        if find_candidates(s, max_candidates):
            return
        advance(s)
    world.candidate_count = 0
    world.can_wait = world.fair_share_waits = True


@kernel
def act(s: State, action: int, max_candidates: int) -> None:
    """Take a legal action, and go on to the next decision."""
    if not s.world.done:
        make_move(s, move_at(s, action - 1) if action > 0 else NO_MOVE)
        s.world.decisions += 1
    reach_decision(s, max_candidates)


@entry
def step(
    s: State,
    action: int,
    rows: np.ndarray,
    cluster: np.ndarray,
    mask: np.ndarray,
    totals: np.ndarray,
) -> int:
    """Act, and write the next observation into zeroed arrays. A masked action waits if it can."""
    world, status = s.world, 0
    if action == BEGIN:
        reach_decision(s, len(rows))
    elif action != LOOK:
        if not (0 < action <= world.candidate_count or (action == 0 and world.can_wait)):
            action, status = 0 if world.can_wait else 1, MASKED
        act(s, action, len(rows))
    describe(s, rows, cluster)
    mask[0] = world.can_wait
    for at in range(world.candidate_count):
        mask[1 + at] = 1
    read_losses(s, totals)
    totals[TIME] = world.now
    return status | DONE * world.done | FULL_LOG * log_is_full(s)


@entry
def step_batch(
    addresses: np.ndarray,
    actions: np.ndarray,
    rows: np.ndarray,
    used: np.ndarray,
    cluster: np.ndarray,
    mask: np.ndarray,
    totals: np.ndarray,
    status: np.ndarray,
) -> None:
    """`used` has how many of each environment's `rows` are left over from an earlier step."""
    for at in range(len(addresses)):
        s = state_at(addresses[at])
        for column in range(CANDIDATE_COLUMNS):
            if rows[at, len(rows[at]) - 1, column] != 0:  # the caller has written in the padding
                used[at] = len(rows[at])
        status[at] = step(s, actions[at], rows[at], cluster[at], mask[at], totals[at])
        for row in range(s.world.candidate_count, used[at]):
            for column in range(CANDIDATE_COLUMNS):
                rows[at, row, column] = 0
        used[at] = s.world.candidate_count


@entry
def replace_candidates(s: State, moves: np.ndarray, max_candidates: int) -> int:
    """Offer the legal ones of `moves`. Where that would leave no action, the offers stand."""
    before = s.world.candidate_count
    s.world.candidate_count = 0
    for at in range(len(moves)):
        move = (moves[at, 0], moves[at, 1], moves[at, 2], moves[at, 3])
        if s.world.candidate_count < max_candidates and is_legal(s, move):
            add_candidate(s, move, 0)
    if s.world.candidate_count == 0 and not s.world.can_wait:
        s.world.candidate_count = before
    flag_picks(s, fair_share(s), fifo(s, True))
    return s.world.candidate_count
