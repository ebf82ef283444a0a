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
from gpuyard.metrics.objective import Objective, ObjectiveLike, Standing

__all__ = [
    "Gate",
    "Measures",
    "Objective",
    "ObjectiveLike",
    "Outcome",
    "Standing",
    "cost",
    "cost_parts",
    "failed_gates",
    "gates",
    "mean_measures",
    "measure",
    "outcome_of",
]
