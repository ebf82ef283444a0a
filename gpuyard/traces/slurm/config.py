"""Today's policy and rules, from `scontrol show config` or slurm.conf."""

import re
from typing import Any

from gpuyard.traces.slurm.notation import seconds_in

WEIGHTS = {"age_weight": "Age", "fair_share_weight": "FairShare", "size_weight": "JobSize"}
SPANS = {"max_age": "PriorityMaxAge", "half_life": "PriorityDecayHalfLife"}
SPANS |= {"period": "PriorityCalcPeriod"}


def read_config(text: str) -> tuple[str, dict[str, Any]]:
    """The `slurm` baseline with these settings, and the rules that differ. Raises ValueError."""
    pairs = re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(\S*)", text)
    values = {key.lower(): value.lower() for key, value in pairs}
    if not values.keys() & {"prioritytype", "schedulertype", "slurmctldhost", "clustername"}:
        raise ValueError("not Slurm's configuration; run: scontrol show config")

    def span(key: str) -> int:
        value = values.get(key.lower(), "0")
        if (seconds := 0 if value in ("none", "unlimited", "-1") else seconds_in(value)) is None:
            raise ValueError(f"{key}: {value[:40]!r} is not a time")
        return seconds

    multifactor = values.get("prioritytype") != "priority/basic"
    options: dict[str, Any] = {}
    for option, factor in WEIGHTS.items():
        weight = values.get(f"priorityweight{factor.lower()}", "0")
        if not re.fullmatch(r"[0-9]{1,10}", weight):
            raise ValueError(f"PriorityWeight{factor}: {weight[:40]!r} is not a number")
        options[option] = int(weight) * multifactor
    options |= {option: span(key) for option, key in SPANS.items() if span(key)}
    options |= {"favour_small": "true"} if values.get("priorityfavorsmall") == "yes" else {}
    options |= {"backfill": "false"} if values.get("schedulertype") == "sched/builtin" else {}
    preempts = values.get("preemptmode", "off") != "off"
    rules: dict[str, Any] = {"preemption": preempts}
    if preempts and (exempt := span("PreemptExemptTime")):
        rules["max_min_runtime"] = exempt
    return "slurm:" + ",".join(f"{key}={value}" for key, value in options.items()), rules
