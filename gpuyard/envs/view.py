"""What a real scheduler would see (rule 10), for a researcher's own parts."""

from typing import Any, NamedTuple

import numpy as np

from gpuyard.sim.accounting.usage import refresh_ranks
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records
from gpuyard.sim.tables.hosts import job_on
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.state import State


class Candidate(NamedTuple):
    """A move that a `candidates=` function proposes. `job` and `pool` are the view's numbers."""

    job: int
    pool: int
    verb: str = "start"  # or "hold", or "take_over": replace the pool's hold, and start
    victims: str = "rank"  # or "lost_work"


class View:
    """A window on the run as it is now. Each table is a fresh, read-only NumPy record array.

    Times are seconds, and -1 or NaN is "none". `team`, `pool` and `host` are row numbers in
    `teams`, `pools` and `hosts`; `job` is a job's number in order of arrival.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._state = run, run.state
        self._teams = np.flatnonzero(run.state.branches["is_team"])
        self._host_names = np.array(run.scenario.spec.host_names)
        self._since = [0.0] * (len(records.LOSSES) + 1)

    @property
    def now(self) -> int:
        return int(self._state.world["now"])

    @property
    def dt(self) -> int:
        """The seconds that passed during the last step."""
        return int(self._since[-1])

    @property
    def losses(self) -> dict[str, float]:
        """How much each loss grew during the last step, in hours or GPU-hours."""
        return dict(zip(records.LOSSES, self._since, strict=False))

    @property
    def can_wait(self) -> bool:
        return bool(self._state.world["can_wait"])

    @property
    def candidates(self) -> np.recarray:
        """The offers. Row k is action k + 1."""
        candidates = self._state.candidates[: self._state.world["candidate_count"]]
        return _table(
            job=candidates["job"],
            pool=candidates["pool"],
            verb=np.array(records.VERBS)[candidates["verb"]],
            victims=np.array(records.VICTIM_RULES)[candidates["victims"]],
            fair_share=candidates["fair_share"],
            fifo=candidates["fifo"],
        )

    @property
    def jobs(self) -> np.recarray:
        """The jobs that wait or run, oldest first. `estimate` is of the work that is left."""
        world = self._state.world
        aside = world["ended"] + world["blocked"] + world["on_cpu"]
        numbers = np.empty(world["arrived"] - aside, np.int64)
        _list_jobs(self._state, numbers)
        numbers.sort()
        rows = self._state.jobs[numbers]
        placed = rows["status"] != records.WAITING
        known = rows["estimated_end"] < NEVER
        return _table(
            job=numbers,
            id=np.array(self._run.jobs["id"].gather(numbers).to_list(), dtype=str),
            team=np.searchsorted(self._teams, rows["team"]),
            status=np.array(records.STATUSES)[rows["status"]],
            job_class=np.array(records.CLASSES)[rows["job_class"]],
            funded=rows["job_class"] != records.UNALLOCATED,
            estimate=np.where(rows["estimate"] > 0, rows["estimate"], np.nan),
            estimated_end=np.where(placed & known, rows["estimated_end"], np.nan),
            gpus=np.ceil(rows["exact_gpus"]).astype(int),
            slice=np.where(rows["exact_gpus"] < 1, rows["exact_gpus"], np.nan),
            preemptible=~rows["pinned"],
            **self._asked(numbers),
            **{name: rows[name] for name in _REQUEST_AND_HISTORY},
            **{name: np.where(placed, rows[name], NONE) for name in _STAY},
        )

    @property
    def blocked(self) -> np.recarray:
        """The jobs that a dependency or a begin time keeps out of the queue."""
        world = self._state.world
        rows = self._state.jobs[: world["arrived"] if world["blocked"] else 0]
        numbers = np.flatnonzero(rows["status"] == records.BLOCKED)
        columns = self._run.jobs[numbers]
        return _table(
            job=numbers,
            gpus=columns["gpus"].to_numpy(),
            begin=columns["begin"].fill_null(NONE).to_numpy(),
            after=np.array(columns["after"].fill_null("").to_list(), dtype=str),
        )

    def _asked(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        jobs = self._run.jobs.select(*_LABELS, *_LIMITS)[numbers]
        labels = {name: np.array(jobs[name].fill_null("").to_list(), dtype=str) for name in _LABELS}
        return labels | {name: jobs[name].cast(float).to_numpy() for name in _LIMITS}

    def _in_gpus(self, counts: np.ndarray) -> np.ndarray:
        unit = self._state.world["unit"]
        return counts / unit if unit > 1 else counts

    @property
    def hosts(self) -> np.recarray:
        rows = self._state.hosts
        pools = self._state.pools[rows["pool"]]
        place = np.arange(len(rows)) - pools["first_host"]
        return _table(
            name=self._host_names,
            pool=rows["pool"],
            state=np.array(records.HOST_STATES)[rows["state"]],
            gpus=pools["gpus_per_host"] // self._state.world["unit"],
            free=self._in_gpus(np.where(rows["state"] == records.DOWN, 0, rows["free"])),
            rack=np.where(pools["rack"], place // np.maximum(pools["rack"], 1), NONE),
            held=rows["held"],
        )

    @property
    def placements(self) -> np.recarray:
        """A row for each job on each of its hosts."""
        hosts, counts = self._state.hosts, self._state.hosts["job_count"]
        host = np.repeat(np.arange(len(hosts)), counts)
        slot = np.arange(len(host)) + (hosts["first_slot"] - counts.cumsum() + counts)[host]
        job = self._state.slots["job"][slot]
        rows = self._state.jobs[job]
        return _table(job=job, host=host, gpus=self._in_gpus(rows["occupies"] // rows["width"]))

    @property
    def pools(self) -> np.recarray:
        _refresh(self._state)
        rows, cluster = self._state.pools, self._run.scenario.spec.cluster
        known = (rows["holder"] != NONE) & (rows["deadline"] < NEVER)
        return _table(
            name=np.array([pool.name for pool in cluster]),
            gpu=np.array([pool.gpu for pool in cluster]),
            deadline=np.where(known, rows["deadline"], np.nan),
            slices=np.array([pool.slicing.slices for pool in cluster]),
            free=self._in_gpus(rows["free"]),
            **{name: rows[name] // self._state.world["unit"] for name in ("gpus", "gpus_per_host")},
            **{name: rows[name] for name in ("speed", "price", "holder")},
        )

    @property
    def teams(self) -> np.recarray:
        """`usage` is in GPU-seconds, as are this week's `week_owed` and `week_delivered`."""
        _refresh(self._state)
        rows = self._state.branches[self._teams]
        copied = ("share", "rank", "over", "week_owed", "week_delivered")
        return _table(
            name=np.array([self._run.scenario.branches[index].name for index in self._teams]),
            usage=self._in_gpus(rows["usage_base"] + rows["usage_rate"] * self.now),
            demand=self._in_gpus(rows["demand"]),
            running=self._in_gpus(rows["running"]),
            max_gpus=np.where(rows["cap"] < NEVER, self._in_gpus(rows["cap"]), np.nan),
            **{name: rows[name] for name in copied},
        )


_REQUEST_AND_HISTORY = (
    "priority",
    "protection",
    "resumable",
    "submit",
    "queued_since",
    "first_start",
    "preemptions",
    "hold_pool",
)
_LABELS, _LIMITS = ("kind", "workload"), ("gpu_memory_gb", "time_limit", "until")
_STAY = ("pool", "start", "protected_until")


def _table(**columns: Any) -> np.recarray:
    fields = [(name, column.dtype) for name, column in columns.items()]
    table = np.rec.fromarrays(list(columns.values()), fields)
    table.flags.writeable = False
    return table


@entry
def _refresh(s: State) -> None:
    refresh_ranks(s)
    for p in range(len(s.pools)):
        if s.pools[p].holder != NONE:
            hold_deadline(s, p)


@entry
def _list_jobs(s: State, out: np.ndarray) -> None:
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
