"""How far a run has come. The engine releases the GIL, so a second thread can read its clock."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuyard.sim.run import Run

INTERVAL_S = 0.25


class Status(NamedTuple):
    """`now` is the simulated time in seconds, by which `ended` of the run's `jobs` have ended."""

    fraction: float
    now: int
    ended: int
    jobs: int


def status_of(run: Run) -> Status:
    now, horizon, ended = (int(run.state.world[key]) for key in ("now", "horizon", "ended"))
    return Status(max(now / horizon, ended / len(run.jobs)), now, ended, len(run.jobs))


@contextlib.contextmanager
def watching(run: Run, progress: Callable[[Status], None] | None) -> Iterator[None]:
    if progress is None:
        yield
        return
    over = threading.Event()

    def report() -> None:
        while not over.wait(INTERVAL_S):
            progress(status_of(run))

    (thread := threading.Thread(target=report, name="progress", daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
