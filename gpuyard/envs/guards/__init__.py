"""Guards: named rules that take moves off an agent's list, whatever it has learned."""

from collections.abc import Iterable

from gpuyard.envs.guards import no_starvation, priority, steady_holds
from gpuyard.errors import InputError, suggest
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.tables.state import State

GUARDS = ("priority", "no-starvation", "steady-holds")
PRIORITY, NO_STARVATION, STEADY_HOLDS = (1 << at for at in range(len(GUARDS)))
SAFEGUARDS = GUARDS[:2]  # what any site expects of a scheduler


def check_guards(names: str | Iterable[str]) -> tuple[str, ...]:
    """The same guards in their usual order."""
    given = [names] if isinstance(names, str) else list(names)
    for name in given:
        if name not in GUARDS:
            raise InputError(f"guards: no guard is called {name!r}; {suggest(str(name), GUARDS)}")
    return tuple(name for name in GUARDS if name in given)


def guard_bits(names: Iterable[str]) -> int:
    return sum(1 << GUARDS.index(name) for name in names)


def impose(state: State, guards: Iterable[str], predicts: bool) -> None:
    """From now on a run has these guards, and predicted durations, beside what it had."""
    state.world["guards"] |= guard_bits(guards)
    state.world["predicts"] |= predicts


@inline
def begin_decision(s: State, fair_share: Move) -> None:
    """Call this before `allows`."""
    is_guarded = s.world.guards & NO_STARVATION != 0
    s.world.handed_over = is_guarded and no_starvation.hands_over(s, fair_share)
    s.world.must_move = s.world.handed_over or (is_guarded and no_starvation.has_clear_hold(s))


@inline
def allows(s: State, move: Move) -> bool:
    """For any move but fair share's own, which no guard takes off the list."""
    guards = s.world.guards
    return guards == 0 or (
        (guards & STEADY_HOLDS == 0 or steady_holds.allows(s, move))
        and (guards & NO_STARVATION == 0 or no_starvation.allows(s, move))
        and (guards & PRIORITY == 0 or priority.allows(s, move))
    )
