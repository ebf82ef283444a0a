"""The nodes and edges of many decisions, each kind in one table without padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuyard.envs.observations import graph_parts
from gpuyard.sim.observation.graph import EDGES


class Table(NamedTuple):
    """The decisions' rows, end to end. An edge numbers its two nodes within their decision."""

    rows: np.ndarray
    counts: np.ndarray

    def locate(self, picked: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a table of the picked decisions alone: where each of its rows comes from, which of
        the picked owns it, and each one's first row."""
        counts = self.counts[picked]
        firsts, owner = counts.cumsum() - counts, np.repeat(np.arange(len(picked)), counts)
        shifts = (self.counts.cumsum() - self.counts)[picked] - firsts
        return np.arange(len(owner)) + shifts[owner], owner, firsts

    def take(self, picked: np.ndarray) -> "Table":
        return Table(self.rows[self.locate(picked)[0]], self.counts[picked])


Tables = dict[str, Table]


def join(parts: Sequence[Tables]) -> Tables:
    return {
        name: Table(*map(np.concatenate, zip(*(part[name] for part in parts), strict=True)))
        for name in parts[0]
    }


def graph_tables(addresses: np.ndarray, reads: Sequence[str]) -> Tables:
    """Those that a network `reads`, for the states at these addresses."""
    graph, tables = graph_parts(addresses, reads), {}
    for name in reads:
        if name in EDGES:
            source, target = (graph[end] for end in name.split("__")[::2])
            edges = graph[name]["edge_index"]
            owner = source["batch"][edges[0]]
            rows = np.stack([edges[0] - source["ptr"][owner], edges[1] - target["ptr"][owner]], 1)
            tables[name] = Table(
                rows.astype(np.int32), np.bincount(owner, minlength=len(addresses))
            )
        else:
            tables[name] = Table(graph[name]["x"], np.diff(graph[name]["ptr"]))
    return tables
