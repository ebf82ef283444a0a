"""Random small scenarios that use every rule at once."""

import copy
import itertools

import numpy as np
from hypothesis import strategies as st

from tests.building import pool

BUDGETS = [
    None,
    {"a": 1, "b": 1, "c": 1},
    {"a": 60, "b": 40, "c": 0},
    {"a": 1e18, "b": 3, "c": 1},
    {"a": 4, "lab": {"share": 6, "children": {"b": 3, "c": 1}}},
    {"x": {"share": 1, "children": {"a": 1}}, "y": {"share": 1, "children": {"b": 0, "c": 2}}},
]


def draw_scenario(seed):
    """Times are multiples of a step, so that many things happen at one instant."""
    rng = np.random.default_rng(seed)
    step = pick(rng, 1, 60, 600, 600, 40_000)

    def time(*choices):
        return step * pick(rng, *choices)

    cluster = [
        pool(
            pick(rng, 1, 2, 3, 4),
            name=f"p{index}",
            gpu=gpu,
            gpus_per_host=pick(rng, 4, 8, 8, 16),
            speed=pick(rng, 1, 1, 1.6, 0.7),
            cpus=pick(rng, None, None, 48),
            memory_gb=pick(rng, None, None, 96),
            taints=pick(rng, [], [], [], ["special"]),
        )
        for index, gpu in enumerate(["H100", "B200", "B300"][: pick(rng, 1, 1, 2, 3)])
    ]
    budgets = pick(rng, *BUDGETS)
    teams = list(team_names(budgets or BUDGETS[1]))
    jobs = []
    for number in range(pick(rng, 3, 20, 40, 80)):
        gpus = pick(rng, 0.5, 1, 1, 2, 3, 4, 4, 8, 8, 12, 16, 16, 32)
        jobs.append(
            {
                "id": f"j{number}",
                "submit": time(*range(60)),
                "duration": time(1, 2, 3, 5, 8, 13, 40) + pick(rng, 0, 0, 0, 1),
                "gpus": gpus,
                "team": pick(rng, *teams),
                "min_runtime": pick(rng, None, 0, 0, time(1), time(2), time(6)),
                "estimate": pick(rng, None, time(1, 3, 8, 20), time(2, 5, 50)),
                "priority": pick(rng, 0, 0, 1, -1),
                "resumable": pick(rng, True, True, True, False),
                "kind": pick(rng, "batch", "batch", "debug"),
                "gpu_types": pick(rng, *[None] * 6, "H100", "B200|B300"),
                "hosts": pick(rng, *[None] * 5, 2, 3) if gpus >= 3 else None,
                "gpu_memory_gb": pick(rng, *[None] * 8, 100),
                "cpus": pick(rng, None, 6, 12, 24),
                "memory_gb": pick(rng, None, None, 24, 48),
                "tolerations": pick(rng, None, "special"),
                "patience": pick(rng, None, None, None, time(0, 2, 10)),
            }
        )
    jobs[0]["submit"] = time(60)  # so that the warm-up leaves something to measure
    hosts = [f"{each['name']}/{number}" for each in cluster for number in range(each["hosts"])]
    return {
        "format": 1,
        "cluster": cluster,
        "budgets": budgets,
        "rules": {
            "window": time(5, 20, 1000),
            "max_min_runtime": time(3, 10),
            "preemption": pick(rng, True, True, True, False),
            "evictable": pick(rng, "over-share", "over-share", "any"),
            "tick": time(1, 7),
            "estimates": pick(rng, "given", "given", "exact"),
            "dispatch_delay": pick(rng, 0, 0, 1, step),
            "eviction_delay": pick(rng, 0, 0, 2, step),
            "startup": pick(rng, 0, 1, step),
            "checkpoint_every": time(0, 1, 4),
        },
        "workload": {"jobs": jobs},
        "warmup": time(0, 0, 10),
        "horizon": pick(rng, None, None, time(65, 100)),
        "events": [
            {
                "at": time(*range(60)),
                pick(rng, "fail", "drain"): pick(rng, *hosts),
                "repair_after": time(0, 1, 5, 20),
            }
            for _ in range(pick(rng, 0, 0, 2, 8))
        ],
    }


def draw_whole_cluster(seed, snapshots=False):
    """The same with every rarer feature; with `snapshots`, those that a snapshot can describe."""
    described, rng = draw_scenario(seed), np.random.default_rng([seed, 1])
    rules, cluster, jobs = described["rules"], described["cluster"], described["workload"]["jobs"]
    step = jobs[0]["submit"] // 60

    def time(*choices):
        return step * pick(rng, *choices)

    def now_and_then(*choices):
        return pick(rng, *choices) if rng.random() < 0.15 else None

    for each in cluster:
        each["price"] = pick(rng, None, 2, 3.5)
        each |= pick(rng, {}, {"hosts_per_rack": pick(rng, 1, 2), "cross_rack_speed": 0.6})
    rules |= {
        "half_life": pick(rng, None, None, time(4, 30)),
        "evictable": pick(rng, rules["evictable"], rules["evictable"], "priority"),
        "checkpoint_time": pick(rng, 0, 1, step),
        "checkpoint_mode": pick(rng, "blocking", "async"),
        "grace_period": pick(rng, 0, 0, 1, step),
        "restorable_state": pick(rng, True, False),
        "restore_time": (0, 0, 3, step)[seed % 4],
    }
    for job in jobs:
        job |= {
            "workload": pick(rng, None, "light", "heavy", "other"),
            "gpu_memory_used_gb": now_and_then(15, 30, 100),
            "time_limit": now_and_then(time(1, 4, 20)),
            "preemptible": now_and_then(False) if job["min_runtime"] != 0 else None,
        }
        if rng.random() < 0.2:
            job |= {"kind": "interactive", "busy": pick(rng, 0, 0, 0.3), "resumable": None}
    budgets = described["budgets"] = copy.deepcopy(described["budgets"])
    if budgets:
        name = pick(rng, *budgets)
        node = budgets[name] if isinstance(budgets[name], dict) else {"share": budgets[name]}
        budgets[name] = node | {"max_gpus": pick(rng, None, 8, 20)}
    described |= {
        "speeds": {"light": {"H100": 1.3}, "heavy": {"B200": 3, "h100": 0.5}},
        "cpu_hosts": pick(rng, None, {"hosts": 1, "sessions_per_host": 2}),
        "failures": pick(rng, None, {
            "fault_every": time(30, 100),
            "repair_after": time(1, 4),
            "drain": pick(rng, "automatic", "manual"),
            "person_after": time(2, 6),
        }),
    }  # fmt: skip
    if snapshots:
        return described
    for index, sharing in enumerate(({"time_slices": 3}, {"mig": pick(rng, "1g.10gb", "3g.40gb")})):
        if rng.random() < 0.4:
            cluster.append(pool(pick(rng, 1, 2), name=f"s{index}", gpus_per_host=2, **sharing))
    earlier = []
    for job in sorted(jobs, key=lambda job: job["submit"]):
        if cluster[-1]["name"].startswith("s") and rng.random() < 0.5:
            job |= {"gpus": pick(rng, 0.1, 0.5, 0.5, 0.75), "hosts": None}
        job["after"] = now_and_then([pick(rng, *earlier[-9:]) for _ in "ab"]) if earlier else None
        job["begin"] = now_and_then(time(*range(70)))
        job["until"] = now_and_then(job["submit"] + time(1, 5, 30))
        earlier.append(job["id"])
    if budgets:
        budgets[name]["pools"] = pick(rng, {}, {}, {"p0": pick(rng, 0, 1, 500)})
        described["budget_changes"] = [
            {"at": time(*range(60)), "budget": pick(rng, *team_names(budgets), *budgets)}
            | {"share": pick(rng, 0, 2, 50), "pool": now_and_then("p0")}
            for _ in range(pick(rng, 0, 1, 4))
        ]
    if described["horizon"] and step <= 600:
        described["services"] = [
            {
                "name": name,
                "team": jobs[0]["team"],
                "gpus": pick(rng, 0.5, 1, 4),
                "lead": time(0, 1),
            }
            | {"peak_replicas": 3, "peak_hour": 5, "scaling": pick(rng, "reserved", "elastic")}
            for name in pick(rng, "", "x", "xy")
        ]
    if rng.random() < 0.4:
        add_limits(described, rng, step)
    if rng.random() < 0.4:
        add_capacity(described, rng, step)
    return described


def add_limits(described, rng, step):
    jobs = described["workload"]["jobs"]
    for job in jobs:
        job |= {"user": pick(rng, None, "ann", "ann", "bo", "cy"), "queue": pick(rng, None, "long")}
    conditions = [{}, {}, {"user": ["ann", "bo"]}, {"team": jobs[0]["team"]}, {"queue": "long"}]
    conditions += [{"gpus_at_most": 4}, {"gpus_at_least": 2, "estimate_at_least": 3 * step}]
    described["limits"] = [
        {"when": pick(rng, *conditions), "per": pick(rng, "user", "user", "team", None)}
        | pick(rng, {"max_gpus": pick(rng, 4, 16)}, {"max_jobs": pick(rng, 1, 3)})
        | pick(rng, {}, {"max_gpus": 20})
        for _ in range(pick(rng, 1, 1, 3))
    ]


def add_capacity(described, rng, step):
    """Some periods begin as the one before ends."""
    edges = np.sort(rng.choice(90, pick(rng, 2, 4, 9), replace=False)) * step
    described["capacity"] = [
        {"at": at, "until": until, "fraction": pick(rng, 0, 0.3, 0.5, 0.9, 1)}
        | {"pool": pick(rng, None, None, "p0", described["cluster"][-1]["name"])}
        for at, until in itertools.pairwise(edges.tolist())
        if rng.random() < 0.8
    ]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def team_names(budgets, prefix=""):
    for name, budget in budgets.items():
        if isinstance(budget, dict) and "children" in budget:
            yield from team_names(budget["children"], f"{prefix}{name}/")
        else:
            yield prefix + name


seeds = st.integers(0, 2**32)
scenarios = seeds.map(lambda seed: draw_whole_cluster(seed) if seed % 3 else draw_scenario(seed))
snapshot_scenarios = seeds.map(lambda seed: draw_whole_cluster(seed, snapshots=True))
