"""A scenario as lines for slurm.conf, and `sacctmgr` commands for its accounts and QOS."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from gpuyard.baselines import BASELINES, parse_baseline
from gpuyard.baselines.slurm import SlurmSettings
from gpuyard.export.config.slurm_accounts import OWN, Accounting, account_commands
from gpuyard.export.config.translation import (
    FUNDED,
    Gap,
    Translation,
    common_gaps,
    level_name,
    priority_levels,
)
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY, HOUR, LONGEST, MINUTE
from gpuyard.scenarios.rules import Rules

MAX_POINTS = 2**31  # a job's priority has 32 bits
LONGEST_PLAN = 30 * DAY  # the most that bf_window may be
PLANNED_SLOTS = 1440  # as in Slurm's defaults, which keeps backfill's work the same
UNALLOCATED, DEBUG = "unallocated", "debug"
_UNWEIGHTED = "slurm:age_weight=0,fair_share_weight=0,size_weight=0"
# The baselines that are Slurm's with other settings.
EQUIVALENTS = {
    "fifo": f"{_UNWEIGHTED},priority_weight=0,backfill=false",
    "easy-backfill": f"{_UNWEIGHTED},priority_weight=0",
    "priority": f"{_UNWEIGHTED},preempt=true",
}
SCRIPT = Path(__file__).with_name("sacctmgr.sh")  # it defines the commands that follow it


def translate(scenario: Scenario, policy: str, jobs: pl.DataFrame) -> Translation:
    """`jobs` show which priorities and kinds there are."""
    rules = scenario.spec.rules
    settings, gaps = _settings(policy, rules)
    levels = priority_levels(jobs, gaps)
    has_debug = (jobs["kind"] == "debug").any() and bool(settings.debug_weight or settings.preempt)
    points = {level_name(level): settings.priority_weight * level for level in levels}
    if has_debug:
        # Where it preempts, it is the next level above the highest.
        above = settings.priority_weight * (levels[-1] + 1) * settings.preempt
        points[DEBUG] = max(settings.debug_weight, above)
    has_unallocated = (jobs["min_runtime"] == 0).any()
    gaps += _eviction_gaps(rules, settings, levels[-1] + 1, points)
    weights, points = _whole_numbers(settings, points, has_unallocated)
    accounting = account_commands(scenario, jobs, classes=list(points) if len(points) > 1 else [])
    preempts = rules.preemption and (has_unallocated or (settings.preempt and len(points) > 1))
    commands = [*_qos_commands(points, rules, settings, preempts), *accounting.commands, "finish"]
    files = {
        "slurm.conf": _configuration(settings, weights, preempts, accounting),
        "sacctmgr.sh": SCRIPT.read_text() + "".join(f"{each}\n" for each in commands),
    }
    steps = [
        "Run sacctmgr.sh with your cluster's name, to see what it would change: sh sacctmgr.sh "
        "CLUSTER. Then add --apply, which also writes a script that undoes it.",
        *accounting.user_steps,
        "Only then, since a user with no account can no longer submit: put the lines of slurm.conf "
        "in yours, in place of those settings and above your first PartitionName line, and restart "
        "slurmctld.",
        *accounting.partition_steps,
    ]
    longest = jobs.select(pl.col("estimate").max()).item() or 0
    if settings.backfill and longest > DAY:
        minutes = -(-min(longest, LONGEST_PLAN) // MINUTE)
        steps.append(
            f"Add bf_window={minutes},bf_resolution={minutes * MINUTE // PLANNED_SLOTS} to "
            "SchedulerParameters, so that backfill plans as far ahead as the longest time limit."
        )
    if others := [name for name in points if name != "normal"]:
        steps.append(f"Have jobs of each class name its QOS: sbatch --qos={'|'.join(others)}.")
    gaps += [*accounting.gaps, *common_gaps(scenario, "Slurm")]
    return Translation(files, steps, accounting.names, gaps)


def _settings(policy: str, rules: Rules) -> tuple[SlurmSettings, list[Gap]]:
    """Those of the `slurm` baseline that is nearest to the policy."""
    is_baseline = policy.partition(":")[0] in BASELINES
    baseline, own = parse_baseline(policy) if is_baseline else (None, None)
    if isinstance(own, SlurmSettings):
        if own.placement == "best-fit":
            return own, []
        text = f"Slurm packs jobs by best fit, not by placement={own.placement}."
        nearest = _named(own.model_copy(update={"placement": "best-fit"}))
    elif baseline and baseline.name in EQUIVALENTS:
        text = f"Slurm plays {baseline.name} with its own backfill and placement."
        nearest = EQUIVALENTS[baseline.name]
    else:
        text = (
            f"Slurm cannot run {policy}. It orders jobs by multifactor priority, with Fair Tree "
            "over usage that decays."
        )
        nearest = f"slurm:half_life={rules.half_life or rules.window}"
    settings = parse_baseline(nearest)[1]
    assert isinstance(settings, SlurmSettings)
    return settings, [Gap(text, policy=nearest)]


def _named(settings: SlurmSettings) -> str:
    changed = settings.model_dump(exclude_defaults=True)
    return "slurm:" + ",".join(f"{key}={value}" for key, value in changed.items())


def _eviction_gaps(
    rules: Rules, settings: SlurmSettings, debug_level: int, points: dict[str, float]
) -> list[Gap]:
    if not rules.preemption:
        return []
    if not settings.preempt:
        text = (
            "Slurm evicts no job for being over its budget. Funded jobs run to their end, and "
            "only unallocated ones are preempted."
        )
        return [Gap(text, columns={"preemptible": pl.when(FUNDED).then(False)})]
    text = (
        "Slurm preempts by QOS, whatever the budgets. It protects every funded job for "
        "max_min_runtime, not for its own min_runtime."
    )
    is_debug = pl.col("kind") == "debug"
    columns = {
        "min_runtime": FUNDED.cast(pl.Int64) * rules.max_min_runtime,
        "preemptible": pl.lit(None, pl.Boolean),
        "priority": pl.when(is_debug).then(debug_level).otherwise("priority"),
    }
    # The level now gives a debug job part of its points.
    rest = max(0, points.get(DEBUG, 0) - settings.priority_weight * debug_level)
    policy = _named(settings.model_copy(update={"debug_weight": rest}))
    return [Gap(text, policy=policy, rules={"evictable": "priority"}, columns=columns)]


def _whole_numbers(
    settings: SlurmSettings, points: dict[str, float], has_unallocated: bool
) -> tuple[dict[str, int], dict[str, float]]:
    """The factors' weights, and the QOS's priorities from the lowest, which is 0."""
    weights = {"Age": settings.age_weight, "FairShare": settings.fair_share_weight}
    weights["Size"] = settings.size_weight
    # An unallocated job must come after every funded one, whatever its other factors.
    base = (sum(weights.values()) + 1) * has_unallocated - min(points.values())
    raised = dict.fromkeys([UNALLOCATED] * has_unallocated, 0.0)
    raised |= {name: base + each for name, each in points.items()}
    scale = min(1, MAX_POINTS / (sum(weights.values()) + max(raised.values()) or 1))
    return (
        {name: round(each * scale) for name, each in weights.items()},
        {name: round(each * scale) for name, each in raised.items()},
    )


def _qos_commands(
    points: Mapping[str, float], rules: Rules, settings: SlurmSettings, preempts: bool
) -> Iterator[str]:
    """A QOS preempts those before it in `points`, or only the unallocated one. Values are written
    as sacctmgr prints them, so that the script can tell which are set already."""
    if len(points) == 1:
        return
    names = [name + OWN for name in points]
    for at, (name, priority) in enumerate(zip(names, points.values(), strict=True)):
        yield f"qos {name}"
        values: dict[str, object] = {"Priority": priority}
        if name == UNALLOCATED + OWN:
            values["UsageFactor"] = "0.000000"
        elif preempts:
            if victims := names[:at] if settings.preempt else [UNALLOCATED + OWN]:
                values["Preempt"] = ",".join(sorted(victims))
            if settings.preempt:
                protection = max(rules.max_min_runtime, rules.least_protection)
                values["PreemptExemptTime"] = _time(protection).removeprefix("0-")
        if preempts and rules.grace_period:
            values["GraceTime"] = rules.grace_period
        yield from (f"qos_setting {name} {key} {value}" for key, value in values.items())
    yield from [f"qos_flag {UNALLOCATED}{OWN} NoReserve"] * (preempts and UNALLOCATED in points)
    yield f"offer {' '.join(names)}"
    yield f'[ -z "{OWN}" ] || account_setting root DefaultQOS normal{OWN}'


def _configuration(
    settings: SlurmSettings, weights: dict[str, int], preempts: bool, accounting: Accounting
) -> str:
    decays = settings.half_life < LONGEST
    by_gpus = weights["Size"] * (not settings.favour_small)
    lines = [
        "# Written by gpuyard export-config. These lines go above the first PartitionName line.",
        "SelectType=select/cons_tres",
        f"SchedulerType=sched/{'backfill' if settings.backfill else 'builtin'}",
        "# Keep any other values that these three have now.",
        "AccountingStorageTRES=gres/gpu",
        "AccountingStorageEnforce=limits,qos",
        "PriorityFlags=NO_NORMAL_QOS",
        "",
        "PriorityType=priority/multifactor",
        f"PriorityWeightAge={weights['Age']}",
        f"PriorityWeightFairshare={weights['FairShare']}",
        "# With NO_NORMAL_QOS, a QOS's priority is its points, whatever other QOS there are.",
        "PriorityWeightQOS=1",
        "PriorityWeightPartition=0",
        "# JobSize counts nodes and CPUs, so it is used only to favour small jobs.",
        f"PriorityWeightJobSize={weights['Size'] - by_gpus}",
        f"PriorityFavorSmall={'YES' if settings.favour_small else 'NO'}",
        f"PriorityWeightTRES=GRES/gpu={by_gpus}",
        f"PriorityMaxAge={_time(settings.max_age)}",
        f"PriorityDecayHalfLife={_time(settings.half_life) if decays else 0}",
        "PriorityUsageResetPeriod=NONE",
        f"PriorityCalcPeriod={-(-settings.period // MINUTE)}",
        "",
        f"PreemptType=preempt/{'qos' if preempts else 'none'}",
        f"PreemptMode={'REQUEUE' if preempts else 'OFF'}",
        *["PreemptExemptTime=0"] * preempts,
        "",
        "# A budget is a share of GPU time, so nothing else is charged.",
        *["# Give the QOS the name that sacctmgr.sh shows."] * bool(accounting.partition_qos),
        'PartitionName=DEFAULT TRESBillingWeights="GRES/gpu=1"'
        + f" QOS={accounting.partition_qos}" * bool(accounting.partition_qos),
    ]
    return "\n".join(lines) + "\n"


def _time(seconds: int) -> str:
    days, rest = divmod(seconds, DAY)
    return f"{days}-{rest // HOUR:02}:{rest // MINUTE % 60:02}:{rest % MINUTE:02}"
