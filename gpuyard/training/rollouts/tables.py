"""The nodes and edges of many decisions, each kind in one table without padding."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuyard.envs.observations import graph_parts
from gpuyard.sim.observation.graph import EDGES


@dataclass
class PackedRows:
    """The decisions' rows, end to end. An edge numbers its two nodes within their decision."""

    rows: np.ndarray
    counts: np.ndarray

    @functools.cached_property
    def firsts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def locate(self, picked: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a table of the picked decisions alone: where each of its rows comes from, which of
        the picked owns it, and each one's first row."""
        counts = self.counts[picked]
        firsts, owner = counts.cumsum() - counts, np.repeat(np.arange(len(picked)), counts)
        return np.arange(len(owner)) + (self.firsts[picked] - firsts)[owner], owner, firsts

    def take(self, picked: np.ndarray) -> "PackedRows":
        return PackedRows(self.rows.take(self.locate(picked)[0], axis=0), self.counts[picked])


Tables = dict[str, PackedRows]


def join(parts: Sequence[Tables]) -> Tables:
    return {
        name: PackedRows(
            np.concatenate([part[name].rows for part in parts]),
            np.concatenate([part[name].counts for part in parts]),
        )
        for name in parts[0]
    }


def graph_tables(addresses: np.ndarray, reads: Sequence[str]) -> Tables:
    """Those that a network `reads`, for the states at these addresses."""
    return tables_of(graph_parts(addresses, reads), reads)


def tables_of(graph: dict[str, Any], reads: Sequence[str]) -> Tables:
    tables = {}
    for name in reads:
        if name in EDGES:
            source, target = (graph[end] for end in name.split("__")[::2])
            edges = graph[name]["edge_index"]
            owner = source["batch"][edges[0]]
            rows = np.stack([edges[0] - source["ptr"][owner], edges[1] - target["ptr"][owner]], 1)
            tables[name] = PackedRows(
                rows.astype(np.int32), np.bincount(owner, minlength=len(source["ptr"]) - 1)
            )
        else:
            tables[name] = PackedRows(graph[name]["x"], np.diff(graph[name]["ptr"]))
    return tables
