"""What `ars` pays for the measures that have a gate.

A gate is on a mean over seeds, which one episode misses by chance all the time. So each scenario
keeps running means, and a measure has a price only while its mean is near its gate, or past it.
"""

import numpy as np

from gpuyard.metrics import Measures, gates
from gpuyard.metrics.cost import DELAYS, SHORTFALLS
from gpuyard.metrics.objective import GATE_PRICE

GATED = (*SHORTFALLS, *DELAYS)
MEMORY = 24  # episodes
# The price rises from 0, this part of a gate's allowance before its limit, to `GATE_PRICE` at it.
MARGIN, DEAREST = 0.85, 2


def gated(measures: Measures) -> np.ndarray:
    """NaN where there is nothing to measure."""
    return np.array([measures.get(key) for key in GATED], float)


class GatePrices:
    def __init__(self, scenarios: int) -> None:
        # For each scenario: the policy's means, fair share's, and the episodes behind them.
        self.table = np.zeros((scenarios, 3, len(GATED)))

    def hear(self, scenario: int, ours: np.ndarray, theirs: np.ndarray) -> None:
        """The `gated` measures of one episode."""
        means, counts = self.table[scenario, :2], self.table[scenario, 2]
        known = ~np.isnan(ours + theirs)
        counts += known
        means += np.where(known, [ours, theirs] - means, 0) / counts.clip(1, MEMORY)

    def of(self, scenario: int, tick: int) -> np.ndarray:
        """What one more unit of each measure adds to the logarithm of the cost."""
        ours, theirs = (dict(zip(GATED, own, strict=True)) for own in self.table[scenario, :2])
        prices = {
            key: np.clip(1 + gate.excess / MARGIN, 0, DEAREST) / (gate.limit - gate.reference)
            for key, gate in gates(ours, theirs, tick).items()
            if gate.reference > 0 or key in DELAYS
        }
        return GATE_PRICE * np.array([prices.get(key, 0) for key in GATED])
