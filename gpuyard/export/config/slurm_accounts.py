"""A scenario's budgets and limits as Slurm's accounts, and as limits on those, users and QOS."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import polars as pl

from gpuyard.export.config.translation import Gap, edited_budgets, limits_gap, unique_names
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import OWN_USERS, Branch, is_per_pool
from gpuyard.scenarios.limits import Limit

ROOT, EVERYWHERE = "root", "limits"
MAX_SHARE = 10**9
# The settings that limit GPUs and jobs, by whom each counts apart.
SETTINGS = {
    None: ("GrpTRES", "GrpJobs"),
    "user": ("MaxTRESPerUser", "MaxJobsPerUser"),
    "team": ("MaxTRESPerAccount", "MaxJobsPerAccount"),
}
# A name that Slurm already knows cannot be changed, so it must be safe as it is, in a shell too.
_SAFE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}")
# What a limit is set on: `account`, `user` or `qos`, its name, and whom it counts apart.
Target = tuple[str, str, str | None]


@dataclass
class Accounting:
    """`commands` are the arguments of sacctmgr. `partition_qos` is one for every partition."""

    names: dict[str, str]
    commands: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    partition_qos: str | None = None


def account_commands(scenario: Scenario, jobs: pl.DataFrame) -> Accounting:
    branches = scenario.branches
    # The users of an account that also has accounts are a team here, but no account in Slurm.
    direct = {b.name: b.parent for b in branches if b.name == ROOT or b.name.endswith(OWN_USERS)}
    paths = [
        branch.name for branch in branches[1:] if branch.name not in direct or not branch.is_team
    ]
    names = {"": ROOT} | unique_names(paths, "a-z0-9_.-", [ROOT])
    found = Accounting({path: names[path] for path in paths})
    for branch, share in zip(branches[1:], _whole_shares(branches), strict=True):
        parent = names[branches[branch.parent].name]
        if branch.name in names:
            name = names[branch.name]
            found.commands.append(f"add account name={name} parent={parent}")
            found.commands.append(f"modify account name={name} set parent={parent}")
            found.commands.append(f"modify account name={name} set Fairshare={share}")
        else:
            found.steps.append(
                f"Make the shares of the users directly in {parent} add up to {share}."
            )
    found.steps.append(
        "Add each user to their team's account: sacctmgr add user NAME account=TEAM."
    )
    _add_limits(found, scenario, names, jobs)
    if is_per_pool(scenario.spec.budgets, ()):
        whole = _for_the_whole_cluster(scenario)
        text = "An account has one share, not one in each pool. It gets the mean, by GPUs."
        found.gaps.append(Gap(text, spec={"budgets": whole}))
    return found


def _whole_shares(branches: Sequence[Branch]) -> list[int]:
    """Slurm's shares are whole numbers, so siblings' weights are scaled until they are too."""
    families = defaultdict(list)
    for branch in branches[1:]:
        families[branch.parent].append(branch.weight)
    shares = []
    for weights in families.values():
        largest = max(weights) or 1
        scales = [10.0**power for power in range(10) if largest * 10**power <= MAX_SHARE]
        exact = (
            s
            for s in scales
            if all(math.isclose(w * s, round(w * s), rel_tol=1e-12) for w in weights)
        )
        scale = next(exact, MAX_SHARE / 1000 / largest)
        shares += [max(round(weight * scale), int(weight > 0)) for weight in weights]
    return shares


def _for_the_whole_cluster(scenario: Scenario) -> dict[str, object]:
    weights = {branch.name: branch.weight for branch in scenario.branches}
    budgets = scenario.spec.budgets or {}
    return dict(edited_budgets(budgets, lambda path: {"share": weights[path], "pools": {}}))


def _add_limits(
    found: Accounting, scenario: Scenario, names: dict[str, str], jobs: pl.DataFrame
) -> None:
    """Where several limits fall on one setting, the lowest holds."""
    values: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)

    def add(target: Target, gpus: int | None, count: int | None) -> None:
        own = values[target[:2]]
        for setting, value in zip(SETTINGS[target[2]], (gpus, count), strict=True):
            own |= {setting: min(value, own.get(setting, value))} if value else {}

    capped = [branch for branch in scenario.branches if branch.max_gpus]
    for branch in capped:
        if branch.name in names:
            add(("account", names[branch.name], None), branch.max_gpus, None)
        else:
            found.gaps.append(Gap(f"{branch.name} is no account, so its max_gpus is left out."))
    if capped and (jobs["min_runtime"] == 0).any():
        found.gaps.append(Gap("An account's cap on GPUs counts its unallocated jobs too."))
    kept: list[Limit] = []
    lost: list[Limit] = []
    queues: dict[tuple[str, ...], str] = {}
    for limit in scenario.spec.limits:
        targets = _targets(limit, scenario.branches, names, queues)
        (lost if targets is None else kept).append(limit)
        for target in targets or ():
            add(target, limit.max_gpus, limit.max_jobs)
    found.gaps += limits_gap("Slurm", kept, lost)
    if general := values.get(("qos", EVERYWHERE)):
        found.partition_qos = EVERYWHERE
        for name in queues.values():  # a partition has one QOS, which must then have both
            own = values["qos", name]
            own |= {key: min(value, own.get(key, value)) for key, value in general.items()}
        text = "In a partition with limits of its own, the general limits are counted apart."
        found.gaps += [Gap(text)] * bool(queues)
    for partitions, name in queues.items():
        found.steps.append(f"Add QOS={name} to the line of the partition {', '.join(partitions)}.")
    users = [name for kind, name in values if kind == "user"]
    if jobs.filter(pl.col("user").is_in(users)).select("user", "team").n_unique() > len(users):
        found.gaps.append(Gap("A limit on one user is counted apart in each of their accounts."))
    for (kind, name), own in values.items():
        found.commands += [f"add qos name={name}"] * (kind == "qos")
        settings = (f"{key}={'gres/gpu=' * ('TRES' in key)}{value}" for key, value in own.items())
        found.commands.append(f"modify {kind} name={name} set {' '.join(settings)}")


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
        return [("qos", EVERYWHERE, limit.per) if limit.per else ("account", ROOT, None)]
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
    return [("qos", queues.setdefault(partitions, f"limits-{partitions[0].lower()}"), limit.per)]


def _branch_of(teams: Sequence[str], branches: Sequence[Branch]) -> str | None:
    """The budget that has these teams below it, and no others."""
    first, last = (team.split("/") for team in (min(teams, default=""), max(teams, default="")))
    path = "/".join(a for a, _ in takewhile(lambda p: p[0] == p[1], zip(first, last, strict=False)))
    inside = (b for b in branches if b.is_team and f"{b.name}/".startswith(path and f"{path}/"))
    return path if {branch.name for branch in inside} == set(teams) else None
