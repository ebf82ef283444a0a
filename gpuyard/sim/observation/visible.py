"""The state as rule 10 lets a policy see it: the columns of the view that change during a run."""

from typing import Any

import numpy as np

from gpuyard.sim.accounting.usage import refresh_ranks, usage
from gpuyard.sim.jit.decorators import entry, inline
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.tables import records
from gpuyard.sim.tables.hosts import job_on
from gpuyard.sim.tables.records import DOWN, FLAG, INT, NEVER, NONE, REAL, UNALLOCATED, WAITING
from gpuyard.sim.tables.state import State


def _letters(names: tuple[str, ...]) -> np.ndarray:
    """A row of code points for each name. Compiled code would copy a string byte by byte."""
    return np.array(names).view(np.uint32).reshape(len(names), -1)


def _text(names: np.ndarray) -> np.dtype:
    return np.dtype((np.uint32, names.shape[1]))


STATUSES, CLASSES, HOST_STATES, VERBS, VICTIM_RULES = map(
    _letters,
    (records.STATUSES, records.CLASSES, records.HOST_STATES, records.VERBS, records.VICTIM_RULES),
)


@inline
def _spell(field: np.ndarray, names: np.ndarray, code: int) -> None:
    for at in range(names.shape[1]):
        field[at] = names[code, at]


def columns(whole_gpus: bool) -> dict[str, dict[str, Any]]:
    """For each table, the columns that the functions below write. Text is in code points."""
    gpus = INT if whole_gpus else REAL
    return {
        "candidates": {
            "job": INT,
            "pool": INT,
            "verb": _text(VERBS),
            "victims": _text(VICTIM_RULES),
        }
        | {"fair_share": FLAG, "fifo": FLAG},
        "jobs": {"job": INT, "status": _text(STATUSES), "job_class": _text(CLASSES)}
        | dict.fromkeys(("estimate", "estimated_end", "slice"), REAL)
        | dict.fromkeys(("gpus", "priority", "protection", "submit", "queued_since"), INT)
        | dict.fromkeys(("first_start", "preemptions", "hold_pool"), INT)
        | dict.fromkeys(("pool", "start", "protected_until"), INT)
        | dict.fromkeys(("funded", "preemptible", "resumable"), FLAG),
        "finished": {"job": INT, "status": _text(STATUSES), "job_class": _text(CLASSES)}
        | dict.fromkeys(("gpus", "priority", "submit", "first_start", "end", "preemptions"), INT)
        | {"duration": REAL},
        "placements": {"job": INT, "host": INT, "gpus": gpus},
        "hosts": {"state": _text(HOST_STATES), "free": gpus, "held": FLAG},
        "pools": {"deadline": REAL, "free": gpus, "holder": INT},
        "teams": dict.fromkeys(("usage", "demand", "running"), gpus)
        | dict.fromkeys(("share", "week_owed", "week_delivered"), REAL)
        | {"rank": INT, "over": FLAG},
    }


def live_jobs(state: State) -> np.ndarray:
    """The numbers of the jobs that wait or are placed, oldest first."""
    numbers = np.empty(count_live_jobs(state), np.int64)
    list_live_jobs(state, numbers)
    numbers.sort()
    return numbers


@entry
def count_live_jobs(s: State) -> int:
    return s.world.arrived - s.world.ended - s.world.blocked - s.world.on_cpu


@entry
def list_live_jobs(s: State, out: np.ndarray) -> None:
    count = 0
    for index in range(s.world.active_count):
        j = s.groups[s.groups[index].active].head
        while j != NONE:
            out[count], count, j = j, count + 1, s.jobs[j].next
    for h in range(len(s.hosts)):
        for index in range(s.hosts[h].job_count):
            j = job_on(s, s.hosts[h], index)
            if s.jobs[j].host == h:
                out[count], count = j, count + 1


@entry
def write_jobs(s: State, rows: np.ndarray, numbers: np.ndarray) -> None:
    for at in range(len(rows)):
        row, job = rows[at], s.jobs[numbers[at]]
        placed = job.status != WAITING
        row.job = numbers[at]
        _spell(row.status, STATUSES, job.status)
        _spell(row.job_class, CLASSES, job.job_class)
        row.funded = job.job_class != UNALLOCATED
        row.preemptible, row.resumable = not job.pinned, job.resumable
        row.estimate = job.estimate if job.estimate > 0 else np.nan
        row.estimated_end = job.estimated_end if placed and job.estimated_end < NEVER else np.nan
        row.gpus = np.ceil(job.exact_gpus)
        row.slice = job.exact_gpus if job.exact_gpus < 1 else np.nan
        row.priority, row.protection = job.priority, job.protection
        row.submit, row.queued_since = job.submit, job.queued_since
        row.first_start, row.preemptions = job.first_start, job.preemptions
        row.hold_pool = job.hold_pool
        row.pool = job.pool if placed else NONE
        row.start = job.start if placed else NONE
        row.protected_until = job.protected_until if placed else NONE


@entry
def write_finished(s: State, rows: np.ndarray, numbers: np.ndarray) -> None:
    """Only a job that finished has shown its duration."""
    for at in range(len(rows)):
        row, job = rows[at], s.jobs[numbers[at]]
        row.job, row.gpus, row.priority = numbers[at], np.ceil(job.exact_gpus), job.priority
        _spell(row.status, STATUSES, job.status)
        _spell(row.job_class, CLASSES, job.job_class)
        row.submit, row.first_start, row.end = job.submit, job.first_start, job.ended_at
        row.preemptions = job.preemptions
        done = s.predictions[numbers[at]].done or job.work  # one on a CPU has had no stay
        row.duration = np.round(done) if job.status == records.FINISHED else np.nan


@entry
def write_candidates(s: State, rows: np.ndarray) -> None:
    for at in range(len(rows)):
        row, candidate = rows[at], s.candidates[at]
        row.job, row.pool = candidate.job, candidate.pool
        _spell(row.verb, VERBS, candidate.verb)
        _spell(row.victims, VICTIM_RULES, candidate.victims)
        row.fair_share, row.fifo = candidate.fair_share, candidate.fifo


@entry
def count_placements(s: State) -> int:
    count = 0
    for h in range(len(s.hosts)):
        count += s.hosts[h].job_count
    return count


@entry
def write_placements(s: State, rows: np.ndarray) -> None:
    at = 0
    for h in range(len(s.hosts)):
        for index in range(s.hosts[h].job_count):
            row, j = rows[at], job_on(s, s.hosts[h], index)
            row.job, row.host = j, h
            row.gpus = s.jobs[j].occupies // s.jobs[j].width / s.world.unit
            at += 1


@entry
def write_hosts(s: State, rows: np.ndarray) -> None:
    for h in range(len(rows)):
        row, host = rows[h], s.hosts[h]
        _spell(row.state, HOST_STATES, host.state)
        row.held = host.held
        row.free = 0 if host.state == DOWN else max(0, host.free) / s.world.unit


@entry
def write_pools(s: State, rows: np.ndarray) -> None:
    refresh_ranks(s)
    for p in range(len(rows)):
        row, pool = rows[p], s.pools[p]
        deadline = NEVER if pool.holder == NONE else hold_deadline(s, p)
        row.deadline = deadline if deadline < NEVER else np.nan
        row.free, row.holder = max(0, pool.free) / s.world.unit, pool.holder


@entry
def write_teams(s: State, rows: np.ndarray) -> None:
    refresh_ranks(s)
    at, unit = 0, s.world.unit
    for index in range(len(s.branches)):
        team = s.branches[index]
        if team.is_team:
            row, at = rows[at], at + 1
            row.usage = usage(s, team) / unit
            row.demand, row.running = team.demand / unit, team.running / unit
            row.share, row.rank, row.over = team.share, team.rank, team.over
            row.week_owed, row.week_delivered = team.week_owed, team.week_delivered
