"""The families of groups, each as an empty tree of bundles. `tables.bundles` describes them."""

import numpy as np
import polars as pl

from gpuyard.sim.tables.records import NEVER, NONE, UNALLOCATED, new_table


def bundle_tables(table: pl.DataFrame, tables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`bundles` and `family_needs`. It also tells each of the groups its leaf."""
    groups, jobs = tables["groups"], tables["jobs"]
    example = np.empty(len(groups), np.int64)
    example[jobs["group"]] = np.arange(len(jobs))
    hosts, cpus, memory = (
        np.nan_to_num(table[name].gather(example).to_numpy())
        for name in ("hosts", "cpus", "memory_gb")
    )
    funded = groups["job_class"] != UNALLOCATED
    keys = [groups["team"] * funded, jobs["priority"][example] * funded, jobs["gpus"][example]]
    keys += [groups["job_class"], groups["gang"], groups["size"], hosts]
    shared = np.array(keys, float)
    edges = np.ones(len(groups) + 1, bool)
    edges[1:-1] = (shared[:, 1:] != shared[:, :-1]).any(axis=0)
    firsts = np.flatnonzero(edges)
    bundles = _trees(firsts[:-1], firsts[1:] - firsts[:-1])
    groups["bundle"] = leaves = np.flatnonzero(bundles["size"] == 1)
    bundles["cpus"][leaves], bundles["memory"][leaves] = np.round(1000.0 * np.array([cpus, memory]))
    needs = tables["needs"].reshape(len(groups), len(tables["pools"]))
    most = {
        name: np.maximum.reduceat(needs[name], firsts[:-1]).ravel()
        for name in ("hosts", "gpus", "speed")
    }
    return {
        "bundles": bundles,
        "family_needs": new_table("family_needs", len(most["hosts"]), **most),
    }


def _trees(first: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A level at a time, from the roots."""
    family = np.arange(len(first))
    bundles = new_table("bundles", 2 * size.sum() - len(first), oldest=NEVER, parent=NONE)
    rows = 2 * first - family
    while True:
        bundles["first"][rows], bundles["size"][rows], bundles["family"][rows] = first, size, family
        if not (split := size > 1).any():
            return bundles
        parent, first, size, half = rows[split], first[split], size[split], size[split] // 2
        left, right = parent + 1, parent + 2 * half
        rows, family = np.concatenate([left, right]), np.tile(family[split], 2)
        first, size = np.concatenate([first, first + half]), np.concatenate([half, size - half])
        bundles["parent"][rows] = np.tile(parent, 2)
        bundles["sibling"][rows] = np.concatenate([right, left])
