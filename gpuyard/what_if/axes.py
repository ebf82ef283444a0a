"""A setting that a sweep varies, and the value that it has today."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.changes import changed
from gpuyard.scenarios.durations import UNITS
from gpuyard.scenarios.spec import Spec
from gpuyard.what_if.differences import differences

POLICY = "policy"


class Axis(NamedTuple):
    key: str
    values: Sequence[Any]

    def today(self, scenario: Scenario) -> Any:
        """Spelled as the values are. None if the scenario has no one value for it."""
        if self.key == POLICY:
            return scenario.spec.policy
        for value in self.values:
            spec = changed(scenario.document, {self.key: value}).validate(Spec)
            if spec == scenario.spec:
                return value
        if isinstance(value, list | dict):
            return None
        ours, theirs = (each.model_dump(mode="json") for each in (scenario.spec, spec))
        _, today, _ = next(differences(ours, theirs), (None, None, None))
        if today and isinstance(today, int) and re.fullmatch(r"[\d.]+\s*[smhd]", str(value)):
            unit = next(unit for unit in "dhms" if today % UNITS[unit] == 0)
            return f"{today // UNITS[unit]}{unit}"
        return today
