"""What a daemon must remember across a restart or a kill, in one SQLite file."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from gpuyard.errors import InputError
from gpuyard.files import prepare
from gpuyard.serve.cluster import ClusterState, Job, Stay

FORMAT = 1
FILE = "state.sqlite"
SCHEMA = f"""
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS stays (
    job, start, end, team, gpus, min_runtime, PRIMARY KEY (job, start)
);
CREATE TABLE IF NOT EXISTS journal (job, field, value, was, expires);
CREATE TABLE IF NOT EXISTS notes (key PRIMARY KEY, value);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Change(NamedTuple):
    """A change to a job that is in force. It is journalled before it is made."""

    job: str
    field: str
    value: Any
    was: Any
    expires: int | None


class Ledger:
    def __init__(self, folder: Path | None, kind: str, wait: float = 0) -> None:
        """With no folder it is kept in memory. `wait` is how many seconds another daemon gets to
        let go of the folder. Threads may use it in turn."""
        if folder:
            prepare(folder, [FILE])
        path = folder / FILE if folder else ":memory:"
        try:
            self._db = sqlite3.connect(path, timeout=wait, check_same_thread=False)
            # The lock is kept until the process ends, so two daemons never share a folder.
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise InputError(f"{path}: format {version}; this gpuyard reads format {FORMAT}")
            self._db.executescript(SCHEMA)
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise InputError(
                f"{path}: {'another gpuyard is using it' if busy else error}"
            ) from None
        if (made_for := self.load("kind", kind)) != kind:
            raise InputError(f"{path}: it belongs to {made_for}, not to {kind}")
        self.save(kind=kind)

    def close(self) -> None:
        self._db.close()

    def load(self, key: str, default: Any) -> Any:
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def save(self, **values: Any) -> None:
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        with self._db:
            self._db.executemany("REPLACE INTO notes VALUES (?, ?)", rows)

    def add_stays(self, stays: Iterable[Stay]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO stays VALUES (?, ?, ?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET end = max(end, excluded.end)",
                stays,
            )

    def charge(self, state: ClusterState, window: int) -> None:
        """Extend the running jobs' stays to now. A stay keeps the min runtime that it was first
        seen with, so that editing a running job gains nothing."""
        placed = [job for job in state.jobs.values() if job.on and not job.leaving]
        self.add_stays(
            Stay(j.id, j.start, state.now, j.team, j.charged_gpus, j.terms.get("min_runtime"))
            for j in placed
        )
        with self._db:  # but one that may no longer be evicted has to pay
            self._db.executemany(
                "UPDATE stays SET min_runtime = NULL WHERE (job, start, min_runtime) = (?, ?, 0)",
                [(job.id, job.start) for job in placed if job.spared],
            )
        query = "SELECT min_runtime FROM stays WHERE job = ? AND start = ?"
        for job in placed:
            job.terms["min_runtime"] = self._db.execute(query, (job.id, job.start)).fetchone()[0]
        with self._db:
            self._db.execute("DELETE FROM stays WHERE end < ?", (state.now - window,))
            self._db.execute("DELETE FROM journal WHERE expires < ?", (state.now,))

    def usage(self, since: int) -> dict[str, float]:
        """Each team's charged GPU-seconds."""
        query = (
            "SELECT team, sum(gpus * max(0, end - max(start, ?))) FROM stays"
            " WHERE min_runtime IS NOT 0 GROUP BY team"
        )
        return dict(self._db.execute(query, (since,)))

    def earlier_stays(self, job: Job, now: int) -> tuple[int, int | None]:
        """The length of a job's stays but the one that it is in, and when the last ended."""
        query = "SELECT total(max(0, end - start)), max(end) FROM stays WHERE job = ? AND start < ?"
        seconds, end = self._db.execute(query, (job.id, job.start if job.on else now)).fetchone()
        return int(seconds), end

    def first_start(self, default: int) -> int:
        first = self._db.execute("SELECT min(start) FROM stays").fetchone()[0]
        return default if first is None else min(first, default)

    def journal(self, changes: Iterable[Change]) -> None:
        with self._db:
            self._db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", changes)

    def changes(self, field: str) -> list[Change]:
        rows = self._db.execute("SELECT * FROM journal WHERE field = ? ORDER BY rowid", (field,))
        return [Change(*row) for row in rows]

    def strike(self, field: str, jobs: Iterable[str]) -> None:
        """These changes are no longer in force."""
        with self._db:
            self._db.executemany(
                "DELETE FROM journal WHERE field = ? AND job = ?", [(field, job) for job in jobs]
            )
