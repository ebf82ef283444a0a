"""What a daemon takes from a scenario. Each key that shapes a decision is honoured or refused."""

from collections.abc import Callable, Iterator
from typing import Self

import polars as pl

from gpuyard.scenarios import load_scenario
from gpuyard.scenarios.budgets import Budget, is_per_pool
from gpuyard.scenarios.classification import Classification, Terms, classify
from gpuyard.scenarios.cluster import Pool, known_type
from gpuyard.scenarios.documents import Model, Place
from gpuyard.scenarios.jobs import COLUMNS
from gpuyard.scenarios.limits import Limit
from gpuyard.scenarios.rules import Rules
from gpuyard.scenarios.spec import Spec
from gpuyard.serve.cluster import ClusterState

TOLD = ("user", "queue", "qos", "estimate", *Terms.model_fields)  # by a job or its scheduler


class Site(Model):
    policy: str | None = None
    rules: Rules = Rules()
    budgets: dict[str, Budget] | None = None
    limits: tuple[Limit, ...] = ()
    classify: tuple[Classification, ...] = ()
    pools: dict[str, Pool] = {}  # by GPU type, for its speed and price

    @classmethod
    def of_scenario(cls, source: str) -> Self:
        scenario = load_scenario(source)
        spec = scenario.spec
        for place, why in _only_simulated(spec):
            raise scenario.document.error(place, f"a daemon cannot honour it, since {why}")
        return cls(
            policy=spec.policy if "policy" in spec.model_fields_set else None,
            rules=spec.rules,
            budgets=spec.budgets,
            # A fitted one is a guess at why jobs waited, and would hold people back.
            limits=tuple(limit for limit in spec.limits if not limit.fitted),
            classify=spec.workload.classify,
            pools={known_type(pool.gpu): pool for pool in spec.cluster},
        )

    def speed(self, gpu: str) -> float:
        return pool.speed if (pool := self.pools.get(known_type(gpu))) else 1

    def price(self, gpu: str) -> float:
        return (pool.price or 0) if (pool := self.pools.get(known_type(gpu))) else 0

    def complete(self, state: ClusterState, team: Callable[[str], str]) -> None:
        """Give each job what the rules say and it does not, and each that runs its speed."""
        jobs = list(state.jobs.values())
        for job in jobs:
            if job.on and (node := state.nodes.get(job.on[0])):
                job.speed = self.speed(node.gpu)
        if not (self.classify and jobs):
            return
        columns = {name: [job.terms.get(name) for job in jobs] for name in TOLD}
        columns["team"] = [team(job.team) for job in jobs]
        columns["gpus"] = [job.charged_gpus for job in jobs]
        table = pl.DataFrame(columns, {name: COLUMNS[name] for name in columns})
        # Both schedulers give 0 to a job that asks for no priority.
        table = classify(table.with_columns(pl.col("priority").replace(0, None)), self.classify)
        for job, row in zip(jobs, table.select(*Terms.model_fields).to_dicts(), strict=True):
            job.terms |= {name: value for name, value in row.items() if value is not None}


def _only_simulated(spec: Spec) -> Iterator[tuple[Place, str]]:
    no_workload = "a real job does not name its workload"
    used: list[tuple[Place, object, str]] = [
        (("rules", "half_life"), spec.rules.half_life, "it counts usage over the window"),
        (("rules", "estimates"), spec.rules.estimates == "exact", "nobody knows a real duration"),
        (("budget_changes",), spec.budget_changes, "its clock is not the scenario's"),
        (("budgets",), is_per_pool(spec.budgets, ()), "it counts usage over all pools together"),
        (("speeds",), spec.speeds, no_workload),
        (("cpu_hosts",), spec.cpu_hosts, "it gives each job the GPUs that it asks for"),
        (
            ("workload", "resumable_share"),
            spec.workload.resumable_share is not None,
            "each real job says whether it is resumable",
        ),
    ]
    for at, rule in enumerate(spec.workload.classify):
        used.append((("workload", "classify", at), rule.when.workload, no_workload))
    for at, limit in enumerate(spec.limits):
        used.append((("limits", at), limit.when.workload and not limit.fitted, no_workload))
    firsts: dict[str, Pool] = {}
    for at, pool in enumerate(spec.cluster):
        first = firsts.setdefault(known_type(pool.gpu), pool)
        alike = f"it tells pools apart by their GPUs, and {first.name} has the same"
        used += [
            (("cluster", at, "cross_rack_speed"), pool.cross_rack_speed < 1, "it knows no racks"),
            (("cluster", at, "speed"), pool.speed != first.speed, alike),
            (("cluster", at, "price"), pool.price != first.price, alike),
        ]
    return ((place, why) for place, is_used, why in used if is_used)
