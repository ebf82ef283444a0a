"""What a sweep measures against, and on which seeds it chooses."""

import os
from collections.abc import Sequence

from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.documents import read_document
from gpuyard.scenarios.extending import extended
from gpuyard.scenarios.seeds import VALIDATION_SEEDS, part_of
from gpuyard.what_if.differences import differences

# What a proposal changes. Any other `--set` is a fact, such as a price, and holds today too.
PROPOSED = ("rules", "policy", "budgets", "budget_changes", "limits")


def real_today(scenario: Scenario) -> Scenario | None:
    """For the `scenario.yaml` of an imported log, a proposal: the `today.yaml` beside it."""
    path = scenario.path
    if path is None or path.name != "scenario.yaml" or scenario.is_generated:
        return None
    if not os.path.isfile(beside := path.with_name("today.yaml")):
        return None
    found = differences(scenario.document.data, extended(read_document(path), path)[0].data)
    facts = {key: value for key, value, _ in found if key.partition(".")[0] not in PROPOSED}
    today = load_scenario(beside, facts)
    return today if today.spec.workload.jobs == scenario.spec.workload.jobs else None


def choosing_seeds(scenario: Scenario, reported: Sequence[int]) -> Sequence[int]:
    """As many validation seeds. Training seeds serve where those are reported, or have no jobs."""
    is_empty = scenario.spec.workload.windows is not None and not scenario.windows("validation")
    is_taken = "validation" in map(part_of, reported)
    first = 0 if is_taken or is_empty else VALIDATION_SEEDS[0]
    return range(first, first + len(reported))
