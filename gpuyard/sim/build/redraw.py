"""A fork of a state in which all that rule 10 hides is drawn again."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.dependencies import links
from gpuyard.scenarios.durations import DAY
from gpuyard.scenarios.jobs import MOMENTS
from gpuyard.sim.accounting.limits import count_against_limits
from gpuyard.sim.build import future_jobs, future_outages
from gpuyard.sim.build.durations import Known, known_jobs, redraw_durations
from gpuyard.sim.build.initial_state import build_state
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.observation.visible import live_jobs
from gpuyard.sim.tables.queues import index_group
from gpuyard.sim.tables.records import (
    BLOCKED,
    DISPATCHED,
    FINISHED,
    NEVER,
    NONE,
    ON_CPU,
    REJECTED,
    RUNNING,
    SHORT,
)
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import PHASES, set_timer

RECENT_JOBS = 20_000  # of a job table, those from which durations are learned
# The tables whose rows follow from the groups, and hold nothing that cannot be worked out again.
BY_GROUP = ("groups", "needs", "bundles", "family_needs", "plans", "limits", "limit_links")


class Recipe(NamedTuple):
    """How a fork's job table is made from another, should anything ever read it."""

    source: pl.DataFrame
    arrived: int
    rows: np.ndarray
    shifts: np.ndarray
    redrawn: np.ndarray
    durations: np.ndarray
    terms: np.ndarray  # of the redrawn jobs, where the fork has any
    dependencies: pl.DataFrame | None

    def table(self) -> pl.DataFrame:
        past, future = self.source[: self.arrived], self.source[self.rows]
        future = future.with_columns(
            pl.col(MOMENTS) + pl.Series(self.shifts),
            id=pl.format("future-{}", pl.int_range(pl.len()) + self.arrived),
            recorded_wait=pl.lit(None, pl.Int64),
        )
        if self.dependencies is not None:
            named = self.dependencies.filter(pl.col("job") >= self.arrived).group_by("job")
            ids = named.agg(pl.format("future-{}", "after").str.join("|").alias("after"))
            after = future["after"].clear(len(future))
            future = future.with_columns(after.scatter(ids["job"] - self.arrived, ids["after"]))
        jobs = pl.concat([past, future])
        hidden = {"duration": self.durations}
        if len(self.terms):
            hidden |= {"busy": self.terms["busy"], "gpu_memory_used_gb": self.terms["memory_used"]}
        return jobs.with_columns(
            jobs[name].scatter(self.redrawn, values.copy()) for name, values in hidden.items()
        )


class Redrawer:
    """Makes the forks of one run. What it keeps holds the run's true future, and no fork does.

    Its `template` is an unplayed state with the run's jobs, and for a generated scenario a stock
    of others, so that it has a group for any job that a fork may get.
    """

    def __init__(self, scenario: Scenario, jobs: pl.DataFrame, state: State) -> None:
        self.scenario, self._own = _without_future(scenario), len(jobs)
        if scenario.is_generated:
            jobs = pl.concat([jobs, future_jobs.stock_of(scenario)], rechunk=True)
        self._jobs, self._template = jobs, build_state(scenario, jobs, 0)
        self._group_numbers = np.zeros(len(state.groups), np.int64)
        self._group_numbers[state.jobs["group"]] = self._template.jobs["group"][: self._own]
        self._submit = jobs["submit"].to_numpy()
        is_replica = self._template.jobs["stateless"]
        self._replicas, self._others = np.flatnonzero(is_replica), np.flatnonzero(~is_replica)
        self._links = None
        if len(self._template.links):
            self._links = links(jobs).drop_nulls("after").select(pl.col("job", "after").cast(int))
        self._learned_at = NONE, NONE
        if scenario.is_generated:
            stock = np.arange(self._own, len(jobs))
            self._days = future_jobs.days_of_stock(stock, self._submit[stock])
            self._known: Known = known_jobs(self._template, stock)

    def fork(self, state: State, seed: int, until: int) -> tuple[State, Recipe]:
        """No job or fault is drawn for the time after `until`."""
        rng, template = np.random.default_rng([seed, 11]), self._template
        now, arrived = int(state.world["now"]), int(state.world["arrived"])
        end = min(self._end_of_arrivals(now), until + 1)
        rows, shifts = self._arrivals(state, end, rng)
        dependencies, count = self._dependencies(arrived, rows, shifts), arrived + len(rows)
        fork = state.fork(
            **{name: getattr(template, name) for name in BY_GROUP},
            **future_outages.tables(self.scenario.spec, state, end, rng),
            jobs=count,
            heap=count,
            predictions=count,
            histories=template.histories,
            terms=count if len(template.terms) else 0,
            timers=count + len(state.hosts),
            links=0 if dependencies is None else dependencies["job"].to_numpy().astype(SHORT),
            line=len(template.line),
            sortables=len(template.sortables),
            candidates=len(template.candidates),
        )
        _fill(fork, state, template, self._group_numbers, rows, shifts)
        if len(fork.terms):
            _link(fork, dependencies)
        future_outages.begin(self.scenario.spec, fork, rng)
        jobs, sources = self._hidden(state, rows)
        exact, durations = self.scenario.spec.rules.estimates == "exact", np.empty(len(jobs), int)
        known, chances = tuple(self._known), rng.random(len(jobs))
        redraw_durations(fork, template, known, jobs, sources, chances, exact, durations)  # type: ignore[arg-type]
        terms = fork.terms[jobs] if len(fork.terms) else fork.terms[:0].copy()
        recipe = Recipe(self._jobs, arrived, rows, shifts, jobs, durations, terms, dependencies)
        return fork, recipe

    def _end_of_arrivals(self, now: int) -> int:
        """When a table's jobs stop coming is hidden too. Expect as long again as they have come."""
        spec = self.scenario.spec
        return spec.horizon or max(2 * now, spec.warmup and spec.warmup + DAY)

    def _arrivals(
        self, state: State, end: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        now, arrived = int(state.world["now"]), int(state.world["arrived"])
        if not self.scenario.is_generated and self._learned_at != (now, state.world["ended"]):
            self._learned_at, past = (
                (now, state.world["ended"]),
                self._others[self._others < arrived],
            )
            self._days = future_jobs.days_so_far(past, self._submit[past], now)
            recent = past[-RECENT_JOBS:]
            self._known = known_jobs(
                self._template, recent[state.jobs["status"][recent] == FINISHED]
            )
        rows, shifts = future_jobs.copy_days(
            self._days, now, now if state.world["done"] else end, rng
        )
        # A service's replicas follow the curve that the scenario gives, which is no secret.
        if len(replicas := self._replicas[self._replicas >= arrived]):
            rows, shifts = np.r_[replicas, rows], np.r_[0 * replicas, shifts]
            order = np.argsort(self._submit[rows] + shifts, kind="stable")
            rows, shifts = rows[order], shifts[order]
        return rows, shifts

    def _dependencies(
        self, arrived: int, rows: np.ndarray, shifts: np.ndarray
    ) -> pl.DataFrame | None:
        """Those among the jobs that have arrived, and among jobs that were copied together."""
        if self._links is None:
            return None
        copies = pl.DataFrame({"row": rows, "shift": shifts}).with_columns(
            number=pl.int_range(pl.len()) + arrived
        )
        future = (
            self._links.join(copies, left_on="job", right_on="row")
            .join(copies, left_on=["after", "shift"], right_on=["row", "shift"], suffix="_after")
            .select(job="number", after="number_after")
        )
        return pl.concat([self._links.filter(pl.col("job") < arrived), future]).sort("after", "job")

    def _hidden(self, state: State, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fork's jobs whose durations nobody knows, and their rows in the template."""
        world, status = state.world, state.jobs["status"]
        if world["blocked"] or world["on_cpu"]:
            aside = np.flatnonzero(np.isin(status[: world["arrived"]], (BLOCKED, ON_CPU)))
            live = np.union1d(live_jobs(state), aside)
        else:
            live = live_jobs(state)
        if self.scenario.is_generated:
            return live, live
        unknown = np.flatnonzero(status[rows] != FINISHED)
        return np.r_[live, world["arrived"] + unknown], np.r_[live, rows[unknown]]


def _without_future(scenario: Scenario) -> Scenario:
    """A fork's scenario can be read by its holder, so it has no jobs and no events."""
    workload = scenario.spec.workload.model_copy(update={"jobs": None, "log": None})
    spec = scenario.spec.model_copy(update={"workload": workload, "events": (), "capacity": ()})
    jobs = (
        scenario.workload.clear()
        if isinstance(scenario.workload, pl.DataFrame)
        else scenario.workload
    )
    return Scenario(scenario.name, spec, scenario.branches, jobs)


def _link(fork: State, dependencies: pl.DataFrame | None) -> None:
    terms, arrived = fork.terms, fork.world["arrived"]
    terms["first_link"] = terms["end_link"] = terms["unmet"][arrived:] = 0
    if dependencies is not None:
        counts = np.bincount(dependencies["after"].to_numpy(), minlength=len(terms))
        terms["first_link"], terms["end_link"] = counts.cumsum() - counts, counts.cumsum()
        terms["unmet"][arrived:] = np.bincount(fork.links, minlength=len(terms))[arrived:]


@entry
def _fill(
    fork: State,
    s: State,
    template: State,
    group_numbers: np.ndarray,
    rows: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Write the tables that have a row for each job, and number the groups as the template does."""
    arrived = s.world.arrived
    fork.world.has_rare_features = template.world.has_rare_features
    fork.world.capped = template.world.capped
    _copy_groups(fork, s, group_numbers)
    for j in range(arrived):
        fork.jobs[j], fork.heap[j], fork.predictions[j] = s.jobs[j], s.heap[j], s.predictions[j]
        job = fork.jobs[j]
        job.group = group_numbers[job.group]
        if len(fork.limits) > 0 and job.status in (DISPATCHED, RUNNING):
            count_against_limits(fork, j, 1)
    for at in range(len(rows)):
        fork.jobs[arrived + at] = template.jobs[rows[at]]
        fork.jobs[arrived + at].submit += shifts[at]
        fork.predictions[arrived + at] = template.predictions[rows[at]]
    for at in range(len(s.histories)):
        fork.histories[at] = s.histories[at]
    if len(fork.terms) > 0:
        _copy_terms(fork, s, template, rows, shifts)
    for at in range(s.world.candidate_count):
        fork.candidates[at] = s.candidates[at]
    _copy_timers(fork, s)
    fork.world.family_count = 0
    for index in range(fork.world.active_count):
        index_group(fork, fork.groups[index].active)


@kernel
def _copy_groups(fork: State, s: State, numbers: np.ndarray) -> None:
    """Only the groups with waiting jobs have anything to remember."""
    for index in range(s.world.active_count):
        g = s.groups[index].active
        group = fork.groups[numbers[g]]
        first_limit, end_limit, bundle = group.first_limit, group.end_limit, group.bundle
        fork.groups[numbers[g]] = s.groups[g]
        group.first_limit, group.end_limit, group.bundle = first_limit, end_limit, bundle
    for index in range(s.world.active_count):
        fork.groups[index].active = numbers[s.groups[index].active]


@kernel
def _copy_terms(
    fork: State, s: State, template: State, rows: np.ndarray, shifts: np.ndarray
) -> None:
    for j in range(s.world.arrived):
        if len(s.terms) > 0:
            fork.terms[j] = s.terms[j]
        else:
            fork.terms[j] = template.terms[j]
            fork.terms[j].asks = s.jobs[j].status != REJECTED
    for at in range(len(rows)):
        fork.terms[s.world.arrived + at] = template.terms[rows[at]]
        terms = fork.terms[s.world.arrived + at]
        terms.begin += shifts[at]
        terms.until += shifts[at] * (terms.until < NEVER)


@kernel
def _copy_timers(fork: State, s: State) -> None:
    """The hosts' timers come after the jobs', and `future_outages` sets them anew."""
    for owner in range(len(fork.timers)):
        fork.timers[owner].place = NONE
    fork.world.timer_count = 0
    for at in range(s.world.timer_count):
        timer = s.timers[at]
        if timer.owner < len(s.jobs):
            set_timer(fork, timer.owner, timer.key // PHASES, timer.key % PHASES)
