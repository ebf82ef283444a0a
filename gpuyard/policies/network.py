"""Any trained network but the compiled one: an ONNX model, run by onnxruntime."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpuyard.drafts import temporary_folder
from gpuyard.envs import transitions
from gpuyard.envs.batch import EpisodeBatch
from gpuyard.envs.cluster import episode_of
from gpuyard.envs.observations import graph_parts
from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError, needs_extra
from gpuyard.policies.policy import Learned, live_rows
from gpuyard.policies.sampling import choose_actions
from gpuyard.sim.observation.features import CLUSTER_FEATURES
from gpuyard.sim.observation.graph import EDGES, GRAPH_FEATURES, NODES
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER

Features = dict[str, list[str]]
FEATURES: Features = {
    table: list(names) for table, names in (GRAPH_FEATURES | {"cluster": CLUSTER_FEATURES}).items()
}
# What a network may read beside the candidates and the cluster, the nodes before the edges.
TABLES = (*(node for node in NODES if node != "candidate"), *EDGES)
# A network may mask a move with minus infinity. Where it masks them all, one must still be made.
MASKED_SCORE = -1e30


def with_their_nodes(reads: Iterable[str]) -> tuple[str, ...]:
    """Edges come with the nodes at both of their ends."""
    wanted = {part for table in reads for part in (table, *table.split("__")[::2])}
    return tuple(table for table in TABLES if table in wanted)


def columns_of(features: Features) -> dict[str, np.ndarray]:
    """Where the features are, for each table that has others too."""
    return {
        table: np.array([FEATURES[table].index(name) for name in names], np.int64)
        for table, names in features.items()
        if names != FEATURES[table]
    }


def graph_inputs(graph: dict[str, Any], reads: Iterable[str]) -> dict[str, np.ndarray]:
    """The tables that a network `reads`, under the keys by which it knows them."""
    inputs = {}
    for table in reads:
        if table in EDGES:
            inputs[table] = graph[table]["edge_index"]
        else:
            inputs[table], inputs[f"{table}_batch"] = graph[table]["x"], graph[table]["batch"]
    return inputs


def open_session(model: bytes) -> Any:
    with needs_extra("onnx"):
        import onnxruntime
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Alone in a folder, so that the model finds no further files to take weights from.
    with temporary_folder() as folder:
        (alone := Path(folder, "policy.onnx")).write_bytes(model)
        return onnxruntime.InferenceSession(alone, options, ["CPUExecutionProvider"])


@dataclass(eq=False)
class Network(Learned):
    """`features` are the columns that `model` takes, and `description` is its architecture.

    One that `reads` tables scores a batch of decisions. Any other takes one decision's `candidates`
    and its `cluster`, as a module that `export_onnx` wrote does.
    """

    model: bytes
    features: Features
    description: dict[str, Any]
    takes_batch = True

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "session"}

    @property
    def architecture(self) -> dict[str, Any]:
        return self.description

    @functools.cached_property
    def session(self) -> Any:
        return open_session(self.model)

    @functools.cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return columns_of(self.features)

    def scores(self, observation: Observation, view: View | None = None) -> np.ndarray:
        wait = 0 if observation["action_mask"][0] else -np.inf
        return np.insert(self._run(self._inputs_of_one(observation, view)), 0, wait)

    def scores_in_place(
        self, observation: Observation, view: View, action: int, rows: np.ndarray
    ) -> np.ndarray:
        inputs, scores = self._inputs_of_one(observation, view), []
        for inputs["candidate"][action - 1] in rows:
            scores.append(self._run(inputs)[action - 1])
        return np.array(scores)

    def play(self, run: Run, until: int = NEVER) -> None:
        self.play_together([run], until)

    def play_together(self, runs: Sequence[Run], until: int = NEVER) -> None:
        for run in runs:
            self.take_charge(run)
        batch = EpisodeBatch(transitions.MAX_CANDIDATES, "packed")
        episodes = [episode_of(run) for run in runs]
        seed = self.seed_of_draws
        room = np.empty(1 + transitions.MAX_CANDIDATES, np.float32)
        while episodes := [episode for episode in episodes if episode.goes_on(until)]:
            addresses = np.array([episode.run.state.address for episode in episodes])
            obs, actions = batch.look(episodes), np.empty(len(episodes), np.int64)
            while choose_actions(
                addresses, self._run(self._inputs(addresses, obs)), seed, until, room, actions
            ):
                obs = batch.step(episodes, actions)

    def _inputs_of_one(self, observation: Observation, view: View | None) -> dict[str, np.ndarray]:
        addresses = []
        if self.architecture.get("reads"):
            if view is None:
                raise InputError(f"{self.name} needs the view too: call it as policy(obs, view)")
            view._require_current("be acted on")
            addresses.append(view._state.address)
        rows = live_rows(observation).copy()
        packed = {"candidates": rows, "cluster": observation["cluster"][None]}
        packed["batch"] = np.zeros(len(rows), np.int64)
        return self._inputs(np.array(addresses), packed)

    def _inputs(self, addresses: np.ndarray, packed: Observation) -> dict[str, np.ndarray]:
        inputs = {"candidate": packed["candidates"], "candidate_batch": packed["batch"]}
        reads = self.architecture.get("reads", ())
        graph = graph_inputs(graph_parts(addresses, reads), reads)
        return inputs | graph | {"cluster": packed["cluster"]}

    def _run(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        count, session = len(inputs["candidate"]), self.session
        if not count:
            return np.zeros(0, np.float32)
        narrowed = {t: inputs[t].take(at, axis=1) for t, at in self._columns.items() if t in inputs}
        try:
            parts = [session.run(None, own)[0].ravel() for own in self._calls(inputs | narrowed)]
            scores = np.concatenate(parts, dtype=np.float32).reshape(count)
        except Exception as error:  # onnxruntime's errors share no other base
            cause = str(error).splitlines()[0]
            raise InputError(
                f"{self.name}: it gives no score for each candidate: {cause}"
            ) from None
        if np.isnan(scores).any():
            raise InputError(f"{self.name}: it gives a score of NaN")
        return scores.clip(MASKED_SCORE)

    def _calls(self, inputs: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
        if "reads" in self.architecture:
            return [inputs]
        ends = inputs["candidate_batch"].searchsorted(np.arange(1, len(inputs["cluster"])))
        decisions = zip(np.split(inputs["candidate"], ends), inputs["cluster"], strict=True)
        return [
            {"candidates": rows, "cluster": cluster} for rows, cluster in decisions if len(rows)
        ]
