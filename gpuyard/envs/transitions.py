"""From one decision to the next, in compiled code. Action 0 waits; action k takes offer k - 1."""

import numpy as np

from gpuyard.baselines.fair_share import fair_share
from gpuyard.baselines.fifo import fifo
from gpuyard.envs.delegation import in_its_place, narrow_candidates
from gpuyard.envs.guards import allows, begin_decision
from gpuyard.envs.offers import anything_fits, list_candidates
from gpuyard.sim.accounting.losses import LOSSES, read_losses
from gpuyard.sim.clock import advance, next_event
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.observation.candidates import add_candidate, flag_picks, is_legal, move_at
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, describe
from gpuyard.sim.rules.feasibility import refresh
from gpuyard.sim.rules.moves import NO_MOVE, Move
from gpuyard.sim.step import make_move
from gpuyard.sim.tables.event_log import log_is_full, log_takes_a_move
from gpuyard.sim.tables.records import INT, NEVER, REAL, WAIT
from gpuyard.sim.tables.state import State, state_at

MAX_CANDIDATES = 128  # candidates in an observation, unless the user asks for another number
# Actions that are not an agent's. BEGIN goes on to a run's first decision, and RESUME to its next
# one after a policy has played it. LOOK only observes. SKIP waits, as a part of the last step.
BEGIN, LOOK, SKIP, RESUME = range(-(2**62), -(2**62) + 4)
# The bits of what `step` returns.
DONE, FULL_LOG, MASKED, HAS_HORIZON = 1, 2, 4, 8
# A row of totals is the losses and then the time.
TIME = len(LOSSES)
# An episode's account: its totals before and after the last step, and their difference.
PROGRESS = np.dtype(
    [("steps", INT), ("status", INT), ("reward", REAL), ("prices", REAL, TIME)]
    + [(name, REAL, TIME + 1) for name in ("before", "totals", "growth")]
)


@entry
def find_candidates(s: State, max_candidates: int) -> bool:
    """List the candidates, unless no job could start and fair share would hold nothing, or the
    guards allow none."""
    refresh(s)
    pick = fair_share(s)
    if pick[0] == WAIT and not anything_fits(s):
        s.world.candidate_count = 0
        return False
    begin_decision(s, pick)
    list_candidates(s, pick, fifo(s, True), max_candidates)
    if s.world.delegated:
        narrow_candidates(s, pick, fifo(s, True))
    s.world.fair_share_waits = pick[0] == WAIT
    update_can_wait(s)
    return s.world.candidate_count > 0


@entry
def update_can_wait(s: State) -> None:
    """Also for a fork, whose future may hold no event where the original's did."""
    s.world.can_wait = s.world.done or (next_event(s) != NEVER and not s.world.must_move)


@kernel
def reach_decision(s: State, max_candidates: int) -> None:
    """Skip the instants with nothing to choose. Under guards, one legal move is no choice."""
    world = s.world
    while not world.done and world.now < world.pause:
        if not find_candidates(s, max_candidates):
            advance(s)
        elif world.guards and world.candidate_count + world.can_wait == 1 and log_takes_a_move(s):
            make_move(s, move_at(s, 0))
        else:
            return
    world.candidate_count = 0
    world.can_wait = world.fair_share_waits = True


@kernel
def act(s: State, action: int, max_candidates: int) -> None:
    """Take a legal action, and go on to the next decision."""
    if not s.world.done:
        move = move_at(s, action - 1) if action > 0 else NO_MOVE
        make_move(s, in_its_place(s, move) if s.world.delegated else move)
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
    """Act, and write the next observation into zeroed arrays. A masked action waits if it can.

    Given no `rows`, it skips the features.
    """
    world, status = s.world, HAS_HORIZON * (s.world.horizon < NEVER)
    if action == BEGIN:
        reach_decision(s, len(mask) - 1)
    elif action != LOOK:
        if not (0 < action <= world.candidate_count or (action == 0 and world.can_wait)):
            action, status = 0 if world.can_wait else 1, status | MASKED
            world.illegal_actions += not world.done
        act(s, action, len(mask) - 1)
    if len(rows):
        describe(s, rows, cluster)
    mask[0] = world.can_wait
    for at in range(world.candidate_count):
        mask[1 + at] = 1
    read_losses(s, totals)
    totals[TIME] = world.now
    return status | DONE * world.done | FULL_LOG * log_is_full(s)


@entry
def step_episode(
    s: State,
    action: int,
    rows: np.ndarray,
    cluster: np.ndarray,
    mask: np.ndarray,
    progress: np.ndarray,
) -> int:
    """`step`, keeping the episode's account in the first row of `progress`."""
    own = progress[0]
    if action not in (BEGIN, LOOK, SKIP):
        # What is lost before the first decision counts in the first step.
        for at in range(TIME + 1 if own.steps else 0):
            own.before[at] = own.totals[at]
        own.steps, own.status = own.steps + 1, 0
    action = BEGIN if action == RESUME else 0 if action == SKIP else action
    own.status = own.status & MASKED | step(s, action, rows, cluster, mask, own.totals)
    own.reward = 0.0
    for at in range(TIME + 1 if own.steps else 0):
        own.growth[at] = own.totals[at] - own.before[at]
    for at in range(TIME):
        own.reward -= own.prices[at] * own.growth[at]
    return own.status


@entry
def step_batch(
    addresses: np.ndarray,
    actions: np.ndarray,
    rows: np.ndarray,
    used: np.ndarray,
    cluster: np.ndarray,
    mask: np.ndarray,
    progress: np.ndarray,
) -> None:
    """`used` has how many of each environment's `rows` are left over from an earlier step."""
    places = rows.shape[1]
    for at in range(len(addresses)):
        s = state_at(addresses[at])
        for column in range(CANDIDATE_COLUMNS if places else 0):
            if rows[at, places - 1, column] != 0:  # the caller has written in the padding
                used[at] = places
        step_episode(s, actions[at], rows[at], cluster[at], mask[at], progress[at:])
        for row in range(s.world.candidate_count, used[at]):
            for column in range(CANDIDATE_COLUMNS):
                rows[at, row, column] = 0
        used[at] = min(places, s.world.candidate_count)


@entry
def guards_allow(s: State, move: Move) -> bool:
    """For a legal move that need not be on the list."""
    pick = fair_share(s)
    return move == pick or allows(s, move)


@entry
def replace_candidates(s: State, moves: np.ndarray, max_candidates: int) -> int:
    """Offer those of `moves` that are legal, and that the guards allow. Where that would leave no
    action, the offers stand."""
    before, pick = s.world.candidate_count, fair_share(s)
    begin_decision(s, pick)
    s.world.can_wait &= not s.world.must_move
    s.world.candidate_count = 0
    for at in range(len(moves)):
        move = (moves[at, 0], moves[at, 1], moves[at, 2], moves[at, 3])
        has_room = s.world.candidate_count < max_candidates
        if has_room and is_legal(s, move) and (move == pick or allows(s, move)):
            add_candidate(s, move, 0)
    if s.world.candidate_count == 0 and not s.world.can_wait:
        s.world.candidate_count = before
    flag_picks(s, pick, fifo(s, True))
    return s.world.candidate_count
