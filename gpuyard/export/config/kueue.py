"""A scenario as Kueue's objects, laid out as the `kueue` baseline simulates them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import yaml

from gpuyard.baselines import BASELINES, parse_baseline
from gpuyard.baselines.kueue import KueueSettings
from gpuyard.export.config.translation import (
    Gap,
    Translation,
    common_gaps,
    edited_budgets,
    level_name,
    limits_gap,
    priority_levels,
    unique_names,
)
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import trees
from gpuyard.scenarios.cluster import Pool

Object = dict[str, Any]
VERSION = "kueue.x-k8s.io/v1beta2"
COHORT, QUEUE, UNALLOCATED, TOPOLOGY = "gpuyard", "gpus", "unallocated", "hosts"
POOL_LABEL, GPU = "gpuyard/pool", "nvidia.com/gpu"
DNS_LABEL = "a-z0-9"
# The first in which undeclared resources can be ignored by default, and a weight of 0 goes last.
LEAST_RELEASE = "0.19.2"
# They give a pod with no GPU a flavor too, and are too large to ever hold a job back.
AMPLE = {"cpu": "100k", "memory": "100Ti", "ephemeral-storage": "100Ti"}


def translate(scenario: Scenario, policy: str, jobs: pl.DataFrame) -> Translation:
    """`jobs` show which priorities there are."""
    spec = scenario.spec
    settings, gaps = _settings(policy)
    gaps += _rule_gaps(scenario)
    levels = priority_levels(jobs, gaps)
    has_unallocated = bool((jobs["min_runtime"] == 0).any())
    teams = {branch.name: branch.share for branch in scenario.branches if branch.is_team}
    names = unique_names(teams, DNS_LABEL, [UNALLOCATED])
    flavors = unique_names((pool.name for pool in spec.cluster), DNS_LABEL)
    caps = _caps(scenario, settings, gaps)
    if settings.admission_fair_sharing:
        queues = _one_queue(scenario, teams, names, flavors, has_unallocated)
    else:
        queues = _cohort(scenario, names, flavors, caps, has_unallocated, gaps)
    objects = [
        *_flavors(spec.cluster, flavors),
        *_priority_classes(levels, has_unallocated),
        *queues,
    ]
    namespaces = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for name in names.values()
    ]
    files = {
        "kueue.yaml": _yaml(objects),
        "namespaces.yaml": _yaml(namespaces),
        "kueue-config.yaml": _yaml([_configuration(settings, spec.cluster)]),
    }
    steps = [
        f"Check that Kueue is {LEAST_RELEASE} or later.",
        *_sharing_steps(spec.cluster),
        f"Label each node with its pool: kubectl label node NODE {POOL_LABEL}="
        f"{'|'.join(flavors.values())}.",
        "Merge kueue-config.yaml into the ConfigMap kueue-manager-config, remove any "
        "excludeResourcePrefixes there, and restart Kueue.",
        "Run: kubectl apply -f namespaces.yaml -f kueue.yaml",
        f"Label each job kueue.x-k8s.io/queue-name={QUEUE} and kueue.x-k8s.io/priority-class="
        f"{'|'.join(map(level_name, levels))}. A job with no such class has its pods' priority, "
        "and may outrank all others.",
    ]
    if has_unallocated:
        steps.append(f"For unallocated jobs, set queue-name and priority-class to {UNALLOCATED}.")
    if spec.rules.preemption and spec.rules.grace_period:
        steps.append(f"Give pods terminationGracePeriodSeconds: {spec.rules.grace_period}.")
    return Translation(files, steps, names, gaps + common_gaps(scenario, "Kueue"))


def _sharing_steps(pools: Sequence[Pool]) -> Iterator[str]:
    """By default, the device plugin offers every slice as a plain nvidia.com/gpu."""
    if any(pool.mig for pool in pools):
        yield "Give NVIDIA's device plugin migStrategy: mixed, so that it offers nvidia.com/mig-*."
    if any(_resource(pool) == f"{GPU}.shared" for pool in pools):
        yield (
            "Give NVIDIA's device plugin sharing.timeSlicing.renameByDefault: true, so that it "
            f"offers {GPU}.shared."
        )


def _settings(policy: str) -> tuple[KueueSettings, list[Gap]]:
    """Those of the `kueue` baseline that is nearest to the policy."""
    own = parse_baseline(policy)[1] if policy.partition(":")[0] in BASELINES else None
    if not isinstance(own, KueueSettings):
        text = (
            f"Kueue cannot run {policy}. Each team gets its share as a quota, and whoever borrows "
            "least goes first, whatever they used before."
        )
        return KueueSettings(), [Gap(text, policy="kueue")]
    if not own.hold and own.placement == "best-fit":
        return own, []
    changed = own.model_dump(exclude_defaults=True, exclude={"hold", "placement"})
    nearest = "kueue:" + ",".join(f"{key}={value}" for key, value in changed.items())
    text = "Kueue holds no hosts for a waiting job, and places jobs in its own way."
    return KueueSettings(**changed), [Gap(text, policy=nearest.rstrip(":"))]


def _rule_gaps(scenario: Scenario) -> list[Gap]:
    rules = scenario.spec.rules
    if not rules.preemption:
        return []
    text = (
        "Kueue protects no job for its min_runtime, and preempts by quota, not by usage over the "
        "window."
    )
    columns = {"preemptible": pl.lit(None, pl.Boolean)}
    gaps = [Gap(text, rules={"max_min_runtime": 1, "evictable": "any"}, columns=columns)]
    text = "Kueue may preempt a job before its first checkpoint, which the simulation never does."
    return gaps + [Gap(text)] * bool(rules.checkpoint_every)


def _caps(scenario: Scenario, settings: KueueSettings, gaps: list[Gap]) -> dict[str, int]:
    """The most GPUs of each team. A quota is for one flavor and one ClusterQueue, so only the
    teams of a single pool can have such a cap."""
    spec = scenario.spec
    can_cap = len(spec.cluster) == 1 and not settings.admission_fair_sharing
    teams = [branch.name for branch in scenario.branches if branch.is_team]
    caps = {b.name: b.max_gpus for b in scenario.branches if b.max_gpus}
    if lost := {name for name in caps if not (can_cap and name in teams)}:
        text = f"Kueue's quotas cannot cap {', '.join(sorted(lost)):.200} as max_gpus does."
        budgets = edited_budgets(
            spec.budgets or {}, lambda path: {"max_gpus": None} if path in lost else {}
        )
        gaps.append(Gap(text, spec={"budgets": budgets}))
    kept = []
    for limit in spec.limits:
        when = limit.when.model_dump(exclude_none=True)
        listed = when.pop("team", teams)
        apart = limit.per == "team" or (limit.per is None and len(listed) == 1)
        if can_cap and apart and limit.max_gpus and not (when or limit.max_jobs):
            kept.append(limit)
            caps |= {team: min(limit.max_gpus, caps.get(team, limit.max_gpus)) for team in listed}
    gaps += limits_gap("Kueue", kept, [limit for limit in spec.limits if limit not in kept])
    return {name: cap for name, cap in caps.items() if name not in lost}


def _cohort(
    scenario: Scenario,
    names: dict[str, str],
    flavors: dict[str, str],
    caps: dict[str, int],
    has_unallocated: bool,
    gaps: list[Gap],
) -> list[Object]:
    """A ClusterQueue for each team, whose nominal quota is its share of each pool."""
    spec, objects = scenario.spec, []
    quotas = _nominal_quotas(scenario, list(names), caps, gaps)
    spare = [
        _units(pool) - sum(own[at] for own in quotas.values())
        for at, pool in enumerate(spec.cluster)
    ]
    shared = {"resourceGroups": _resource_groups(spec.cluster, flavors, spare)}
    objects.append(_object("Cohort", COHORT, shared if any(spare) else {}))
    if len(spec.cluster) > 1:
        text = (
            "Kueue counts borrowing in each pool, and the simulation over the whole cluster, so a "
            "team within its share may be preempted in a pool where it is past its quota."
        )
        gaps += [Gap(text)] * spec.rules.preemption
    within, reclaim = ("LowerPriority", "Any") if spec.rules.preemption else ("Never", "Never")
    for team, name in names.items():
        borrowing = caps[team] * spec.unit - quotas[team][0] if team in caps else None
        queue = {
            "cohortName": COHORT,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "queueingStrategy": "BestEffortFIFO",
            "preemption": {"withinClusterQueue": within, "reclaimWithinCohort": reclaim},
            "fairSharing": {"weight": "1"},
            # By default a team would borrow in the first pool while its own quota lay idle.
            "flavorFungibility": {"whenCanBorrow": "TryNextFlavor"},
            "resourceGroups": _resource_groups(spec.cluster, flavors, quotas[team], borrowing),
        }
        objects += [_object("ClusterQueue", name, queue), _local_queue(QUEUE, name, name)]
    if has_unallocated:
        # With no quota and no weight, it only borrows, and is the first to give back.
        queue = {
            "cohortName": COHORT,
            "namespaceSelector": {},
            "fairSharing": {"weight": "0"},
            "resourceGroups": _resource_groups(spec.cluster, flavors, [0] * len(spec.cluster)),
        }
        objects.append(_object("ClusterQueue", UNALLOCATED, queue))
        objects += [_local_queue(UNALLOCATED, name, UNALLOCATED) for name in names.values()]
    return objects


def _nominal_quotas(
    scenario: Scenario, teams: list[str], caps: dict[str, int], gaps: list[Gap]
) -> dict[str, list[int]]:
    """Each team's in each pool: whole GPUs or slices, by largest remainder."""
    spec = scenario.spec
    own = trees(spec.budgets, spec.cluster)[1:] if spec.budgets else []
    quotas: dict[str, list[int]] = {team: [] for team in teams}
    for at, pool in enumerate(spec.cluster):
        due = {b.name: b.share * _units(pool) for b in (own[at] if own else scenario.branches)}
        whole = {team: math.floor(due[team] + 1e-9) for team in teams}
        left = round(sum(due[team] for team in teams)) - sum(whole.values())
        for team in sorted(teams, key=lambda team: whole[team] - due[team])[:left]:
            whole[team] += 1
        for team in teams:
            quotas[team].append(min(whole[team], caps.get(team, pool.gpus) * spec.unit))
    shares = {branch.name: branch.share for branch in scenario.branches}
    if none := sum(shares[team] > 0 and not any(quotas[team]) for team in teams):
        gaps.append(
            Gap(f"A quota is whole GPUs, so {none:,} small teams get none, and only borrow.")
        )
    return quotas


def _one_queue(
    scenario: Scenario,
    teams: dict[str, float],
    names: dict[str, str],
    flavors: dict[str, str],
    has_unallocated: bool,
) -> list[Object]:
    """For admission fair sharing: the teams are LocalQueues, weighted by their percentages."""
    spec = scenario.spec
    queue = {
        "namespaceSelector": {},
        "queueingStrategy": "BestEffortFIFO",
        "admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"},
        "preemption": {"withinClusterQueue": "LowerPriority" if spec.rules.preemption else "Never"},
        "resourceGroups": _resource_groups(spec.cluster, flavors, list(map(_units, spec.cluster))),
    }
    objects = [_object("ClusterQueue", COHORT, queue)]
    for team, share in teams.items():
        weight = f"{max(100 * share, 1e-6 * (share > 0)):.6f}".rstrip("0").rstrip(".")
        objects.append(_local_queue(QUEUE, names[team], COHORT, weight))
        objects += [_local_queue(UNALLOCATED, names[team], COHORT, "0")] * has_unallocated
    return objects


def _flavors(pools: Sequence[Pool], flavors: dict[str, str]) -> Iterator[Object]:
    """With a topology, Kueue admits a job only where it fits on hosts, as the simulation does."""
    yield _object("Topology", TOPOLOGY, {"levels": [{"nodeLabel": "kubernetes.io/hostname"}]})
    for pool in pools:
        flavor: Object = {"nodeLabels": {POOL_LABEL: flavors[pool.name]}, "topologyName": TOPOLOGY}
        if pool.taints:
            flavor["nodeTaints"] = [_taint(text) for text in pool.taints]
        yield _object("ResourceFlavor", flavors[pool.name], flavor)


def _taint(text: str) -> dict[str, str]:
    """From a bare key, or from `key=value:Effect` as kubectl writes one."""
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect or "NoSchedule"} | ({"value": value} if value else {})


def _priority_classes(levels: list[int], has_unallocated: bool) -> Iterator[Object]:
    """Only their order counts."""
    values = {level_name(level): at - levels.index(0) for at, level in enumerate(levels)}
    values |= {UNALLOCATED: -len(levels)} if has_unallocated else {}
    for name, value in values.items():
        yield _object("WorkloadPriorityClass", name, {}) | {"value": value}


def _resource_groups(
    pools: Sequence[Pool], flavors: dict[str, str], quotas: list[int], borrowing: int | None = None
) -> list[Object]:
    """One group, so that a job gets all that it needs in one pool. Each flavor must list every
    resource of the group, in the same order."""
    gpus = list(dict.fromkeys(map(_resource, pools)))
    listed = []
    for pool, quota in zip(pools, quotas, strict=True):
        resources: list[Object] = [
            {"name": name, "nominalQuota": quota * (name == _resource(pool))}
            | ({} if borrowing is None else {"borrowingLimit": borrowing})
            for name in gpus
        ]
        resources += [{"name": name, "nominalQuota": amount} for name, amount in AMPLE.items()]
        listed.append({"name": flavors[pool.name], "resources": resources})
    return [{"coveredResources": [*gpus, *AMPLE], "flavors": listed}]


def _resource(pool: Pool) -> str:
    if pool.mig:
        return f"nvidia.com/mig-{pool.mig.lower()}"
    if "MI300" in pool.gpu.upper():
        return "amd.com/gpu"
    return f"{GPU}.shared" if pool.time_slices else GPU


def _units(pool: Pool) -> int:
    return pool.gpus * pool.slicing.slices


def _configuration(settings: KueueSettings, pools: Sequence[Pool]) -> Object:
    configuration: Object = {"apiVersion": f"config.{VERSION}", "kind": "Configuration"}
    # Otherwise a pod that asks for what no queue covers, as RDMA or hugepages, is never admitted.
    configuration["resources"] = {"quotaCheckStrategy": "IgnoreUndeclared"}
    if not settings.admission_fair_sharing:
        strategies = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
        return configuration | {"fairSharing": {"preemptionStrategies": strategies}}
    sharing = {
        "usageHalfLifeTime": f"{settings.half_life}s",
        "usageSamplingInterval": f"{settings.period}s",
        "resourceWeights": dict.fromkeys(AMPLE, 0.0)
        | {_resource(pool): 1 / pool.slicing.slices for pool in pools},
    }
    return configuration | {"admissionFairSharing": sharing}


def _local_queue(name: str, namespace: str, queue: str, weight: str | None = None) -> Object:
    spec = {"clusterQueue": queue} | ({"fairSharing": {"weight": weight}} if weight else {})
    return _object("LocalQueue", name, spec) | {"metadata": {"name": name, "namespace": namespace}}


def _object(kind: str, name: str, spec: Object) -> Object:
    made: Object = {"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}}
    return made | ({"spec": spec} if spec else {})


class _Dumper(yaml.SafeDumper):
    """Kubernetes reads a bare `y`, `n` or `1e3` as no string, and PyYAML does not know it."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        odd = data in ("y", "n") or data[:1].isdigit()
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if odd else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _yaml(objects: list[Object]) -> str:
    text = yaml.dump_all(objects, None, _Dumper, sort_keys=False, default_flow_style=None)
    return f"# Written by gpuyard export-config.\n{text}"
