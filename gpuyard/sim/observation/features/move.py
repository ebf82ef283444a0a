"""What kind of move a candidate is."""

from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import Candidate
from gpuyard.sim.tables.records import HOLD, UNALLOCATED
from gpuyard.sim.tables.state import State

SECTION = Section("every move")
feature = SECTION.feature


@feature("1 if it starts a funded job")
def starts_funded(s: State, c: Candidate) -> float:
    return c.move.verb != HOLD and c.job.job_class != UNALLOCATED


@feature("1 if it starts an unallocated job")
def starts_unallocated(s: State, c: Candidate) -> float:
    return c.move.verb != HOLD and c.job.job_class == UNALLOCATED


@feature("1 if it holds hosts")
def holds(s: State, c: Candidate) -> float:
    return c.move.verb == HOLD


@feature("1 if this is the move that fair share would make")
def fair_share_pick(s: State, c: Candidate) -> float:
    return c.move.fair_share


@feature("1 if this is the move that FIFO would make")
def fifo_pick(s: State, c: Candidate) -> float:
    return c.move.fifo
