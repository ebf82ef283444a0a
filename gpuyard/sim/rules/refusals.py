"""Searches for room that failed. Until the pool changes, one that failed for a funded job would
fail for any other that needs as much, and may evict nobody else."""

from typing import Any

from gpuyard.sim.accounting.usage import account, outranks
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.jit.instructions import bit_length
from gpuyard.sim.tables.state import State


@inline
def is_refused(s: State, j: int, p: int, need: Any) -> bool:
    for level in range(bit_length(need.gpus)):
        refusal = s.refusals[level * len(s.pools) + p]
        if refusal.made_at == s.pools[p].changes and _rules_out(s, refusal, s.jobs[j], p, need):
            return True
    return False


@inline
def _rules_out(s: State, refusal: Any, job: Any, p: int, need: Any) -> bool:
    needs_less = (need.gpus < refusal.gpus) | (need.hosts <= refusal.hosts)
    needs_less |= (need.cpus < refusal.cpus) | (need.memory < refusal.memory)
    if needs_less or need.barred != refusal.barred:
        return False
    # These follow the cases of `has_claim`.
    if s.world.evict_any or not s.world.preemption:
        return True
    if refusal.team == job.team or s.world.evict_by_priority:
        return job.priority <= refusal.priority
    own_victims_too = job.priority <= s.world.least_priority or account(s, job.team, p).over
    return own_victims_too and outranks(s, refusal.team, job.team, p)


@inline
def note_refusal(s: State, j: int, p: int, need: Any, hosts: int) -> None:
    """Keep the one that rules out more: that of the team with the better rank."""
    refusal, job = s.refusals[(bit_length(need.gpus) - 1) * len(s.pools) + p], s.jobs[j]
    if refusal.made_at != s.pools[p].changes or not outranks(s, refusal.team, job.team, p):
        refusal.made_at, refusal.team, refusal.priority = s.pools[p].changes, job.team, job.priority
        refusal.gpus, refusal.cpus, refusal.memory = need.gpus, need.cpus, need.memory
        refusal.barred, refusal.hosts = need.barred, hosts
