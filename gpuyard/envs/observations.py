"""The compiled observations. Each is arranged from the padded one, for a whole batch at once."""

import itertools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from gpuyard.envs.spaces import EdgeIndex, Observation, default_space, rows_of
from gpuyard.errors import InputError, suggest
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation import graph
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.sim.tables.state import State, state_at


def packed(addresses: np.ndarray, padded: Observation) -> Observation:
    """The live rows of all environments. `batch` and `ptr` say whose they are, as in PyG."""
    ptr = np.zeros(len(addresses) + 1, np.int64)
    count = _count_candidates(addresses, ptr)
    rows, batch = np.empty((count, CANDIDATE_COLUMNS), np.float32), np.empty(count, np.int64)
    _pack(padded["candidates"], ptr, rows, batch)
    return padded | {"candidates": rows, "batch": batch, "ptr": ptr}


def graphs(addresses: np.ndarray, padded: Observation) -> dict[str, Any]:
    """One graph with no edges between environments, which is how PyG holds a batch."""
    found = graph_structure(addresses)
    found["candidate"]["x"] = packed(addresses, padded)["candidates"]
    return {key: padded[key] for key in ("cluster", "action_mask")} | found


def graph_structure(addresses: np.ndarray) -> dict[str, Any]:
    """The graph's nodes and edges, without the candidates' features."""
    ptr = _first_nodes(addresses)
    sizes = ptr[:, -1].tolist()
    numbers = np.empty(sizes[graph.JOB], np.int64)
    graph.list_jobs(addresses, ptr, numbers)
    for first, end in itertools.pairwise(ptr[graph.JOB].tolist()):
        numbers[first:end].sort()
    features = tuple(
        np.empty((sizes[kind], len(graph.GRAPH_FEATURES[node])), np.float32)
        for kind, node in enumerate(graph.NODES[: graph.CANDIDATE])
    )
    room, needed = -1, sum(sizes)
    while room < needed:
        room, counts = needed, np.zeros(len(graph.EDGES), np.int64)
        edges = np.empty((len(graph.EDGES), 2, room), np.int64)
        graph.write_graphs(addresses, ptr, numbers, features, edges, counts)  # type: ignore[arg-type]
        needed = max(counts.tolist())
    owners, lengths = np.arange(len(addresses)), ptr[:, 1:] - ptr[:, :-1]
    found: dict[str, Any] = {}
    for kind, x in enumerate((*features, None)):
        found[graph.NODES[kind]] = {"x": x, "batch": owners.repeat(lengths[kind]), "ptr": ptr[kind]}
    for kind, count in enumerate(counts.tolist()):
        found[graph.EDGES[kind]] = {"edge_index": edges[kind, :, :count].copy()}
    return found


def graph_parts(addresses: np.ndarray, reads: Collection[str]) -> dict[str, Any]:
    """At least those parts of `graph_structure`. The teams alone take no look at jobs or hosts."""
    if not reads:
        return {}
    if set(reads) != {"team"}:
        return graph_structure(addresses)
    ptr = _first_nodes(addresses)[graph.TEAM]
    rows = np.empty((ptr[-1], len(graph.TEAM_FEATURES)), np.float32)
    graph.write_teams(addresses, ptr, rows)
    owners = np.arange(len(addresses)).repeat(ptr[1:] - ptr[:-1])
    return {"team": {"x": rows, "batch": owners, "ptr": ptr}}


def _first_nodes(addresses: np.ndarray) -> np.ndarray:
    ptr = np.zeros((len(graph.NODES), len(addresses) + 1), np.int64)
    graph.count_nodes(addresses, ptr)
    return ptr


ARRANGE: dict[str, Callable[[np.ndarray, Observation], Any]] = {
    "padded": lambda addresses, padded: padded,
    "packed": packed,
    "graph": graphs,
}


def check_kind(kind: Any) -> None:
    if not (isinstance(kind, str) and kind in ARRANGE):
        hint = suggest(str(kind), ARRANGE)
        raise InputError(f"observation: no observation is called {kind!r}; {hint}")


def as_batch_of_one(kind: str, state: State, padded: Observation) -> Any:
    batch = {key: value[None] for key, value in padded.items()}
    return ARRANGE[kind](np.array([state.address]), batch)


def of_one_env(kind: str, state: State, padded: Observation) -> Any:
    """A graph's `cluster` and `action_mask` keep their first axis, so that PyG can batch them."""
    if kind == "padded":
        return padded
    if kind == "packed":
        rows = padded["candidates"][: state.world["candidate_count"]]
        return padded | {"candidates": rows.copy()}
    found = as_batch_of_one(kind, state, padded)
    return found | {node: {"x": found[node]["x"]} for node in graph.NODES}


def space_for(kind: str, max_candidates: int, num_envs: int | None = None) -> spaces.Dict:
    """The space of one environment, or of a batch."""
    padded: Any = default_space(max_candidates)
    if num_envs is not None or kind == "graph":
        padded = batch_space(padded, num_envs or 1)
    if kind == "padded":
        return padded
    owners: dict[str, Any] = {}
    if num_envs is not None:
        owners["batch"] = spaces.Sequence(spaces.Discrete(num_envs), stack=True)
        owners["ptr"] = spaces.Box(0, np.iinfo(np.int32).max, (num_envs + 1,), np.int64)
    parts = {key: padded[key] for key in ("cluster", "action_mask")}
    if kind == "packed":
        return spaces.Dict(parts | owners | {"candidates": rows_of(CANDIDATE_COLUMNS)})
    for node, names in graph.GRAPH_FEATURES.items():
        parts[node] = spaces.Dict(owners | {"x": rows_of(len(names))})
    return spaces.Dict(parts | {edge: spaces.Dict(edge_index=EdgeIndex()) for edge in graph.EDGES})


@entry
def _count_candidates(addresses: np.ndarray, ptr: np.ndarray) -> int:
    for at in range(len(addresses)):
        ptr[at + 1] = ptr[at] + state_at(addresses[at]).world.candidate_count
    return ptr[len(addresses)]


@entry
def _pack(padded: np.ndarray, ptr: np.ndarray, rows: np.ndarray, batch: np.ndarray) -> None:
    for at in range(len(padded)):
        for row in range(ptr[at], ptr[at + 1]):
            batch[row], source, target = at, padded[at, row - ptr[at]], rows[row]
            for column in range(CANDIDATE_COLUMNS):
                target[column] = source[column]
