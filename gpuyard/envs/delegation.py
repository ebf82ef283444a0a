"""Fair share makes one kind of move in a policy's place, which shows what that kind is worth."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.observation.candidates import add_candidate, flag_picks, move_at
from gpuyard.sim.rules.moves import NO_MOVE, Move
from gpuyard.sim.tables.records import BY_LOST_WORK, BY_RANK, HOLD, NONE, START, UNALLOCATED, WAIT
from gpuyard.sim.tables.state import State

KINDS = ("nothing", "starts", "unallocated starts", "holds", "victims")
NOTHING, STARTS, UNALLOCATED_STARTS, HOLDS, VICTIMS = range(len(KINDS))


@kernel
def narrow_candidates(s: State, fair_share: Move, fifo: Move) -> None:
    """For starts and holds: fair share's move of that kind is the only one, or there is none. A
    hold that it would place before a start stays on offer."""
    world, kind = s.world, s.world.delegated
    if kind not in (STARTS, HOLDS) or world.must_move:
        return
    forced = fair_share if _kind_of(s, fair_share) == kind else _first_in_line(s, kind)
    count, world.candidate_count = world.candidate_count, 0
    for at in range(count):
        move = move_at(s, at)
        is_free = forced[0] == WAIT or (move == fair_share and kind == STARTS)
        if move == forced or (is_free and _kind_of(s, move) != kind):
            add_candidate(s, move, 0)
    world.must_move = forced[0] != WAIT
    flag_picks(s, fair_share, fifo)


@kernel
def in_its_place(s: State, move: Move) -> Move:
    """Victims go by rank, and unallocated jobs fill all that the policy leaves, oldest first."""
    if s.world.delegated == VICTIMS and move[3] == BY_LOST_WORK:
        return move[0], move[1], move[2], BY_RANK
    if s.world.delegated == UNALLOCATED_STARTS and _kind_of(s, move) in (
        NOTHING,
        UNALLOCATED_STARTS,
    ):
        return _first_in_line(s, UNALLOCATED_STARTS)
    return move


@inline
def _kind_of(s: State, move: Move) -> int:
    if move[0] in (WAIT, HOLD):
        return HOLDS if move[0] == HOLD else NOTHING
    return UNALLOCATED_STARTS if s.jobs[move[1]].job_class == UNALLOCATED else STARTS


@kernel
def _first_in_line(s: State, kind: int) -> Move:
    """Of the starts on offer, where fair share's own move is of another kind, which the policy may
    never make."""
    first, least = NO_MOVE, (0, 0, 0)
    for at in range(s.world.candidate_count):
        move, job = move_at(s, at), s.jobs[s.candidates[at].job]
        if move[0] == START and move[3] == BY_RANK and _kind_of(s, move) == kind:
            is_funded = kind == STARTS
            place = (s.branches[job.team].rank * is_funded, -job.priority * is_funded, move[1])
            if first[1] == NONE or place < least:
                first, least = move, place
    return first
