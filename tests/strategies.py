"""Random small scenarios that use every rule at once."""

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


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def team_names(budgets, prefix=""):
    for name, budget in budgets.items():
        if isinstance(budget, dict):
            yield from team_names(budget["children"], f"{prefix}{name}/")
        else:
            yield prefix + name


seeds = st.integers(0, 2**32)
scenarios = seeds.map(draw_scenario)
