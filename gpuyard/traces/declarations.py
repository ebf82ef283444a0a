"""What a job on a real cluster says about itself, in a Slurm comment or in a pod's annotations."""

import re
from collections.abc import Mapping
from typing import Any

from gpuyard.scenarios.durations import parse_duration
from gpuyard.scenarios.jobs import KINDS, TRUTH


def in_comment(comment: str) -> dict[str, str]:
    return dict(re.findall(r"(?<![^\s,;])([\w-]+)=([^\s,;]+)", comment))


def declared(values: Mapping[str, str]) -> dict[str, Any]:
    """The job table's columns among `values`. Raises ValueError for one that cannot be read."""
    columns: dict[str, Any] = {}
    for key, text in values.items():
        name, word = key.lower().replace("-", "_"), text.strip().lower()
        try:
            if name in ("min_runtime", "estimate"):
                columns[name] = parse_duration(word)
            elif name in ("kind", "resumable"):
                choices = TRUTH if name == "resumable" else {kind: kind for kind in KINDS}
                if word not in choices:
                    raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
                columns[name] = choices[word]
        except ValueError as error:
            raise ValueError(f"{key}: {error}"[:200]) from None
    return columns
