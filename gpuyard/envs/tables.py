"""The view's record arrays. Columns that never change are laid out once for a run, as bytes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation import visible
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import BLOCKED, NEVER, NONE

LABELS, LIMITS = ("id", "kind", "workload"), ("gpu_memory_gb", "time_limit", "until")


class Table(np.recarray):
    """A record array without the Python that NumPy's runs on every attribute and index."""

    __getattribute__ = np.ndarray.__getattribute__
    __array_finalize__ = np.ndarray.__array_finalize__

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
        arrays = {name: np.asarray(values) for name, values in constant.items()}
        kinds = written | {name: array.dtype for name, array in arrays.items()}
        self._written = np.dtype(list(written.items()), align=True)
        self._row = np.dtype((np.record, np.dtype(list(kinds.items()), align=True)))
        # Only the words of a row that hold constants are kept, since a run may have many jobs.
        skipped = min((self._row.fields[name][1] for name in arrays), default=0) // 8 * 8
        kept = {name: (kinds[name], self._row.fields[name][1] - skipped) for name in arrays}
        count = max(map(len, arrays.values()), default=0)
        self._constants = np.zeros((count, (self._row.itemsize - skipped) // 8), np.uint64)
        for name, (kind, offset) in kept.items():
            column = np.ndarray(count, kind, self._constants, offset, self._constants.strides[:1])
            column[:] = arrays[name]
        self.every_row = np.arange(count)

    def table(self, rows: np.ndarray | int, write: Callable[..., None], *arguments: Any) -> Table:
        """`rows` picks the rows of constants, or is the length of a table that has none."""
        size = self._row.itemsize
        words = np.zeros((rows if isinstance(rows, int) else len(rows), size // 8), np.uint64)
        if len(words):
            if not isinstance(rows, int):
                _gather(self._constants, rows, words)
            state, *more = arguments
            write(state, np.ndarray(len(words), self._written, words, 0, (size,)), *more)
        words.setflags(write=False)
        return np.ndarray.__new__(Table, len(words), self._row, words)


@entry
def _gather(constants: np.ndarray, rows: np.ndarray, words: np.ndarray) -> None:
    skipped = words.shape[1] - constants.shape[1]
    for at in range(len(rows)):
        for word in range(constants.shape[1]):
            words[at, skipped + word] = constants[rows[at], word]


def _layout(make: Callable[[Run], dict[str, Any]], name: str, run: Run) -> Layout:
    cache = run.state.cache
    if name not in cache:
        cache[name] = Layout(visible.columns(run.scenario.spec.unit == 1)[name], **make(run))
    return cache[name]


def candidates(run: Run) -> Table:
    count = int(run.state.world["candidate_count"])
    return _layout(_nothing, "candidates", run).table(count, visible.write_candidates, run.state)


def jobs(run: Run) -> Table:
    state, numbers = run.state, visible.live_jobs(run.state)
    return _layout(_job_constants, "jobs", run).table(numbers, visible.write_jobs, state, numbers)


def placements(run: Run) -> Table:
    count = visible.count_placements(run.state)
    return _layout(_nothing, "placements", run).table(count, visible.write_placements, run.state)


def hosts(run: Run) -> Table:
    layout = _layout(_host_constants, "hosts", run)
    return layout.table(layout.every_row, visible.write_hosts, run.state)


def pools(run: Run) -> Table:
    layout = _layout(_pool_constants, "pools", run)
    return layout.table(layout.every_row, visible.write_pools, run.state)


def teams(run: Run) -> Table:
    layout = _layout(_team_constants, "teams", run)
    return layout.table(layout.every_row, visible.write_teams, run.state)


def blocked(run: Run) -> Table:
    world = run.state.world
    if not world["blocked"]:
        return NOTHING_BLOCKED
    numbers = np.flatnonzero(run.state.jobs["status"][: world["arrived"]] == BLOCKED)
    rows = run.jobs[:, ["gpus", "begin", "after"]][numbers]
    return _blocked(numbers, rows["gpus"], rows["begin"].fill_null(NONE), _text(rows["after"]))


def _blocked(*columns: Any) -> Table:
    table = np.rec.fromarrays(list(map(np.asarray, columns)), names="job,gpus,begin,after")
    table.setflags(write=False)
    return table.view(Table)


NOTHING_BLOCKED = _blocked(*(np.zeros(0, kind) for kind in (int, float, int, str)))


def _nothing(run: Run) -> dict[str, Any]:
    return {}


def _text(column: pl.Series) -> np.ndarray:
    return np.array(column.fill_null("").to_list(), str)


def _job_constants(run: Run) -> dict[str, Any]:
    team_rows = np.cumsum(run.state.branches["is_team"]) - 1
    return {
        "team": team_rows[run.state.jobs["team"]],
        **{name: _text(run.jobs[name]) for name in LABELS},
        **{name: run.jobs[name].cast(float).to_numpy() for name in LIMITS},
    }


def _host_constants(run: Run) -> dict[str, Any]:
    rows = run.state.hosts
    own = run.state.pools[rows["pool"]]
    place = np.arange(len(rows)) - own["first_host"]
    return {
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
