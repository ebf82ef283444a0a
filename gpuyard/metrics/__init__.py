"""From a finished run to its measures, and from measures to the cost and the gates."""

from gpuyard.metrics.cost import (
    Gate,
    Measures,
    Outcome,
    cost,
    cost_parts,
    failed_gates,
    gates,
    mean_measures,
)
from gpuyard.metrics.measures import measure, outcome_of

__all__ = [
    "Gate",
    "Measures",
    "Outcome",
    "cost",
    "cost_parts",
    "failed_gates",
    "gates",
    "mean_measures",
    "measure",
    "outcome_of",
]
