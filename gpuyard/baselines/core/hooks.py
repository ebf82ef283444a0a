"""Each hook as one kernel, which calls the baseline's own or else the default here."""

import math
from typing import Any

from gpuyard.baselines.core import fair_share_order
from gpuyard.baselines.core.registry import hook
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.rules.moves import NO_MOVE, Move
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State


@inline
def _wait(s: State, o: Any) -> Move:
    return NO_MOVE


@inline
def _by_age(s: State, o: Any, j: int) -> tuple[float, float]:
    return 0.0, 0.0


@inline
def _any_key(s: State, o: Any, bundle: Any) -> tuple[float, float]:
    return -math.inf, -math.inf


@inline
def _nothing(s: State, o: Any, *arguments: int) -> None:
    pass


@inline
def _oldest(s: State, o: Any, g: int) -> int:
    return s.groups[g].head


@inline
def _always(s: State, o: Any, j: int) -> bool:
    return True


@inline
def _any_pool(s: State, o: Any, j: int, p: int) -> float:
    return 0.0


@inline
def _spared(s: State, o: Any, j: int, victim: int) -> int:
    return NONE


@inline
def _oldest_unallocated(s: State, o: Any) -> int:
    return fair_share_order.fill(s)


next_move = hook("next_move", _wait)
sort_key = hook("sort_key", _by_age)
least_key = hook("least_key", _any_key)
prepare = hook("prepare", _nothing)
first_in_group = hook("first_in_group", _oldest)
admits = hook("admits", _always)
pool_key = hook("pool_key", _any_pool)
prepare_victims = hook("prepare_victims", _nothing)
eviction_order = hook("eviction_order", _spared)
fill = hook("fill", _oldest_unallocated)
