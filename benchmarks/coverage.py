"""How often a 95% interval holds the true cost: `python -m benchmarks.coverage`.

Each policy plays a large pool of seeds, and its cost over the pool is taken as the truth. Small
samples are then drawn from the pool, and each gives an interval. The peer is the percentile
bootstrap. Exits with 1 if the intervals of any kind cover less than the target.
"""

import argparse
from collections import defaultdict

import numpy as np

from gpuyard.eval.simulation import play
from gpuyard.eval.statistics import difference, estimate_cost, geometric_mean, ratio
from gpuyard.eval.workers import open_workers
from gpuyard.metrics import Outcome
from gpuyard.metrics.cost import loss_tables, mean_part, parts_of_sums
from gpuyard.policies import load_policy
from gpuyard.scenarios import load_scenario

SCENARIOS = ("ai2-88", "bursty", "gangs")
POLICIES = ("tuned-linear", "fair-share-plus", "kueue")
SIZES, TARGET, RESAMPLES = (5, 10, 20), 0.93, 1000
PEER = "a cost, by the percentile bootstrap"

Pools = dict[tuple[str, str], list[Outcome]]


def play_pools(seeds: int, threads: int | None) -> Pools:
    with open_workers(threads, None) as workers:
        return {
            (scenario.name, policy.name): list(
                workers.map(play, ((scenario, policy, seed) for seed in range(seeds)))
            )
            for scenario in map(load_scenario, SCENARIOS)
            for policy in map(load_policy, ("fair-share", *POLICIES))
        }


def bootstrap(runs: list[Outcome], reference: list[Outcome], rng: np.random.Generator) -> list:
    draws = rng.multinomial(len(runs), np.full(len(runs), 1 / len(runs)), RESAMPLES)
    parts = parts_of_sums(*(draws @ table for table in loss_tables(runs, reference)))
    return list(np.percentile(mean_part(parts), [2.5, 97.5]))


def estimates(pools: Pools, rng: np.random.Generator) -> dict[tuple[str, ...], tuple[float, list]]:
    """Each quantity's value and interval, keyed by its kind and then by what it is of."""
    found, costs = {}, {}
    for policy in POLICIES:
        for scenario in SCENARIOS:
            runs, reference = pools[scenario, policy], pools[scenario, "fair-share"]
            cost = costs[scenario, policy] = estimate_cost(runs, reference)
            found["a cost", scenario, policy] = cost.value, cost.interval
            found[PEER, scenario, policy] = cost.value, bootstrap(runs, reference, rng)
            if policy != POLICIES[0]:
                first = costs[scenario, POLICIES[0]]
                against = ratio(first, cost)
                found["a ratio of two costs", scenario, policy] = against.value, against.interval
                gap = first.value - cost.value, difference(first, cost)
                found["a difference of two costs", scenario, policy] = gap
        score = geometric_mean([costs[scenario, policy] for scenario in SCENARIOS])
        found["a geometric mean of costs", policy] = score.value, score.interval
    return found


def coverage(pools: Pools, size: int, trials: int) -> dict[str, list[float]]:
    """For each kind of quantity, how often the interval of each such quantity held its truth."""
    rng = np.random.default_rng(size)
    truths, held = estimates(pools, rng), defaultdict(int)
    for _ in range(trials):
        # With replacement, so that the pool is the whole population. A seed that is drawn twice
        # counts as two, so each draw is given a number of its own.
        drawn = rng.integers(len(pools[SCENARIOS[0], "fair-share"]), size=size)
        sample = {
            key: [Outcome(i, {}, pool[at].losses, pool[at].floors) for i, at in enumerate(drawn)]
            for key, pool in pools.items()
        }
        for key, (_, (low, high)) in estimates(sample, rng).items():
            held[key] += low <= truths[key][0] <= high
    by_kind = defaultdict(list)
    for (kind, *_), count in held.items():
        by_kind[kind].append(count / trials)
    return by_kind


def report(pools: Pools, trials: int) -> bool:
    """Print the table, and return whether every kind of ours reaches the target."""
    columns = [coverage(pools, size, trials) for size in SIZES]
    print(f"| interval of | {' | '.join(f'{size} seeds' for size in SIZES)} |")
    print("|---" + "|---:" * len(SIZES) + "|")
    for kind in sorted(columns[0], key=lambda kind: kind == PEER):
        cells = (f"{np.mean(each[kind]):.1%} (worst {min(each[kind]):.1%})" for each in columns)
        print(f"| {kind} | {' | '.join(cells)} |")
    return all(np.mean(each[kind]) >= TARGET for each in columns for kind in each if kind != PEER)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", type=int, default=200, help="seeds that each policy plays")
    parser.add_argument("--trials", type=int, default=1000, help="samples of each size")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    raise SystemExit(not report(play_pools(given.pool, given.threads), given.trials))
