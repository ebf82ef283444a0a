"""One run of a scenario, and its record as tables."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.sim.accounting.losses import LOSSES, read_losses
from gpuyard.sim.build.initial_state import build_state
from gpuyard.sim.build.shapes import REQUEST, shape_in
from gpuyard.sim.tables import records
from gpuyard.sim.tables.state import State

ENTRIES_PER_JOB, LEAST_ENTRIES = 7, 10_000  # the first size of the log
REASONS = {
    "gave_up": "it had not started when its patience ran out",
    "failed": "its host failed, and it is not resumable",
    "preempted": "it was evicted or drained, and is not resumable",
}
FATES = {
    records.BY_MEMORY: "it ran out of GPU memory",
    records.BY_TIME_LIMIT: "it reached its time limit",
}
DOOMED, TOO_LATE = "a job that it depends on did not finish", "it was waiting when its end came"
SHOWN = {"dispatched": "waiting", "blocked": "waiting", "on_cpu": "running"}


@dataclass(frozen=True)
class Run:
    """A scenario's jobs for one seed, and the engine's state as a policy plays them."""

    scenario: Scenario
    seed: int
    jobs: pl.DataFrame
    state: State
    recorded: bool = True  # if not, it has its measures but no `stays`, `events` or `moves`

    @classmethod
    def start(cls, scenario: Scenario, seed: int, *, recorded: bool = True) -> Self:
        """The run's own `scenario` is the seed's window, where a log is cut into windows."""
        scenario = scenario.for_seed(seed)
        jobs = scenario.jobs(seed)
        entries = ENTRIES_PER_JOB * len(jobs) if recorded else max(len(jobs), LEAST_ENTRIES)
        outages = scenario.outages(seed, jobs["submit"][-1])
        return cls(scenario, seed, jobs, build_state(scenario, jobs, entries, outages), recorded)

    def make_room(self) -> None:
        """When the log is full. An unrecorded run first drops what has left the usage window."""
        world, log = self.state.world, self.state.log
        if not self.recorded and (gone := int(world["log_expired"])) > len(log) // 4:
            kept = world["log_count"] - gone
            log[:kept] = log[gone : gone + kept]
            world["log_count"], world["log_expired"] = kept, 0
        self.state.grow_log()

    def losses(self) -> np.ndarray:
        """The losses so far, in the order of `LOSSES`."""
        out = np.zeros(len(LOSSES))
        read_losses(self.state, out)
        return out

    def outcomes(self) -> pl.DataFrame:
        """A row for each job."""
        rows = self.state.jobs
        names = [SHOWN.get(name, name) for name in records.STATUSES]
        status = pl.Series(names).gather(rows["status"].copy())
        finish = np.where(rows["status"] == records.FINISHED, rows["ended_at"], records.NONE)
        reasons = status.replace_strict(REASONS, default=None, return_dtype=pl.String)
        for wanted, reason in self._rarer_reasons():
            reasons.scatter(np.flatnonzero(wanted), reason)
        rejected = np.flatnonzero(rows["status"] == records.REJECTED)
        why = [self.rejection(job) for job in self.jobs.select(REQUEST)[rejected].to_dicts()]
        return self.jobs.select("id", "team", "gpus", "submit", "min_runtime").with_columns(
            status=status,
            first_start=_or_null(rows["first_start"]),
            finish=_or_null(finish),
            preemptions=rows["preemptions"].copy(),
            reason=reasons.scatter(rejected, pl.Series(why, dtype=pl.String)),
        )

    def _rarer_reasons(self) -> list[tuple[np.ndarray, str]]:
        rows, terms = self.state.jobs, self.state.terms
        if not len(terms):
            return []
        failed, gave_up = (rows["status"] == status for status in (records.FAILED, records.GAVE_UP))
        return [
            *((failed & (terms["fate"] == fate), reason) for fate, reason in FATES.items()),
            (gave_up & (rows["ended_at"] >= terms["until"]), TOO_LATE),
            (gave_up & terms["doomed"], DOOMED),
            (rows["status"] == records.BLOCKED, "a dependency or its begin time still blocks it"),
            (~failed & ~terms["asks"] & (rows["first_start"] >= 0), "on a CPU-only host"),
        ]

    def stays(self) -> pl.DataFrame:
        """A row for each stay on GPUs that has ended, in order of dispatch."""
        log, kind, unit = self._log(), pl.col("kind"), self.scenario.spec.unit
        stops = log.filter(kind == records.LOG_STOP).select(
            "job", "line", end="time", gpus="value", ending="host"
        )
        dispatches = self._with_hosts(log.filter(kind == records.LOG_DISPATCH)).select(
            "job", "line", "hosts", start="value", order="line"
        )
        stays = stops.join_asof(dispatches, on="line", by="job", check_sortedness=False)
        return stays.sort("order").select(
            job=self._id("job"),
            start="start",
            end="end",
            hosts="hosts",
            gpus=pl.col("gpus") / unit if unit > 1 else "gpus",
            ended_by=pl.lit(pl.Series(records.ENDINGS)).gather(pl.col("ending")),
        )

    def events(self) -> pl.DataFrame:
        """Decisions and host events, in the order in which they happened."""
        kind, value = pl.col("kind"), pl.col("value")
        log = self._log().filter(
            ~kind.is_in([records.LOG_BEGIN, records.LOG_STOP, records.LOG_MOVE])
        )
        log = self._with_hosts(log).with_columns(
            pl.col("job").replace(-1, None), by=pl.when(kind == records.LOG_EVICT).then(value)
        )
        return log.select(
            "time",
            event=pl.lit(pl.Series(records.ENTRIES)).gather(kind),
            job=self._id("job"),
            by=self._id("by"),
            hosts=pl.when(kind != records.LOG_EVICT).then(pl.col("hosts").replace("", None)),
            deadline=pl.when((kind == records.LOG_HOLD) & (value < records.NEVER)).then(value),
        )

    def moves(self) -> pl.DataFrame:
        """The policy's moves, from which the run can be replayed. `step` counts its waits too."""
        value = pl.col("value")
        return (
            self._log()
            .filter(kind=records.LOG_MOVE)
            .select(
                "time",
                step=value // 16,
                verb=pl.lit(pl.Series(records.VERBS)).gather(value % 16 // 4),
                job=self._id("job"),
                pool=pl.lit(pl.Series([pool.name for pool in self.scenario.spec.cluster])).gather(
                    pl.col("host")
                ),
                victims=pl.lit(pl.Series(records.VICTIM_RULES)).gather(value % 4),
            )
        )

    def _log(self) -> pl.DataFrame:
        log = self.state.log[: self.state.world["log_count"]]
        return pl.DataFrame({name: log[name].copy() for name in log.dtype.names}).with_row_index(
            "line"
        )

    def _with_hosts(self, log: pl.DataFrame) -> pl.DataFrame:
        """Merge the lines, one for each host, of a dispatch or a hold."""
        names = pl.Series(self.scenario.spec.host_names)
        line, kind = pl.col("line"), pl.col("kind")
        continues = (
            ((kind == records.LOG_DISPATCH) | (kind == records.LOG_HOLD))
            & (line == line.shift() + 1)
            & (kind == kind.shift())
            & (pl.col("job") == pl.col("job").shift())
        )
        log = log.with_columns(
            entry=(~continues.fill_null(False)).cum_sum(),
            hosts=pl.lit(names).gather(pl.col("host").replace(-1, None)),
        )
        merged = log.group_by("entry", maintain_order=True).agg(
            pl.exclude("hosts").first(), pl.col("hosts").sort_by("host")
        )
        return merged.with_columns(pl.col("hosts").list.join("|"))

    def _id(self, column: str) -> pl.Expr:
        return pl.lit(self.jobs["id"]).gather(pl.col(column))

    def rejection(self, job: dict[str, object]) -> str:
        shapes = {pool.name: shape_in(pool, job) for pool in self.scenario.spec.cluster}
        capped = "there it would take more GPUs than its budget's max_gpus or `limits` allow"
        causes = (
            f"{name}: {why if isinstance(why, str) else capped}" for name, why in shapes.items()
        )
        return f"it fits in no pool ({'; '.join(causes)})"


def _or_null(values: np.ndarray) -> pl.Series:
    return pl.Series(values.copy()).replace(-1, None)
