"""How a policy was trained, as its file's header tells it."""

from collections.abc import Sequence
from typing import Any

from gpuyard.eval.provenance import combined_hash, data_hash, versions
from gpuyard.policies.policy import Learned
from gpuyard.scenarios import Scenario
from gpuyard.training.checkpoints import Counters
from gpuyard.training.options import Options

# The best of many validations is a little lucky, so a smaller gain than this is no evidence.
LEAST_IMPROVEMENT = 0.02


class Provenance:
    """Totals include those of `init`, the policy that the run started from."""

    def __init__(
        self, options: Options, scenarios: Sequence[Scenario], init: Learned | None
    ) -> None:
        self._options, self._before = options, init.training if init else {}
        self._data = combined_hash(data_hash(each.spec, each.jobs(0)) for each in scenarios)

    def of(self, counters: Counters) -> dict[str, Any]:
        """For the policy that was validated last."""
        options, before, now = self._options, self._before, counters.curve[-1]
        start = counters.curve[:2][-1 if options.starts_by_imitating else 0]
        improved = now["score"] < (1 - LEAST_IMPROVEMENT) * start["score"]
        return {
            "method": self._method(improved),
            "improved": improved,
            "seed": options.seed,
            "steps": now["steps"] + before.get("steps", 0),
            "cpu_hours": round(counters.cpu_seconds / 3600 + before.get("cpu_hours", 0), 4),
            "scenarios": list(dict.fromkeys([*before.get("scenarios", ()), *options.scenarios])),
            "start_cost": start["cost"],
            "validation_cost": now["cost"],
            "validation_score": now["score"],
            "options": options.model_dump(mode="json"),
            "versions": versions(),
            "data_hash": self._data,
        }

    def _method(self, improved: bool) -> str:
        options, start = self._options, None
        if options.init:
            start = self._before.get("method", "a given policy")
        elif options.starts_by_imitating:
            start = "imitate"
        elif options.first_guess and options.algo != "imitate":
            start = "hand-set weights"
        untrained = "random weights" if ":" in options.network else "zero weights"
        if not improved:
            return f"{start or untrained}, which {options.algo} did not improve"
        return f"{start}, then {options.algo}" if start else options.algo
