"""How a policy was trained, as its file's header tells it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from gpuyard.eval.provenance import combined_hash, data_hash, versions
from gpuyard.metrics import Standing
from gpuyard.policies.policy import Learned
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seen import marks_of
from gpuyard.training.checkpoints import Counters
from gpuyard.training.options import Options

# The best of many validations is a little lucky, so a smaller gain than this is no evidence.
LEAST_IMPROVEMENT = 0.02


def standing_keys(standing: Standing) -> dict[str, Any]:
    return {
        "validation_cost": standing.cost,
        "gate_miss": standing.miss,
        "failed_gates": list(standing.failed_gates),
    }


def standing_in(training: Mapping[str, Any]) -> Standing | None:
    """None for a header from before they had one."""
    if "gate_miss" not in training:
        return None
    failed = tuple(training["failed_gates"])
    return Standing(training["gate_miss"], training["validation_cost"], failed)


class Provenance:
    """Totals include those of `init`, the policy that the run started from."""

    def __init__(
        self, options: Options, scenarios: Sequence[Scenario], init: Learned | None
    ) -> None:
        self._options, self._before = options, init.training if init else {}
        self._data = combined_hash(data_hash(each.spec, each.jobs(0)) for each in scenarios)
        marks = [*self._before.get("seen", ()), *itertools.chain(*map(marks_of, scenarios))]
        self._seen = list(dict.fromkeys(marks))

    def of(self, counters: Counters, standing: Standing) -> dict[str, Any]:
        """For the policy that was validated last."""
        options, before, now = self._options, self._before, counters.curve[-1]
        start = counters.curve[:2][-1 if options.starts_by_imitating else 0]
        # A run from before misses were recorded has NaN.
        start_miss = standing.miss if math.isnan(start["gate_miss"]) else start["gate_miss"]
        improved = standing < Standing(start_miss, (1 - LEAST_IMPROVEMENT) * start["cost"])
        return {
            "method": self._method(improved),
            "improved": improved,
            "seed": options.seed,
            "steps": now["steps"] + before.get("steps", 0),
            "cpu_hours": round(counters.cpu_seconds / 3600 + before.get("cpu_hours", 0), 4),
            "scenarios": list(dict.fromkeys([*before.get("scenarios", ()), *options.scenarios])),
            "start_cost": start["cost"],
            "start_gate_miss": start_miss,
            **standing_keys(standing),
            "options": options.model_dump(mode="json"),
            "versions": versions(),
            "data_hash": self._data,
            "seen": self._seen,
        }

    def _method(self, improved: bool) -> str:
        options, start = self._options, None
        if options.init:
            start = self._before.get("method", "a given policy")
        elif options.starts_by_imitating:
            start = "imitate"
        elif "first_guess" in options.starts:
            start = "hand-set weights"
        untrained = "random weights" if ":" in options.network else "zero weights"
        if not improved:
            return f"{start or untrained}, which {options.algo} did not improve"
        return f"{start}, then {options.algo}" if start else options.algo


def outcome_in_words(policy: Learned) -> str:
    """What a run came to. Whatever makes its policy unfit for use comes first."""
    header = policy.training
    if "start_cost" not in header:  # a resumed run may have kept a policy from an older release
        return "Training kept the policy that it had."
    cost, start, failed = (
        header["validation_cost"],
        header["start_cost"],
        header.get("failed_gates"),
    )
    faults = ["is WORSE than fair share"] * (cost > 1)
    faults += [f"FAILS the gate{'s' * (len(failed) > 1)} on {', '.join(failed)}"] if failed else []
    went = f"the validation cost went from {start:.2f} to {cost:.2f}"
    if faults:
        said = f"The policy {' and '.join(faults)}: {went}."
    elif not header["improved"]:
        said = f"Training did NOT improve on its start: {went}."
    elif header.get("start_gate_miss"):
        said = f"Training improved on its start, which failed a gate: {went}."
    else:
        said = f"Training improved on its start: {went}."
    lacked = [name for name in header["options"].get("guards", ()) if name not in policy.guards]
    kept = f" It is the start itself, without the guards {', '.join(lacked)}." * bool(lacked)
    return f"{said} Fair share costs 1.{kept}"
