"""The loop: read the cluster, decide, and act or only say what it would do."""

import time
from dataclasses import dataclass
from typing import Any

from gpuyard.errors import InputError
from gpuyard.scenarios.jobs import DEFAULT_TEAM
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
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.memory import Memory, Past
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.pending_starts import PendingStarts
from gpuyard.serve.shadow import Line, Rewinder, shadow_lines
from gpuyard.serve.site import Site
from gpuyard.serve.snapshots import Decider
from gpuyard.serve.snapshots.decisions import Moves
from gpuyard.serve.snapshots.schema import FORMAT
from gpuyard.serve.wait_reasons import ReasonWriter, wait_reasons

CATCH_UP_S = 600
NO_CONSENT = (
    "The scenario's rules opt no job in to eviction, and a job that cannot be evicted is funded. "
    "To evict as the simulation does, add --evict resumable."
)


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
        self._reason_writer = ReasonWriter(self.cluster)
        self._memory = Memory(self.ledger, self.decider.policy.predicts)
        self._budgeting: Budgeting | None = None
        self._caught_up, self._rewinder = 0, Rewinder()
        self._said: set[tuple[Any, ...]] = set()

    def run(self, interval: float, passes: int | None = None) -> None:
        """Trouble on the first pass is a mistake in the set-up. Later it is ridden out."""
        mode = "applying" if self.apply else "in shadow mode, changing nothing"
        self.monitor.say(f"{self.decider.policy.name} is {mode}.")
        if self.decider.warning:
            self.monitor.say(self.decider.warning)
        if self.site.classify and self.site.rules.preemption and self.evict == Evict.OPTED_IN:
            self.monitor.say(NO_CONSENT)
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
        budgeting = self._catch_up(state.now)
        self.site.complete(state, budgeting.team)
        require_consent(state.jobs.values(), self.evict)
        past = self._memory.recall(state, budgeting)
        if self.apply:
            self.starts.review(state)
            decisions = self._decide(state, budgeting, past)
            self._log_news(state, decisions, [("hold", each) for each in decisions["holds"]])
            self._act(state, decisions, budgeting)
        else:
            rewound, started = self._rewinder.rewind(state)
            decisions = self._decide(rewound, budgeting, past)
            self._log_news(state, decisions, shadow_lines(state, decisions, started))
        self.monitor.count(state.jobs.values(), past["usage"])

    def release(self) -> list[str]:
        self.cluster.read(self.starts.hosts())
        self.starts.give_up_all()
        self._memory.keep([])
        return self.cluster.release()

    def _decide(self, state: ClusterState, budgeting: Budgeting, past: Past) -> Moves:
        seen = to_snapshot.describe(state, self.starts, budgeting.team, self.site)
        if not seen["hosts"]:
            if not state.may_grow:
                raise InputError("the cluster has no host with GPUs")
            return {"starts": [], "evictions": [], "holds": [], "rejected": []}
        terms = {"rules": self.site.rules, "limits": self.site.limits, "budgets": budgeting.budgets}
        snapshot = {"format": FORMAT, "now": state.now, **terms, **past, **seen}
        decisions = self.decider.decide(snapshot, self.starts.allowance())
        self.monitor.note_fallback(decisions["fallback"])
        self._memory.keep(decisions["holds"])
        return decisions

    def _act(self, state: ClusterState, decisions: Moves, budgeting: Budgeting) -> None:
        self.starts.adopt(decisions, state)
        # A job that no rule of ours can place is its own scheduler's to place, but not past a cap.
        misfits = (e["job"] for e in decisions["rejected"] if "max_gpus" not in e["reason"])
        for name in (*misfits, *self.starts.failing()):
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

    def _log_news(self, state: ClusterState, decisions: Moves, lines: list[Line]) -> None:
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
