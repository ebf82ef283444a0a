"""One policy's moves at one instant, until it waits, each with its reason."""

import math
import threading

import numpy as np

from gpuyard.baselines import baseline_move
from gpuyard.envs.episode import observe
from gpuyard.envs.transitions import LOOK, MAX_CANDIDATES, find_candidates
from gpuyard.envs.view import View
from gpuyard.policies.policy import Baseline, Policy, choose, is_learned
from gpuyard.serve.snapshots.decisions import Eviction, Hold, Moves, Rejection, Start
from gpuyard.serve.snapshots.to_state import Restored
from gpuyard.serve.snapshots.to_state_kernels import set_aside, update_deadlines
from gpuyard.sim.build.shapes import REQUEST
from gpuyard.sim.rules.moves import NO_MOVE, Move, victims_of
from gpuyard.sim.step import make_move
from gpuyard.sim.tables import records
from gpuyard.sim.tables.records import HOLD, NEVER, NONE, WAIT


class Pass:
    def __init__(self, restored: Restored, policy: Policy, max_evictions: float = math.inf) -> None:
        self.restored, self.policy, self.max_evictions = restored, policy, max_evictions
        self.run, self.state = restored.run, restored.run.state
        policy.take_charge(self.run)
        self.ids: list[str] = self.run.jobs["id"].to_list()
        self.starts: list[Start] = []
        self.evictions: list[Eviction] = []
        self.reasons_to_hold: dict[int, str] = {}
        self.abandoned = threading.Event()

    def play(self) -> Moves:
        while not self.abandoned.is_set():
            self.state.grow_log()
            move, why = self._choose()
            if move[0] == WAIT:
                break
            victims = self.state.victims[: victims_of(self.state, move)].tolist()
            if victims and len(self.evictions) >= self.max_evictions:
                set_aside(self.state, move[1])
            else:
                self._make(move, victims, why)
        return {
            "starts": self.starts,
            "evictions": self.evictions,
            "holds": self._holds(),
            "rejected": self._rejected(),
        }

    def _choose(self) -> tuple[Move, str]:
        policy, state = self.policy, self.state
        if isinstance(policy, Baseline):
            return baseline_move(state, policy.name), f"it is next in the order of {policy.name}"
        if not find_candidates(state, MAX_CANDIDATES):
            return NO_MOVE, ""
        overdue = state.world["must_move"]
        state.world["can_wait"] = (self.restored.may_wait or bool(self.starts)) and not overdue
        if policy.guards and state.world["candidate_count"] + state.world["can_wait"] == 1:
            why = (
                "it is fair share's move, and a job is overdue"
                if overdue
                else "it is the only move"
            )
            return state.candidates[0].item()[:4], why
        observation, count = (
            observe(self.run, LOOK, MAX_CANDIDATES)[0],
            int(state.world["candidate_count"]),
        )
        if is_learned(policy):
            scores = policy.scores(observation, view := View(self.run))
            if not np.isfinite(scores[1:]).all():
                raise ValueError("a score is NaN or infinite")
            action = choose(scores, view, policy.sampling_seed)
            how = "is the best of" if action == scores.argmax() else "was drawn from among"
            why = f"its score of {scores[action]:.2f} {how} {count}"
        else:
            view = View(self.run)
            action, why = (
                policy.nearest_action(observation, view),
                f"the policy chose it from {count}",
            )
            view._freeze()  # the policy may keep it
            if not (0 <= action <= count and observation["action_mask"][action]):
                raise ValueError(f"its action {action} is masked")
        return (state.candidates[action - 1].item()[:4] if action else NO_MOVE), why

    def _make(self, move: Move, victims: list[int], why: str) -> None:
        verb, j, p, _ = move
        state, step = self.state, len(self.starts)
        reason = f"{why}; {self._standing(j)}"
        if verb == HOLD:
            self.reasons_to_hold[j] = f"it cannot start yet, and {reason}"
        else:
            width = state.needs["hosts"][state.jobs["group"][j] * len(state.pools) + p]
            hosts = self._names(state.chosen_hosts[:width].tolist())
            self.starts.append({"step": step, "job": self.ids[j], "hosts": hosts, "reason": reason})
        for v in victims:
            ground = self._ground(v, j)
            if not state.jobs["resumable"][v]:
                ground += "; it is not resumable, so it ends for good"
            self.evictions.append(
                {"step": step, "job": self.ids[v], "by": self.ids[j], "reason": ground}
            )
        make_move(state, move)

    def _standing(self, j: int) -> str:
        if self.state.jobs["job_class"][j] == records.UNALLOCATED:
            return "it is unallocated"
        team = self.state.jobs["team"][j]
        rank, name = self.state.branches["rank"][team], self.run.scenario.branches[team].name
        return f"team {name} ranks {rank + 1} of {self.state.world['teams']}"

    def _ground(self, victim: int, by: int) -> str:
        jobs = self.state.jobs
        if jobs["job_class"][victim] == records.UNALLOCATED:
            return "it is unallocated"
        if self.state.world["evict_any"]:
            return "its protection is over"
        if self.state.world["evict_by_priority"]:
            return "its protection is over, and the other job has a higher priority"
        if jobs["team"][victim] == jobs["team"][by]:
            return "its protection is over, and the other job has a higher priority in their team"
        ranks = f"{self._standing(victim)}, where {self._standing(by)}"
        return f"its protection is over, its team is over its share, and {ranks}"

    def _holds(self) -> list[Hold]:
        update_deadlines(self.state)
        hosts, pools = self.state.hosts, self.state.pools
        return [
            {
                "job": self.ids[j],
                "hosts": self._names(np.flatnonzero(hosts["held"] & (hosts["pool"] == p)).tolist()),
                "until": max(int(deadline), int(self.state.world["now"]))
                if deadline < NEVER
                else None,
                "reason": self.reasons_to_hold.get(j, "it had this hold already"),
            }
            for p, (j, deadline) in enumerate(pools[["holder", "deadline"]].tolist())
            if j != NONE
        ]

    def _rejected(self) -> list[Rejection]:
        jobs = self.state.jobs
        waiting = self.run.jobs["start"].is_null().to_numpy()
        rows = np.flatnonzero((jobs["status"] == records.REJECTED) & waiting)
        shaped = self.state.needs["hosts"].reshape(-1, len(self.state.pools)).any(axis=1)
        return [
            {
                "job": job["id"],
                "reason": "too few hosts are in its host set" if fits else self.run.rejection(job),
            }
            for job, fits in zip(
                self.run.jobs.select("id", *REQUEST)[rows].to_dicts(),
                shaped[jobs["group"][rows]],
                strict=True,
            )
        ]

    def _names(self, hosts: list[int]) -> list[str]:
        return [self.restored.host_names[h] for h in sorted(hosts)]
