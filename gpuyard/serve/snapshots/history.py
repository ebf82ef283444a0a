"""A snapshot's `history`: the finished jobs from which durations are predicted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from gpuyard.serve.snapshots.schema import Finished
from gpuyard.sim.accounting.predictions import predict, remember
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import FINISHED, REMEMBERED
from gpuyard.sim.tables.state import State

PAST = np.dtype([("history", np.int64), ("end", np.int64), ("work", float), ("stated", float)])


def history_of(run: Run, live: np.ndarray) -> list[dict[str, Any]]:
    """The finished jobs that the predictions for the `live` ones rest on, or will."""
    jobs, predictions = run.state.jobs, run.state.predictions
    finished = np.flatnonzero((jobs["status"] == FINISHED) & (predictions["done"] > 0))
    finished = finished[np.isin(predictions["history"][finished], predictions["history"][live])]
    histories, ends = predictions["history"][finished], jobs["ended_at"][finished]
    order = np.lexsort((ends, histories))
    # A job is predicted when it joins the queue, which one that is evicted now does again.
    keys = (histories[order].astype(np.int64) << 38) + ends[order]
    own = predictions["history"][live].astype(np.int64) << 38
    joined = np.r_[own + jobs["queued_since"][live], own + run.state.world["now"]]
    places = keys.searchsorted(joined, "right")[:, None] - np.arange(1, 1 + REMEMBERED)
    rows = np.unique(finished[order][places[places >= 0]])
    columns = {"end": jobs["ended_at"][rows], "duration": predictions["done"][rows]}
    table = run.jobs.select("team", "user", "gpus")[rows].with_columns(
        **columns, estimate=pl.Series(predictions["stated"][rows]).replace(0, None)
    )
    return [{k: v for k, v in row.items() if v is not None} for row in table.to_dicts()]


def predict_from(
    state: State, jobs: pl.DataFrame, history: Sequence[Finished], team: Callable[[str], str]
) -> None:
    """Give each job the estimate that was predicted when it last joined the queue."""
    owners = zip(jobs["user"], jobs["team"], jobs["gpus"], strict=True)
    numbers = dict(zip(map(_kind, owners), state.predictions["history"].tolist(), strict=True))
    past = [
        (numbers[kind], each["end"], each["duration"], each.get("estimate") or 0)
        for each in sorted(history, key=lambda each: each["end"])
        if (kind := _kind((each.get("user"), team(each.get("team", "")), each["gpus"]))) in numbers
    ]
    state.world["predicts"] = True
    _replay(state, np.array(past, PAST), state.jobs["queued_since"].argsort(kind="stable"))


def _kind(job: tuple[str | None, str, float]) -> tuple[Any, ...]:
    user, team, gpus = job
    return user, team if user is None else None, gpus


@entry
def _replay(s: State, past: np.ndarray, jobs: np.ndarray) -> None:
    at = 0
    for j in jobs:
        while at < len(past) and past[at].end <= s.jobs[j].queued_since:
            remember(s.histories[past[at].history], past[at].work, past[at].stated)
            at += 1
        predict(s, j)
    for index in range(at, len(past)):  # for the victims, who join the queue now
        remember(s.histories[past[index].history], past[index].work, past[index].stated)
