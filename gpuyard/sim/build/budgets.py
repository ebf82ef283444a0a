"""The trees of budgets as tables, and the changes that they go through."""

import itertools
from collections.abc import Sequence

import numpy as np

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import Branch, trees
from gpuyard.sim.tables.records import CHANGE, NEVER, new_table


def budget_tables(scenario: Scenario) -> dict[str, np.ndarray]:
    spec, unit = scenario.spec, scenario.spec.unit
    times = sorted({change.at for change in spec.budget_changes})
    if spec.budgets is None:
        history = [[scenario.branches]]
    else:
        history = [
            trees(spec.budgets, spec.cluster, spec.budget_changes, at) for at in (-1, *times)
        ]
    changes = [
        (at, ledger - 1, index, new.weight, new.share)
        for at, stages in zip(times, itertools.pairwise(history), strict=True)
        for ledger, pair in enumerate(zip(*stages, strict=True))
        for index, (old, new) in enumerate(zip(*pair, strict=True))
        if old != new
    ]
    whole, *own = history[0]
    ledgers = new_table("ledgers", len(own) * len(whole))
    for p, tree in enumerate(own):
        ledgers[p * len(tree) :][: len(tree)] = _branches(tree, spec.cluster[p].gpus, unit)
    ledgers["sorted_sibling"] = np.arange(len(ledgers))
    return {
        "branches": _branches(whole, spec.gpus, unit),
        "ledgers": ledgers,
        "changes": np.array(changes, CHANGE),
    }


def tightest_caps(branches: np.ndarray) -> np.ndarray:
    """For each branch, the lowest cap on the way up from it."""
    caps = branches["cap"].copy()
    for index, parent in enumerate(
        branches["parent"][1:].tolist() if caps.min() < NEVER else (), 1
    ):
        caps[index] = min(caps[index], caps[parent])
    return caps


def _branches(tree: Sequence[Branch], gpus: int, unit: int) -> np.ndarray:
    copied = ("parent", "weight", "share", "is_team")
    rows = new_table("branches", len(tree), **{n: [getattr(b, n) for b in tree] for n in copied})
    rows["capacity"] = gpus * unit
    rows["cap"] = [branch.max_gpus * unit if branch.max_gpus else NEVER for branch in tree]
    rows["sorted_sibling"] = numbers = np.arange(len(tree))
    rows["first_child"] = np.searchsorted(rows["parent"], numbers, "left")
    rows["end_child"] = np.searchsorted(rows["parent"], numbers, "right")
    rows["teams"] = rows["is_team"]
    for index in range(1, len(tree)):
        rows["depth"][index] = rows["depth"][tree[index].parent] + 1
    for index in range(len(tree) - 1, 0, -1):
        rows["teams"][tree[index].parent] += rows["teams"][index]
    return rows
