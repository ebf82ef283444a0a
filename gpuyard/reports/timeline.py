"""The timelines' data, packed small enough for a month on a thousand GPUs to fit in the page."""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gpuyard.eval.details import Detail
from gpuyard.scenarios import Scenario
from gpuyard.sim.tables.records import ENDINGS

LEAST_BYTES = 50_000


class Timeline(NamedTuple):
    """`packed` is gzipped JSON in base64. It leaves out all that ended before `since`."""

    packed: str
    since: int


def fit_timelines(runs: Sequence[tuple[Scenario, Detail]], room_bytes: int) -> list[Timeline]:
    """Each run in turn takes the room that it needs, but leaves a little for each later one."""
    timelines = []
    for at, (scenario, detail) in enumerate(runs, 1):
        limit = max(room_bytes - LEAST_BYTES * (len(runs) - at), LEAST_BYTES)
        timelines.append(pack_timeline(scenario, detail, limit))
        room_bytes -= len(timelines[-1].packed)
    return timelines


def pack_timeline(scenario: Scenario, detail: Detail, limit_bytes: int) -> Timeline:
    """To fit, it drops the beginning."""
    since = 0
    while True:
        text = json.dumps(_data(scenario, detail, since), separators=(",", ":"))
        packed = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
        if len(packed) <= limit_bytes or since >= detail.end:
            return Timeline(packed, since)
        since = detail.end - int((detail.end - since) * 0.9 * limit_bytes / len(packed))


def _data(scenario: Scenario, detail: Detail, since: int) -> dict[str, object]:
    def columns(table: pl.DataFrame, *more: str | pl.Expr) -> dict[str, list[object]]:
        # Differences between neighbours compress far better than the times themselves.
        start = pl.col("start").diff().fill_null(pl.col("start"))
        kept = table.filter(pl.col("end") >= since)
        length = pl.col("end") - pl.col("start")
        return kept.select("host", *more, step=start, length=length).to_dict(as_series=False)

    cluster = scenario.spec.cluster
    slices = pl.Series([pool.slicing.slices for pool in cluster for _ in range(pool.hosts)])
    cells = (pl.col("gpus") * pl.lit(slices).gather(pl.col("host"))).round().cast(int)
    funded = pl.col("funded").cast(int)
    return {
        "since": since,
        "end": detail.end,
        "hosts": scenario.spec.host_names,
        "sizes": [p.gpus_per_host * p.slicing.slices for p in cluster for _ in range(p.hosts)],
        "slices": slices.to_list(),
        "teams": list(detail.usage),
        "endings": ENDINGS,
        "stays": columns(detail.stays, "job", "team", cells, "ending", "evicted_by", funded),
        "holds": columns(detail.holds, "job"),
        "outages": columns(detail.outages),
    }
