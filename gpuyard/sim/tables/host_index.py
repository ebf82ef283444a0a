"""Which hosts may have room for a job, so that a search need not visit the others.

For each kind of room and each power of two, a row of `s.host_bits` has a bit for each host. It is
set if the host has at least so many GPUs of that room, and may be set for a host that has fewer.
"""

from typing import Any

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.jit.instructions import bit_length, lowest_bit
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State

# Free GPUs; those and the unallocated jobs'; those and the unprotected jobs' too.
FREE, SOFT, CLEARABLE = range(KINDS := 3)


@kernel
def index_host(s: State, h: int) -> None:
    """Call this when a host's `free`, `soft` or `exposed` has changed."""
    host, words = s.hosts[h], _words(s)
    at, least = h >> 6, 1
    while at < len(s.host_bits):
        _set(s, at + FREE * words, h, host.free >= least)
        _set(s, at + SOFT * words, h, host.soft >= least)
        _set(s, at + CLEARABLE * words, h, host.soft + host.exposed >= least)
        at, least = at + KINDS * words, 2 * least


@inline
def next_host_with(s: State, pool: Any, kind: int, gpus: int, after: int) -> int:
    """A pool's next host that may have so many GPUs of a kind, or NONE. Begin `after` NONE."""
    row, h = ((bit_length(gpus) - 1) * KINDS + kind) * _words(s), max(after + 1, pool.first_host)
    while h < pool.end_host:
        rest = s.host_bits[row + (h >> 6)] >> (h & 63)
        if rest != 0:
            h += lowest_bit(rest)
            break
        h = (h | 63) + 1
    return h if h < pool.end_host else NONE


@inline
def _words(s: State) -> int:
    return (len(s.hosts) + 63) >> 6


@inline
def _set(s: State, at: int, h: int, value: bool) -> None:
    s.host_bits[at] = s.host_bits[at] & ~(1 << (h & 63)) | value << (h & 63)
