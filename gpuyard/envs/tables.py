"""The view's record arrays. Columns that never change are laid out once for a run, as words."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios.jobs import own_columns
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation import visible
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import BLOCKED, NEVER, NONE
from gpuyard.sim.tables.state import State

LABELS, LIMITS = ("id", "kind", "workload", "user"), ("gpu_memory_gb", "time_limit", "until")
WORD = 8  # bytes


class ViewTable(np.recarray):
    """A record array without the Python that NumPy's runs on every attribute and index."""

    __getattribute__ = np.ndarray.__getattribute__
    __array_finalize__ = np.ndarray.__array_finalize__  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        if name not in (self.dtype.fields or ()):
            raise AttributeError(f"the table has no column {name!r}, only {self.dtype.names}")
        return np.asarray(self)[name]

    def __getitem__(self, index: Any) -> Any:
        if type(index) is str:
            return np.asarray(self)[index]
        if type(index) is list:
            return np.asarray(self).view(np.recarray)[index]
        return np.ndarray.__getitem__(self, index)


class Layout:
    """A table's rows: first the columns that a kernel writes, and then the constant ones."""

    def __init__(self, written: dict[str, Any], **constant: Any) -> None:
        self._written = np.dtype(list(written.items()), align=True)
        arrays = {name: np.asarray(values) for name, values in constant.items()}
        kinds = {name: _as_read(self._written[name]) for name in written}
        kinds |= {name: array.dtype for name, array in arrays.items()}
        self._row = np.dtype((np.record, np.dtype(list(kinds.items()), align=True)))
        self._width = self._row.itemsize // WORD
        # Only the words of a row that hold constants are kept, since a run may have many jobs.
        offsets = {name: self._row.fields[name][1] for name in arrays}  # type: ignore[index]
        skipped = min(offsets.values(), default=0) // WORD
        count = max(map(len, arrays.values()), default=0)
        self._constants = words = np.zeros((count, self._width - skipped), np.uint64)
        for name, array in arrays.items():
            offset = offsets[name] - skipped * WORD
            np.ndarray(count, array.dtype, words, offset, words.strides[:1])[:] = array

    def blank(self, count: int) -> np.ndarray:
        return np.zeros((count, self._width), np.uint64)

    def chosen(self, rows: np.ndarray) -> np.ndarray:
        """Words with the constants of these rows."""
        _gather(self._constants, rows, words := self.blank(len(rows)))
        return words

    @functools.cached_property
    def whole(self) -> np.ndarray:
        return self.chosen(np.arange(len(self._constants)))

    def table(
        self, words: np.ndarray, write: Callable[..., None], state: State, *more: Any
    ) -> ViewTable:
        if count := len(words):
            write(state, np.ndarray(count, self._written, words, 0, (WORD * self._width,)), *more)
        return self.read_only(words)

    def read_only(self, words: np.ndarray) -> ViewTable:
        words.setflags(write=False)
        return np.ndarray.__new__(ViewTable, len(words), self._row, words)


@dataclasses.dataclass
class _History:
    """The rows of a state's ended jobs. Of those that had `arrived`, the `live` ones have none."""

    state_number: int
    words: np.ndarray
    count: int = 0
    arrived: int = 0
    live: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))


def _as_read(kind: np.dtype) -> np.dtype:
    return np.dtype((str, kind.shape[0])) if kind.shape else kind


@entry
def _gather(constants: np.ndarray, rows: np.ndarray, words: np.ndarray) -> None:
    skipped = words.shape[1] - constants.shape[1]
    for at in range(len(rows)):
        source, target = constants[rows[at]], words[at, skipped:]
        for word in range(len(source)):
            target[word] = source[word]


def _layout(
    run: Run, name: str, constants: Callable[[Run], dict[str, Any]] | None = None
) -> Layout:
    cache = run.state.cache
    if name not in cache:
        written = visible.columns(run.scenario.spec.unit == 1)[name]
        cache[name] = Layout(written, **(constants(run) if constants else {}))
    return cache[name]


def candidates(run: Run) -> ViewTable:
    layout, count = _layout(run, "candidates"), run.state.world["candidate_count"]
    return layout.table(layout.blank(count), visible.write_candidates, run.state)


def jobs(run: Run) -> ViewTable:
    layout, numbers = _layout(run, "jobs", _job_constants), visible.live_jobs(run.state)
    return layout.table(layout.chosen(numbers), visible.write_jobs, run.state, numbers)


def finished(run: Run) -> ViewTable:
    """Each call adds the jobs that have ended since the last, so a kept view costs only those."""
    state, layout = run.state, _layout(run, "finished", _finished_constants)
    history = vars(state).get("history")
    if history is None or history.state_number != state.number:
        history = vars(state)["history"] = _History(state.number, layout.blank(len(state.jobs)))
    if state.world["ended"] > history.count:
        live = np.concatenate([history.live, np.arange(history.arrived, state.world["arrived"])])
        ends = state.jobs["ended_at"][live]
        ended = live[ends != NONE][np.argsort(ends[ends != NONE], kind="stable")]
        words = layout.chosen(ended)
        layout.table(words, visible.write_finished, state, ended)
        history.words[history.count : history.count + len(ended)] = words
        history.live, history.arrived = live[ends == NONE], int(state.world["arrived"])
        history.count += len(ended)
    return layout.read_only(history.words[: history.count])


def placements(run: Run) -> ViewTable:
    layout, count = _layout(run, "placements"), visible.count_placements(run.state)
    return layout.table(layout.blank(count), visible.write_placements, run.state)


def hosts(run: Run) -> ViewTable:
    layout = _layout(run, "hosts", _host_constants)
    return layout.table(layout.whole.copy(), visible.write_hosts, run.state)


def pools(run: Run) -> ViewTable:
    layout = _layout(run, "pools", _pool_constants)
    return layout.table(layout.whole.copy(), visible.write_pools, run.state)


def teams(run: Run) -> ViewTable:
    layout = _layout(run, "teams", _team_constants)
    return layout.table(layout.whole.copy(), visible.write_teams, run.state)


def blocked(run: Run) -> ViewTable:
    world = run.state.world
    if not world["blocked"]:
        return NOTHING_BLOCKED
    numbers = np.flatnonzero(run.state.jobs["status"][: world["arrived"]] == BLOCKED)
    rows = run.jobs[:, ["gpus", "begin", "after"]][numbers]
    return _blocked(numbers, rows["gpus"], rows["begin"].fill_null(NONE), _text(rows["after"]))


def _blocked(*columns: Any) -> ViewTable:
    arrays: Any = list(map(np.asarray, columns))
    table = np.rec.fromarrays(
        arrays, formats=[a.dtype for a in arrays], names="job,gpus,begin,after"
    )
    table.setflags(write=False)
    return table.view(ViewTable)


NOTHING_BLOCKED = _blocked(*(np.zeros(0, kind) for kind in (int, float, int, str)))


def _text(column: pl.Series) -> np.ndarray:
    return np.array(column.fill_null("").to_list(), str)


def _job_constants(run: Run) -> dict[str, Any]:
    team_rows = np.cumsum(run.state.branches["is_team"]) - 1
    return {
        "team": team_rows[run.state.jobs["team"]],
        **{name: _text(run.jobs[name]) for name in LABELS},
        **{name: run.jobs[name].cast(float).to_numpy() for name in LIMITS},
        **{name: run.jobs[name].to_numpy() for name in own_columns(run.jobs)},
    }


def _finished_constants(run: Run) -> dict[str, Any]:
    return _job_constants(run) | {"estimate": run.jobs["estimate"].cast(float).to_numpy()}


def _host_constants(run: Run) -> dict[str, Any]:
    rows = run.state.hosts
    own = run.state.pools[rows["pool"]]
    place = np.arange(len(rows)) - own["first_host"]
    return {
        "host": np.arange(len(rows)),
        "name": run.scenario.spec.host_names,
        "pool": rows["pool"],
        "gpus": own["gpus_per_host"] // run.scenario.spec.unit,
        "rack": np.where(own["rack"], place // np.maximum(own["rack"], 1), NONE),
    }


def _pool_constants(run: Run) -> dict[str, Any]:
    cluster = run.scenario.spec.cluster
    copied = ("name", "gpu", "gpus", "gpus_per_host")
    return {
        **{name: [getattr(pool, name) for pool in cluster] for name in copied},
        **{name: run.state.pools[name] for name in ("speed", "price")},
        "slices": [pool.slicing.slices for pool in cluster],
    }


def _team_constants(run: Run) -> dict[str, Any]:
    caps = run.state.branches["cap"][run.state.branches["is_team"]]
    return {
        "name": [branch.name for branch in run.scenario.branches if branch.is_team],
        "max_gpus": np.where(caps < NEVER, caps / run.scenario.spec.unit, np.nan),
    }
