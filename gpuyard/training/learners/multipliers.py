"""Lagrange multipliers that hold a policy to the gates.

In each scenario, each gate has a multiplier, which is added to the weights of the costs behind it.
It rises after an episode that came near the gate's limit or went past it, and otherwise falls.
"""

from collections.abc import Mapping

import numpy as np

from gpuyard.training.rollouts.trajectory import COSTS

COSTS_BEHIND = {
    "owed_delivered": {"owed"},
    "worst_team": {"owed"},
    "occupancy": {"waste"},
    "work_done": {"waste"},
    "wait_max": {"large_queue"},
    "wait_p90": {"small_queue", "large_jobs_queue"},
}
# A gate's excess is 0 at its limit, and -1 at fair share's own value. The aim lies between them.
AIM, STEP = -0.5, 0.25


class Multipliers:
    def __init__(self, scenarios: int, pace: float) -> None:
        self.pace, self.values = pace, np.zeros((scenarios, len(COSTS_BEHIND)))

    def update(self, scenario: int, gate_excess: Mapping[str, float]) -> None:
        """One step of dual ascent. Clipping keeps one terrible episode from deciding."""
        violation = np.array([gate_excess.get(gate, AIM) for gate in COSTS_BEHIND]) - AIM
        step = self.pace * STEP * violation.clip(-1, 1)
        self.values[scenario] = np.maximum(0, self.values[scenario] + step)

    def added_weights(self, scenario: int) -> np.ndarray:
        behind = [[cost in costs for cost in COSTS] for costs in COSTS_BEHIND.values()]
        return self.values[scenario] @ np.array(behind)

    def figures(self) -> dict[str, float]:
        means = zip(COSTS_BEHIND, self.values.mean(axis=0), strict=True)
        return {f"multiplier_{gate}": mean for gate, mean in means}
