"""A scenario's budgets and limits as Slurm's accounts, and as limits on those, users and QOS."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import polars as pl

from gpuyard.export.config.translation import (
    Gap,
    edited_budgets,
    limits_gap,
    some_limits,
    unique_names,
)
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import OWN_USERS, Branch, is_per_pool
from gpuyard.scenarios.limits import Limit

ROOT, EVERYWHERE = "root", "limits"
OWN = "${own}"  # in sacctmgr.sh, what makes the name of a QOS one cluster's own
MAX_SHARE = 1000  # larger ones would leave nothing to the accounts that a scenario does not name
FIELDS = ("max_gpus", "max_jobs")
# The settings for those fields of a limit, by whom each counts apart.
SETTINGS = {
    None: ("GrpTRES", "GrpJobs"),
    "user": ("MaxTRESPerUser", "MaxJobsPerUser"),
    "team": ("MaxTRESPerAccount", "MaxJobsPerAccount"),
}
# A name that Slurm already knows cannot be changed, so it must be safe as it is, in a shell too.
_SAFE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}")
# The places for a limit. Of two that would cancel each other, the one on the lower level is kept.
LEVELS = {"account": 0, "user": 0, "partition": 1, "qos": 2}
Target = tuple[str, str, str | None]  # such a place, its name, and whom it counts apart
Values = dict[tuple[str, str], dict[str, int]]  # the settings of each place


@dataclass
class Accounting:
    """`commands` are lines of sacctmgr.sh. `partition_qos` is one for every partition."""

    names: dict[str, str]
    commands: list[str] = field(default_factory=list)
    user_steps: list[str] = field(default_factory=list)
    partition_steps: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    partition_qos: str | None = None


def account_commands(
    scenario: Scenario, jobs: pl.DataFrame, classes: Collection[str]
) -> Accounting:
    """`classes` are the QOS that the export makes for kinds of job."""
    branches = scenario.branches
    # The users of an account that also has accounts are a team here, but no account in Slurm.
    direct = {b.name: b.parent for b in branches if b.name == ROOT or b.name.endswith(OWN_USERS)}
    paths = [
        branch.name for branch in branches[1:] if branch.name not in direct or not branch.is_team
    ]
    names = {"": ROOT} | unique_names(paths, "a-z0-9_.-", [ROOT])
    found = Accounting({path: names[path] for path in paths})
    found.user_steps.append(
        "Add each user to their team's account: sacctmgr add user NAME cluster=CLUSTER "
        "account=TEAM."
    )
    for number, family in _families(branches).items():
        parent, weights = names[branches[number].name], [branch.weight for branch in family]
        shares = _whole_shares(weights)
        for branch, share in zip(family, shares, strict=True):
            if name := names.get(branch.name):
                found.commands.append(f"account {name} {parent}")
                found.commands.append(f"account_setting {name} Fairshare {share}")
            else:
                step = f"Make the shares of the users directly in {parent} add up to {share}."
                found.user_steps.append(step)
        found.commands.append(f"others_under {parent} {sum(shares)}")
        if 0 < min(filter(None, weights), default=0) * MAX_SHARE < max(weights):
            text = f"Under {parent}, no share is less than 1/{MAX_SHARE} of the largest."
            found.gaps.append(Gap(text))
    _add_limits(found, scenario, names, jobs, classes)
    if is_per_pool(scenario.spec.budgets, ()):
        whole = _for_the_whole_cluster(scenario)
        text = "An account has one share, not one in each pool. It gets the mean, by GPUs."
        found.gaps.append(Gap(text, spec={"budgets": whole}))
    return found


def _families(branches: Sequence[Branch]) -> dict[int, list[Branch]]:
    families = defaultdict(list)
    for branch in branches[1:]:
        families[branch.parent].append(branch)
    return families


def _whole_shares(weights: Sequence[float]) -> list[int]:
    """Slurm's shares are whole numbers, so siblings' weights are scaled until they are too."""
    largest = max(weights) or 1
    scales = [10**power for power in range(10) if largest * 10**power <= MAX_SHARE]
    exact = (
        s for s in scales if all(math.isclose(w * s, round(w * s), rel_tol=1e-12) for w in weights)
    )
    scale = next(exact, MAX_SHARE / largest)
    return [max(round(weight * scale), int(weight > 0)) for weight in weights]


def _for_the_whole_cluster(scenario: Scenario) -> dict[str, object]:
    weights = {branch.name: branch.weight for branch in scenario.branches}
    budgets = scenario.spec.budgets or {}
    return dict(edited_budgets(budgets, lambda path: {"share": weights[path], "pools": {}}))


def _add_limits(
    found: Accounting,
    scenario: Scenario,
    names: dict[str, str],
    jobs: pl.DataFrame,
    classes: Collection[str],
) -> None:
    values: Values = defaultdict(dict)
    capped = [branch for branch in scenario.branches if branch.max_gpus]
    for branch in capped:
        if branch.name in names and branch.max_gpus:
            values["account", names[branch.name]]["GrpTRES"] = branch.max_gpus
        else:
            found.gaps.append(Gap(f"{branch.name} is no account, so its max_gpus is left out."))
    if capped and (jobs["min_runtime"] == 0).any():
        found.gaps.append(Gap("An account's cap on GPUs counts its unallocated jobs too."))
    queues: dict[tuple[str, ...], str] = {}
    placed = [
        (each, _targets(each, scenario.branches, names, queues)) for each in scenario.spec.limits
    ]
    found.gaps += _set_limits(placed, values)
    general = values.get(("partition", EVERYWHERE), {})
    found.partition_qos = EVERYWHERE if general else None
    for partitions, name in queues.items():
        if own := values.get(("partition", name)):
            # A partition has one QOS, which must then have both.
            own |= {key: min(value, own.get(key, value)) for key, value in general.items()}
            step = f"Add QOS={name} to the line of the partition {', '.join(partitions)}."
            found.partition_steps.append(step)
    if general and found.partition_steps:
        text = "In a partition with limits of its own, the general limits are counted apart."
        found.gaps.append(Gap(text))
    if users := [name for kind, name in values if kind == "user"]:
        found.user_steps.append(
            "Apply sacctmgr.sh again, to put limits on the users that you added."
        )
    if jobs.filter(pl.col("user").is_in(users)).select("user", "team").n_unique() > len(users):
        found.gaps.append(Gap("A limit on one user is counted apart in each of their accounts."))
    for (kind, name), own in values.items():
        if kind == "qos":  # a general limit that is no higher makes its own needless
            own = {key: value for key, value in own.items() if value < general.get(key, math.inf)}
        shown = name + OWN * (kind == "partition" or (kind == "qos" and name in classes))
        command = "qos" if kind == "partition" else kind
        found.commands += [f"qos {shown}"] * (command == "qos")
        found.commands += [f"{command}_setting {shown} {key} {value}" for key, value in own.items()]
        if kind == "qos" and own.keys() & general.keys():
            found.commands.append(f"qos_flag {shown} OverPartQOS")
            text = f"Jobs in the QOS {name} meet its limit in place of the same general one."
            found.gaps.append(Gap(text))


def _set_limits(placed: Sequence[tuple[Limit, list[Target] | None]], values: Values) -> list[Gap]:
    """Of one setting, Slurm heeds only the first that it finds: in the partition's QOS, in the
    job's, or else on the user and the accounts. So a limit that would cancel another, or be
    cancelled, is left out. Where several fall on one place, the lowest holds."""
    kept = [limit for limit, targets in placed if targets == []]
    cancelling: list[Limit] = []
    for limit, targets in sorted(
        ((limit, targets) for limit, targets in placed if targets), key=lambda p: LEVELS[p[1][0][0]]
    ):
        kind, _, per = targets[0]
        # A job's QOS can be told to go before the general limits, which every partition has.
        taken = {
            key
            for (other, name), own in values.items()
            if LEVELS[other] < LEVELS[kind] and (other, name) != ("partition", EVERYWHERE)
            for key in own
        }
        for key, setting in zip(FIELDS, SETTINGS[per], strict=True):
            if value := getattr(limit, key):
                part = limit.model_copy(update=dict.fromkeys(FIELDS) | {key: value})
                (cancelling if setting in taken else kept).append(part)
                for target in () if setting in taken else targets:
                    own = values[target[:2]]
                    own[setting] = min(value, own.get(setting, value))
    text = (
        "Slurm heeds one setting on only one of a partition, a QOS and the accounts, so these "
        f"limits are left out: {some_limits(cancelling)}."
    )
    lost = [limit for limit, targets in placed if targets is None]
    gaps = limits_gap("Slurm", kept + cancelling, lost)
    return gaps + [Gap(text, spec={"limits": tuple(kept)})] * bool(cancelling)


def _targets(
    limit: Limit,
    branches: Sequence[Branch],
    names: dict[str, str],
    queues: dict[tuple[str, ...], str],
) -> list[Target] | None:
    """Where a limit goes, or None if nowhere. `queues` collects the QOS of sets of partitions."""
    when = limit.when.model_dump(exclude_none=True)
    if not when:
        # A partition's QOS counts all of a user's jobs, whichever QOS each has itself.
        return [("partition", EVERYWHERE, limit.per) if limit.per else ("account", ROOT, None)]
    (key, listed), *others = when.items()
    if others or key not in ("team", "user", "queue", "qos"):
        return None
    apart = limit.per == key or (len(listed) <= 1 and limit.per is None)
    if key == "team":
        paths = listed if apart else [_branch_of(listed, branches)] * (limit.per is None)
        known = [names[path] for path in paths if path in names]
        return [("account", name, None) for name in known] if 0 < len(known) == len(paths) else None
    if not all(map(_SAFE.fullmatch, listed)):
        return None
    if key == "user":
        return [("user", name, None) for name in listed] if apart else None
    if key == "qos":
        return [("qos", name, limit.per) for name in listed] if len(listed) <= 1 else None
    partitions = tuple(sorted(listed))
    if any(other != partitions and set(other) & set(partitions) for other in queues):
        return None
    name = queues.setdefault(partitions, f"limits-{partitions[0].lower()}")
    return [("partition", name, limit.per)]


def _branch_of(teams: Sequence[str], branches: Sequence[Branch]) -> str | None:
    """The budget that has these teams below it, and no others."""
    first, last = (team.split("/") for team in (min(teams, default=""), max(teams, default="")))
    path = "/".join(a for a, _ in takewhile(lambda p: p[0] == p[1], zip(first, last, strict=False)))
    inside = (b for b in branches if b.is_team and f"{b.name}/".startswith(path and f"{path}/"))
    return path if {branch.name for branch in inside} == set(teams) else None
