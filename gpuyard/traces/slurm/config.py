"""Today's policy and rules, from `scontrol show config` or slurm.conf, and from the list of QOS.

Each setting that bears on scheduling is either used or named as left out.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from gpuyard.scenarios.durations import LONGEST
from gpuyard.scenarios.jobs import MAX_PRIORITY
from gpuyard.traces.slurm.notation import seconds_in, tres_of
from gpuyard.traces.slurm.qos import COMMAND, Qos
from gpuyard.traces.slurm.settings import Settings, settings_by_line, with_defaults

WEIGHTS = {"age_weight": "Age", "fair_share_weight": "FairShare", "size_weight": "JobSize"}
SPANS = {"max_age": "PriorityMaxAge", "half_life": "PriorityDecayHalfLife"}
SPANS |= {"period": "PriorityCalcPeriod"}
UNSET = ("", "(null)", "n/a", "none", "no", "0", "0 min", "unlimited", "infinite")
# What the simulation has no part for, with the values at which that does no harm.
NOT_SIMULATED = {
    "PriorityWeightAssoc": (),
    "PriorityUsageResetPeriod": (),
    "PrioritySiteFactorPlugin": ("site_factor/none",),
    "FairShareDampeningFactor": ("1",),
    "PreemptParameters": (),
    "SelectType": ("select/cons_tres", "select/cons_res"),
    "TopologyPlugin": ("topology/none", "topology/default", "topology/flat"),
    "JobSubmitPlugins": (),
}
NOT_SIMULATED_IN_PARTITIONS = {
    "OverSubscribe": (),
    "ExclusiveUser": (),
    "GraceTime": (),
    "LLN": (),
}
USED_FLAGS = ("no_normal_qos", "no_normal_part", "no_normal_all", "calculate_running")


@dataclass
class Today:
    """How the cluster is scheduled now. `points` gives what a job's `qos` and its `queue` each add
    to its priority."""

    policy: str
    rules: dict[str, Any]
    limits: list[dict[str, Any]] = field(default_factory=list)
    points: dict[str, dict[str, float]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def with_priorities(self, jobs: pl.DataFrame) -> pl.DataFrame:
        if not self.points:
            return jobs
        parts = (
            pl.col(column).replace_strict(points, default=0, return_dtype=pl.Float64).fill_null(0)
            for column, points in self.points.items()
        )
        total = pl.sum_horizontal(parts).round().clip(-MAX_PRIORITY, MAX_PRIORITY).cast(pl.Int64)
        return jobs.with_columns(pl.col("priority").fill_null(total))


def read_config(text: str, qos: Mapping[str, Qos] | None = None) -> Today:
    """The `slurm` baseline with these settings, and the rules that differ. The text may have the
    partitions too. Raises ValueError."""
    lines = settings_by_line(text)
    partitions = {line["partitionname"]: line for line in with_defaults(lines, "partitionname")}
    own = (line for line in lines if line.keys().isdisjoint(("partitionname", "nodename")))
    values = {key: value.lower() for line in own for key, value in line.items()}
    if not values.keys() & {"prioritytype", "schedulertype", "slurmctldhost", "clustername"}:
        raise ValueError("not Slurm's configuration; run: scontrol show config")
    options, today = _options(values), Today("", {"preemption": False})
    _add_points(today, values, partitions, qos)
    options |= {"priority_weight": 1} if today.points else {}
    options |= {"preempt": "true"} if _add_preemption(today, values, partitions, qos) else {}
    today.policy = "slurm:" + ",".join(f"{key}={value}" for key, value in options.items())
    _add_limits(today, values, partitions, qos)
    if left_out := _left_out(values, partitions):
        today.warnings.append(f"These settings are not simulated: {', '.join(left_out):.1000}.")
    for included in re.findall(r"(?im)^\s*include\s+(\S+)", text):
        today.warnings.append(
            f"The configuration includes {included:.200}, which was not read; "
            "scontrol show config prints every setting."
        )
    return today


def _options(values: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {name: _weight(values, factor) for name, factor in WEIGHTS.items()}
    if values.get("priorityfavorsmall") == "yes":
        options["favour_small"] = "true"
    elif gpu_weight := _gpu_weight(values):
        # The factor of a TRES is the job's part of it, which is what the baseline calls size.
        options["size_weight"] += gpu_weight
    options |= {name: span for name, key in SPANS.items() if (span := _span(values, key))}
    if "prioritydecayhalflife" in values and "half_life" not in options:
        options["half_life"] = LONGEST  # 0 means that usage never decays
    return options | (
        {"backfill": "false"} if values.get("schedulertype") == "sched/builtin" else {}
    )


def _add_points(
    today: Today, values: Settings, partitions: dict[str, Settings], qos: Mapping[str, Qos] | None
) -> None:
    flags = values.get("priorityflags", "").split(",")

    def points(factor: str, flag: str, own: dict[str, int]) -> dict[str, float]:
        raw = "no_normal_all" in flags or flag in flags
        scale = _weight(values, factor) / (1 if raw else max(own.values(), default=0) or 1)
        return {name: priority * scale for name, priority in own.items()}

    by_qos = points("QOS", "no_normal_qos", {name: q.priority for name, q in (qos or {}).items()})
    factors = {name: _number(line, "PriorityJobFactor", 1) for name, line in partitions.items()}
    by_queue = points("Partition", "no_normal_part", factors)
    # A job of a higher tier goes first whatever its priority, so a tier outweighs all the rest.
    tiers = {name: _number(line, "PriorityTier", 1) for name, line in partitions.items()}
    step = 1 + sum(_weight(values, factor) for factor in WEIGHTS.values()) + _gpu_weight(values)
    step += round(max(by_qos.values(), default=0) + max(by_queue.values(), default=0))
    ranks = {tier: rank for rank, tier in enumerate(sorted(set(tiers.values())))}
    by_queue = {name: each + step * ranks[tiers[name]] for name, each in by_queue.items()}
    for column, own in (("qos", by_qos), ("queue", by_queue)):
        if len(set(own.values())) > 1:
            usual = own.get("normal", min(own.values()))
            today.points[column] = {name: each - usual for name, each in own.items()}
    for factor, known, advice in (
        ("QOS", qos, f"the priority of each QOS; give --qos the output of: {COMMAND}"),
        ("Partition", partitions, "the partitions; add the output of: scontrol show partition"),
    ):
        if (weight := _weight(values, factor)) and not known:
            today.warnings.append(
                f"PriorityWeight{factor}={weight} is left out, as it needs {advice}"
            )


def _add_preemption(
    today: Today, values: Settings, partitions: dict[str, Settings], qos: Mapping[str, Qos] | None
) -> bool:
    """Returns whether jobs preempt others than those that cost their owners nothing."""
    modes, kind = values.get("preemptmode", "off").split(","), values.get("preempttype", "")
    if not {"requeue", "cancel", "suspend"}.intersection(modes) or kind.endswith("/none"):
        return False
    today.rules |= {"preemption": True, "evictable": "priority"}  # never by budgets
    known = list((qos or {}).values())
    if exempt := max([_span(values, "PreemptExemptTime"), *(each.exempt_time for each in known)]):
        today.rules["max_min_runtime"] = exempt
    if grace := max((each.grace_time for each in known), default=0):
        today.rules["grace_period"] = grace
    if kind == "preempt/partition_prio" and partitions:
        preempts = len({line.get("prioritytier", "1") for line in partitions.values()}) > 1
    elif kind == "preempt/qos" and qos:
        charged = {name for name, each in qos.items() if each.usage_factor}
        preempts = any(charged.intersection(each.preempts) for each in known)
    else:
        today.warnings.append(
            "Slurm preempts, but who preempts whom is in the QOS (--qos) or in the partitions, "
            "which were not given, so only unallocated jobs are preempted."
        )
        return False
    if preempts:
        today.rules["max_min_runtime"] = exempt or 1
    return preempts


def _add_limits(
    today: Today, values: Settings, partitions: dict[str, Settings], qos: Mapping[str, Qos] | None
) -> None:
    enforced = bool(re.search("limits|safe|all", values.get("accountingstorageenforce", "")))
    if not qos:
        today.warnings += [
            "Slurm enforces limits (AccountingStorageEnforce), and those of its QOS are left "
            f"out; give --qos the output of: {COMMAND}"
        ] * enforced
        return
    for name, each in qos.items():
        queues = [key for key, line in partitions.items() if line.get("qos", "").lower() == name]
        when = {"queue": queues} if queues else {"qos": [name]}
        everywhere = queues and len(queues) == len(partitions)
        today.limits += [limit if everywhere else {"when": when} | limit for limit in each.limits]
    if today.limits and not enforced:
        today.limits.clear()
        today.warnings.append("AccountingStorageEnforce has no `limits`, so no QOS's limit holds.")
    if left_out := [f"{text} of {name}" for name, each in qos.items() for text in each.left_out]:
        today.warnings.append(f"These QOS settings are not simulated: {', '.join(left_out):.1000}.")


def _left_out(values: Settings, partitions: dict[str, Settings]) -> list[str]:
    def unusual(settings: Settings, harmless: Mapping[str, tuple[str, ...]]) -> list[str]:
        given = ((key, settings.get(key.lower(), "").lower()) for key in harmless)
        return [f"{key}={value}" for key, value in given if value not in (*UNSET, *harmless[key])]

    def listed(key: str, used: tuple[str, ...]) -> list[str]:
        rest = [x for x in values.get(key.lower(), "").split(",") if x not in (*UNSET, *used)]
        return [f"{key}={','.join(rest)}"] * bool(rest)

    found = unusual(values, NOT_SIMULATED) + ["JobRequeue=0"] * (values.get("jobrequeue") == "0")
    gpu_weight = (f"gres/gpu={_gpu_weight(values)}",) * (values.get("priorityfavorsmall") != "yes")
    found += listed("PriorityWeightTRES", gpu_weight) + listed("PriorityFlags", USED_FLAGS)
    found += listed("PreemptMode", ("off", "requeue")) + listed("SchedulerParameters", ())
    harmless = NOT_SIMULATED_IN_PARTITIONS | {"PreemptMode": (values.get("preemptmode", "off"),)}
    for name, line in partitions.items():
        texts = unusual(line, harmless)
        billing = line.get("tresbillingweights", "").lower()
        if _weight(values, "FairShare") and not re.fullmatch(r"gres/gpu=[0-9.]+", billing):
            texts.append("billing by more than GPUs (TRESBillingWeights)")
        found += [f"{text} in {name}" for text in texts]
    return found


def _weight(values: Settings, factor: str) -> int:
    basic = values.get("prioritytype") == "priority/basic"
    return 0 if basic else _number(values, f"PriorityWeight{factor}", 0)


def _gpu_weight(values: Settings) -> int:
    weight = tres_of(values.get("priorityweighttres", "")).get("gres/gpu", "")
    basic = values.get("prioritytype") == "priority/basic"
    return int(weight) if re.fullmatch("[0-9]{1,9}", weight) and not basic else 0


def _number(settings: Settings, key: str, default: int) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text := settings.get(key.lower(), str(default))):
        raise ValueError(f"{key}: {text[:40]!r} is not a number")
    return int(text)


def _span(values: Settings, key: str) -> int:
    value = values.get(key.lower(), "0")
    if (seconds := 0 if value in ("none", "unlimited", "-1") else seconds_in(value)) is None:
        raise ValueError(f"{key}: {value[:40]!r} is not a time")
    return seconds
