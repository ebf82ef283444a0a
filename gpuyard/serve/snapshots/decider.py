"""Decisions for a snapshot, with fair share behind a policy that fails or is too slow."""

import math
import threading
import warnings
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from gpuyard.envs.guards import SAFEGUARDS
from gpuyard.errors import InputError, InputWarning
from gpuyard.policies import PolicyLike, load_policy
from gpuyard.policies.policy import Baseline, is_learned
from gpuyard.scenarios.documents import Document
from gpuyard.serve.snapshots.decisions import Decisions, Moves
from gpuyard.serve.snapshots.doubts import lacking, strangers
from gpuyard.serve.snapshots.passes import Pass
from gpuyard.serve.snapshots.schema import FORMAT
from gpuyard.serve.snapshots.to_state import restore

FALLBACK = Baseline("fair-share")
# Takes every path of a pass once, so that no later pass waits for the compiler.
REHEARSAL = {
    "format": FORMAT,
    "now": 1,
    "hosts": [{"name": "host", "gpu": "H100", "gpus": 1}],
    "jobs": [
        {"id": "spare", "submit": 0, "gpus": 1, "min_runtime": 0, "on": ["host"], "start": 0},
        {"id": "first", "submit": 0, "gpus": 1},
        {"id": "second", "submit": 0, "gpus": 1},
    ],
}


def decide(
    snapshot: Mapping[str, Any],
    policy: PolicyLike = "pretrained",
    *,
    timeout: float | None = None,
    max_evictions: int | None = None,
) -> Decisions:
    """The starts, evictions and holds that a policy makes now. docs/snapshots.md has both shapes.

    If the policy fails, or takes more than `timeout` seconds, fair share decides, and `fallback`
    says why. No start evicts anybody once `max_evictions` victims have been chosen.

    It keeps nothing between calls, and warns if the snapshot lacks what the policy goes by.
    `Scheduler` keeps that for you.
    """
    decisions = Decider(policy, timeout).decide(snapshot, max_evictions)
    for warning in decisions["warnings"]:
        warnings.warn(warning, InputWarning, stacklevel=2)
    return decisions


def check_max_evictions(max_evictions: int | None) -> None:
    if max_evictions is not None and (isinstance(max_evictions, str) or not max_evictions >= 0):
        raise InputError(f"max_evictions: {max_evictions!r:.60} is not a number of 0 or more")


class Decider:
    """A policy, loaded once, for many snapshots in turn."""

    def __init__(self, policy: PolicyLike, timeout: float | None) -> None:
        if timeout is not None and not 0 < timeout < math.inf:
            raise InputError(f"timeout: {timeout} is not a number of seconds above 0")
        self.policy, self.timeout = load_policy(policy), timeout
        self._turn = threading.Lock()
        self._last: Future[Moves] | None = None

    @property
    def warning(self) -> str | None:
        """For a trained policy that lacks a guard which any site expects."""
        lacked = [name for name in SAFEGUARDS if name not in self.policy.guards]
        if not lacked or not is_learned(self.policy):
            return None
        harms = {"priority": "reverse priorities", "no-starvation": "starve a job"}
        return (
            f"Warning: {self.policy.name} lacks the guard{'s' * (len(lacked) > 1)} "
            f"{' and '.join(lacked)}, so it may {' or '.join(map(harms.__getitem__, lacked))}."
        )

    def rehearse(self) -> None:
        restore(Document("snapshot", REHEARSAL), self.policy.predicts)
        for policy in (FALLBACK, "pretrained"):
            for max_evictions in (0, None):
                Decider(policy, None).decide(REHEARSAL, max_evictions)

    def decide(self, snapshot: Any, max_evictions: int | None = None) -> Decisions:
        check_max_evictions(max_evictions)
        document = Document("snapshot", snapshot)
        restored = restore(document, self.policy.predicts)
        limit = math.inf if max_evictions is None else max_evictions
        policy, fallback = self.policy, None
        with self._turn:
            try:
                moves = self._in_time(Pass(restored, policy, limit))
            except (Exception, SystemExit) as error:  # a user's policy may raise anything
                policy, fallback = FALLBACK, f"{policy.name}: {type(error).__name__}: {error}"
                moves = Pass(restore(document), policy, limit).play()
        return {
            "format": FORMAT,
            "now": restored.snapshot.now,
            "policy": policy.name,
            "fallback": fallback,
            "warnings": [*lacking(restored, self.policy), *strangers(restored)],
            **moves,
        }

    def _in_time(self, attempt: Pass) -> Moves:
        if self.timeout is None or isinstance(self.policy, Baseline):
            return attempt.play()
        if self._last is not None and not self._last.done():
            raise TimeoutError("it has not yet returned from an earlier pass")
        result = self._last = Future[Moves]()

        def work() -> None:
            try:
                result.set_result(attempt.play())
            except (Exception, SystemExit) as error:
                result.set_exception(error)

        # Not an executor's thread, which would keep the process alive if the policy never returns.
        threading.Thread(target=work, daemon=True).start()
        try:
            return result.result(self.timeout)
        except TimeoutError:
            attempt.abandoned.set()
            raise TimeoutError(f"it took more than {self.timeout:g} s") from None
