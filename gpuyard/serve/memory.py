"""The part of a snapshot that comes from earlier ones, for the daemons and `Scheduler` alike."""

from gpuyard.serve.budgets import LONGEST_GAP_S, Accounts, Budgeting
from gpuyard.serve.cluster import ClusterState
from gpuyard.serve.finished import History
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.snapshots.decisions import Hold
from gpuyard.serve.snapshots.schema import Finished


class Past(Accounts):
    holds: list[Hold]
    history: list[Finished]


class Memory:
    def __init__(self, ledger: Ledger, predicts: bool) -> None:
        self._ledger, self._holds = ledger, ledger.load("holds", [])
        self._history = History(ledger) if predicts else None

    def recall(
        self, state: ClusterState, budgeting: Budgeting, known_for: float = LONGEST_GAP_S
    ) -> Past:
        """It takes in `state` first, as how things have been for at most `known_for` seconds."""
        accounts = budgeting.settle(state, known_for)
        for job in state.jobs.values():
            if done := job.terms.get("work_done") or self._ledger.earlier_stays(job, state.now)[0]:
                job.terms["work_done"] = done
        if self._history:
            self._history.note(state, budgeting.team)
        hosts = {name for name, node in state.nodes.items() if node.size.gpus}
        return {
            **accounts,
            "holds": [hold for hold in self._holds if hosts.issuperset(hold["hosts"])],
            "history": self._history.finished if self._history else [],
        }

    def keep(self, holds: list[Hold]) -> None:
        self._ledger.save(holds=holds)
        self._holds = self._ledger.load("holds", [])  # a copy, since the caller has the list too
