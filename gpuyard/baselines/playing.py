"""Playing a whole run under a baseline, in compiled code."""

from gpuyard.baselines.fair_share import fair_share
from gpuyard.baselines.fifo import fifo
from gpuyard.sim.compiling import entry
from gpuyard.sim.fitting import refresh
from gpuyard.sim.journal import log_is_full
from gpuyard.sim.moves import make_move
from gpuyard.sim.run import Run
from gpuyard.sim.state import State

BASELINES = {
    "fifo": "strictly by arrival; the head blocks the queue; no eviction",
    "fair-share": "the reference: our reading of Ai2's scheduler",
}
MOVES_PER_CALL = 200_000  # Python sees Ctrl-C only between calls


def play_baseline(run: Run, name: str) -> None:
    which = list(BASELINES).index(name)
    while not run.state.world["done"]:
        run.state.grow_log()
        _play(run.state, which)


@entry
def _play(s: State, which: int) -> None:
    for _ in range(MOVES_PER_CALL):
        if s.world.done or log_is_full(s):
            return
        refresh(s)
        make_move(s, fifo(s) if which == 0 else fair_share(s))
