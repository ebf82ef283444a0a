"""The log of what happened. The run's files are made from it, and usage expires along it."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.state import State


@inline
def write(s: State, kind: int, job: int, host: int, value: int) -> None:
    entry = s.log[s.world.log_count]
    entry.time, entry.kind, entry.job, entry.host, entry.value = s.world.now, kind, job, host, value
    s.world.log_count += 1


@inline
def write_stay(s: State, kind: int, j: int, ending: int) -> None:
    """A stay begins or stops: all that is needed to take it out of the usage again."""
    s.log[s.world.log_count].pool = s.jobs[j].pool
    write(s, kind, j, ending, s.jobs[j].occupies)


@kernel
def log_is_full(s: State) -> bool:
    """When it is, the caller returns to Python for `State.grow_log` before the next move."""
    margins = 2 if s.world.guards else 1
    return s.world.log_count + margins * s.world.log_margin > len(s.log)


@kernel
def log_takes_a_move(s: State) -> bool:
    """Under guards a full log still takes some, for the moves that are made without asking."""
    return s.world.log_count + s.world.log_margin <= len(s.log)
