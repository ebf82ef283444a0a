"""The faults and repairs of a redrawn future. Of the scenario's listed events, none comes."""

import math

import numpy as np

from gpuyard.scenarios.failures import Failures
from gpuyard.scenarios.spec import Spec
from gpuyard.sim.build.future_jobs import RESERVED_SEEDS
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.tables.records import DOWN, DRAINING, OUTAGE, OUTAGES, PERSON, RESIZE
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import HOST_PHASE, set_timer


def tables(spec: Spec, state: State, end: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """`outages` and `resizes`. Call `begin` on the fork that gets them."""
    world, outages = state.world, []
    now = int(world["now"])
    if spec.failures is not None:
        # The time between faults has no memory, so they can be drawn as if from time 0.
        seed = RESERVED_SEEDS + int(rng.integers(RESERVED_SEEDS))
        outages = [
            (now + 1 + at, OUTAGES.index(kind), host, repair_after, now + 1 + since)
            for at, kind, host, repair_after, since in spec.failures.draw(
                len(state.hosts), max(0, end - now), seed
            )
        ]
        ahead = state.outages[world["outages_past"] :]
        outages += ahead[(ahead["kind"] == PERSON) & (ahead["since"] <= now)].tolist()
    # A pool that has lost GPUs gets them back as a host would.
    sizes = {pool: gpus for _, pool, gpus in state.resizes[: world["resizes_past"]].tolist()}
    resizes = [
        (now + 1 + math.floor(rng.exponential(_mean_repair(spec))), pool, whole)
        for pool, gpus in sorted(sizes.items())
        if gpus < (whole := state.pools["gpus"][pool])
    ]
    return {
        "outages": np.array(sorted(outages), OUTAGE),
        "resizes": np.array(sorted(resizes), RESIZE),
    }


def begin(spec: Spec, fork: State, rng: np.random.Generator) -> None:
    world = fork.world
    world["outages_past"] = world["resizes_past"] = 0
    world["log_margin"] += 4 * len(fork.outages)
    fork.grow_log()
    _set_repairs(fork, rng.exponential(_mean_repair(spec), len(fork.hosts)))


def _mean_repair(spec: Spec) -> int:
    return (
        spec.failures.repair_after
        if spec.failures
        else Failures.model_fields["repair_after"].default
    )


@entry
def _set_repairs(s: State, seconds: np.ndarray) -> None:
    for h in range(len(s.hosts)):
        host = s.hosts[h]
        if host.state == DOWN:
            host.repair_at = s.world.now + 1 + int(seconds[h])
            set_timer(s, len(s.jobs) + h, host.repair_at, HOST_PHASE)
        elif host.state == DRAINING:
            host.repair_after = 1 + int(seconds[h])
