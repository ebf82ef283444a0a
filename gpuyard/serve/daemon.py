"""The loop: read the cluster, decide, and act or only say what it would do."""

import time
from dataclasses import dataclass
from typing import Any, Self

from gpuyard.errors import InputError
from gpuyard.scenarios import load_scenario
from gpuyard.scenarios.budgets import Budget, is_per_pool
from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.jobs import DEFAULT_TEAM
from gpuyard.scenarios.rules import Rules
from gpuyard.serve import to_snapshot
from gpuyard.serve.budgets import Budgeting
from gpuyard.serve.cluster import (
    Cluster,
    ClusterState,
    FatalError,
    RefusedError,
    TransientError,
    UnreachableError,
)
from gpuyard.serve.consent import Evict, require_consent
from gpuyard.serve.finished import History
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.pending_starts import PendingStarts
from gpuyard.serve.shadow import Rewinder, shadow_lines
from gpuyard.serve.snapshots import Decider
from gpuyard.serve.snapshots.schema import FORMAT
from gpuyard.serve.wait_reasons import ReasonWriter, wait_reasons

CATCH_UP_S = 600


class Site(Model):
    """The parts of a scenario that a live cluster does not tell."""

    rules: Rules = Rules()
    budgets: dict[str, Budget] | None = None
    cluster: tuple[Pool, ...] = ()

    @classmethod
    def of_scenario(cls, scenario: str) -> Self:
        spec = load_scenario(scenario).spec
        if spec.rules.half_life or spec.budget_changes or is_per_pool(spec.budgets, ()):
            cause = "a half-life, and budgets that change or are per pool, are for simulation only"
            raise InputError(f"{scenario}: {cause}")
        return cls(rules=spec.rules, budgets=spec.budgets, cluster=spec.cluster)


@dataclass
class Daemon:
    cluster: Cluster
    ledger: Ledger
    monitor: Monitor
    decider: Decider
    site: Site
    apply: bool = False
    evictions_per_minute: int = 10
    evict: Evict = Evict.OPTED_IN

    def __post_init__(self) -> None:
        self.starts = PendingStarts(
            self.cluster, self.ledger, self.monitor, self.evictions_per_minute
        )
        if self.starts.open and not self.apply:
            raise InputError("this state has starts under way: pass --apply, or first --release")
        self.holds: list[dict[str, Any]] = self.ledger.load("holds", [])
        self._reason_writer = ReasonWriter(self.cluster)
        self._history = History(self.ledger, self.site.cluster)
        self._budgeting: Budgeting | None = None
        self._caught_up, self._rewinder = 0, Rewinder()
        self._said: set[tuple[Any, ...]] = set()

    def run(self, interval: float, passes: int | None = None) -> None:
        """Trouble on the first pass is a mistake in the set-up. Later it is ridden out."""
        mode = "applying" if self.apply else "in shadow mode, changing nothing"
        self.monitor.say(f"{self.decider.policy.name} is {mode}.")
        if self.decider.warning:
            self.monitor.say(self.decider.warning)
        self.monitor.log("begin", quiet=True, policy=self.decider.policy.name, apply=self.apply)
        done = 0
        while done != passes:
            began, trouble = time.monotonic(), None
            try:
                with self.monitor.pass_seconds.time():
                    self.one_pass()
            except FatalError as error:
                raise InputError(str(error)) from None
            except (UnreachableError, RefusedError, InputError) as error:
                if done == 0 and (passes == 1 or not isinstance(error, TransientError)):
                    raise InputError(str(error)) from None
                trouble, self._budgeting = str(error), None
            self.monitor.note_pass(trouble)
            done += 1
            if done != passes:
                time.sleep(max(0, began + interval - time.monotonic()))

    def one_pass(self) -> None:
        state = self.cluster.read(self.starts.hosts())
        require_consent(state.jobs.values(), self.evict)
        budgeting = self._catch_up(state.now)
        accounts = budgeting.describe(state)
        if self.decider.policy.predicts:
            self._history.note(state, budgeting.team)
            accounts["history"] = self._history.finished
        if self.apply:
            self.starts.review(state)
            decisions = self._decide(state, budgeting, accounts)
            self._log_news(state, decisions, [("hold", each) for each in decisions["holds"]])
            self._act(state, decisions, budgeting)
        else:
            rewound, started = self._rewinder.rewind(state)
            decisions = self._decide(rewound, budgeting, accounts)
            self._log_news(state, decisions, shadow_lines(state, decisions, started))
        self.monitor.count(state.jobs.values(), accounts["usage"])

    def release(self) -> list[str]:
        self.cluster.read(self.starts.hosts())
        self.starts.give_up_all()
        self.ledger.save(holds=[])
        return self.cluster.release()

    def _decide(
        self, state: ClusterState, budgeting: Budgeting, accounts: dict[str, Any]
    ) -> dict[str, Any]:
        seen = to_snapshot.describe(state, self.starts, budgeting.team, self.site.cluster)
        if not seen["hosts"]:
            raise InputError("the cluster has no host with GPUs")
        names = {host["name"] for host in seen["hosts"]}
        holds = [hold for hold in self.holds if names.issuperset(hold["hosts"])]
        snapshot = {"format": FORMAT, "now": state.now, "rules": self.site.rules, "holds": holds}
        decisions = self.decider.decide(snapshot | accounts | seen, self.starts.allowance())
        self.monitor.note_fallback(decisions["fallback"])
        self.holds = decisions["holds"]
        self.ledger.save(holds=self.holds)
        return decisions

    def _act(self, state: ClusterState, decisions: dict[str, Any], budgeting: Budgeting) -> None:
        self.starts.adopt(decisions, state)
        # A job that no rule of ours can place is its own scheduler's to place.
        for name in (*(each["job"] for each in decisions["rejected"]), *self.starts.failing()):
            state.jobs[name].handed_over = True
        self.cluster.keep_waiting(state, set(self.starts.open))
        self.starts.pursue(state)
        reasons = wait_reasons(state, decisions, self.starts, budgeting.is_over_share)
        self._reason_writer.show(state, reasons)

    def _catch_up(self, now: int) -> Budgeting:
        """At the start, after trouble and now and then: the budgets, and the unseen usage."""
        if self._budgeting is None or now >= self._caught_up + CATCH_UP_S:
            window = self.site.rules.window
            since = max(now - window, self._caught_up - CATCH_UP_S)
            self.ledger.add_stays(self.cluster.history(since))
            budgets = self.site.budgets or Site(budgets=self.cluster.budgets()).budgets
            self._budgeting, self._caught_up = Budgeting(budgets, window, self.ledger), now
        return self._budgeting

    def _log_news(
        self,
        state: ClusterState,
        decisions: dict[str, Any],
        lines: list[tuple[str, dict[str, Any]]],
    ) -> None:
        """A line is logged when it becomes true, not on every pass for which it stays so."""
        lines = lines + [("leave", each) for each in decisions["rejected"]]
        for job in state.jobs.values():
            if reason := job.spared if job.on else job.blocked:
                lines.append(("spare" if job.on else "leave", {"job": job.id, "reason": reason}))
        true = {
            (event, each["job"], *each.get("hosts", ())): (event, each) for event, each in lines
        }
        for key, (event, each) in true.items():
            if key not in self._said:
                job = state.jobs[each["job"]]
                details = {
                    "job": job.id,
                    "team": job.team or DEFAULT_TEAM,
                    "gpus": job.charged_gpus,
                }
                details |= {k: v for k, v in each.items() if k != "step"}
                self.monitor.log(event, quiet=event in ("spare", "seen_start"), **details)
        self._said = set(true)
