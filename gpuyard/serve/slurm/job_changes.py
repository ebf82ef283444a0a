"""The settings of a job that a start changes, each journalled with the value that it replaced."""

from collections.abc import Mapping

from gpuyard.serve.cluster import RefusedError
from gpuyard.serve.ledger import Change, Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.slurm.commands import update_jobs
from gpuyard.serve.slurm.squeue import Row

NODES, NICE = "ReqNodeList", "Nice"
COLUMNS = {NODES: "ReqNodes", NICE: "Nice", "Licenses": "Licenses"}  # their names in `squeue`


class JobChanges:
    """It lasts for one pass, and keeps that pass's rows up to date."""

    def __init__(self, ledger: Ledger, monitor: Monitor, rows: Mapping[str, Row]) -> None:
        self.ledger, self.monitor, self.rows = ledger, monitor, rows
        self.in_force = {f: {c.job: c for c in ledger.changes(f)} for f in (NODES, NICE)}

    def jobs(self) -> set[str]:
        return {*self.in_force[NODES], *self.in_force[NICE]}

    def own(self, field: str, job: str) -> str:
        """The value that a job had before a start changed it."""
        if job in self.in_force[field]:
            return self.in_force[field][job].was
        return self.rows[job][COLUMNS[field]]

    def make(self, job: str, values: dict[str, str], *more_settings: str) -> None:
        changes = [Change(job, f, value, self.own(f, job), None) for f, value in values.items()]
        self.ledger.journal(changes)
        for each in changes:
            self.in_force[each.field][job] = each
        self.update(job, *(f"{field}={value}" for field, value in values.items()), *more_settings)

    def undo(self, job: str) -> None:
        """A running job's nodes cannot be unnamed, so that entry stays until it waits or ends."""
        state = self.rows[job]["State"] if job in self.rows else None
        for field, changes in self.in_force.items():
            if job not in changes or (field == NODES and state not in (None, "PENDING")):
                continue
            try:
                if state:
                    self.update(job, f"{field}={changes[job].was}")
            except RefusedError:
                continue
            self.ledger.strike(field, [job])
            del changes[job]

    def update(self, job: str, *settings: str) -> None:
        update_jobs(self.monitor, [job], *settings)
        row = self.rows[job]
        for field, _, value in (setting.partition("=") for setting in settings):
            if field == NICE:
                row["PriorityLong"] = str(int(row["PriorityLong"]) + int(row["Nice"]) - int(value))
            if field in COLUMNS:
                row[COLUMNS[field]] = value
