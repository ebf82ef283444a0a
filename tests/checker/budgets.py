"""The tree of budgets, as it stands at a time and in a pool."""

import bisect
import functools
from fractions import Fraction


class Budgets:
    def __init__(self, tree, changes, pools):
        self.changes, self.pools = sorted(changes, key=lambda change: change["at"]), pools
        self.nodes, self.siblings, self.paths = {}, {}, {}
        self._walk(tree, [])
        self.per_pool = any(node.get("pools") for node in self.nodes.values())
        self.per_pool |= any(change["pool"] for change in changes)
        self.share = functools.cache(self._share)
        self.caps = {team: self._caps(team) for team in self.paths}
        self.times = [change["at"] for change in self.changes]

    def _walk(self, family, path):
        names = [f"{path[-1]}/{name}" if path else name for name in family]
        for name, node in zip(names, family.values(), strict=True):
            self.nodes[name], self.siblings[name] = node, names
            if node.get("children"):
                self._walk(node["children"], [*path, name])
            else:
                self.paths[name] = [*path, name]

    def _caps(self, team):
        listed = ((name, self.nodes[name].get("max_gpus")) for name in self.paths[team])
        return [(name, cap) for name, cap in listed if cap]

    def stage(self, time):
        """How many changes have been made."""
        return bisect.bisect_right(self.times, time)

    def weight(self, name, pool, stage):
        weight = self.nodes[name].get("pools", {}).get(pool, self.nodes[name]["share"])
        for change in self.changes[:stage]:
            if change["budget"] == name and change["pool"] in (None, pool):
                weight = change["share"]
        return Fraction(weight)

    def _share(self, team, pool, stage):
        """Of one pool, by name, or with None of the whole cluster."""
        if pool is None:
            sizes = {each.name: each.hosts * each.gpus_per_host for each in self.pools}
            return sum(self.share(team, p, stage) * n for p, n in sizes.items()) / sum(
                sizes.values()
            )
        share = Fraction(1)
        for name in self.paths[team]:
            total = sum(self.weight(sibling, pool, stage) for sibling in self.siblings[name])
            share *= self.weight(name, pool, stage) / total if total else 0
        return share
