"""Rule 7: what each budget has used, who outranks whom, and who is over their share.

Usage is counted in whole seconds of the smallest part of a GPU. The clock only moves forwards.
"""

import functools
import heapq
import math
from collections import defaultdict
from fractions import Fraction

# Shares are floats, so a team within a part in 10^12 of its share counts as at it.
SLACK = 1 + Fraction(1, 10**12)


class Ramps:
    """A constant, plus a sum of terms `slope * max(0, now - since)`."""

    def __init__(self):
        self.constant, self.slope, self.ahead = 0, 0, []

    def add(self, since, slope):
        heapq.heappush(self.ahead, (since, slope))

    def at(self, now):
        while self.ahead and self.ahead[0][0] <= now:
            since, slope = heapq.heappop(self.ahead)
            self.constant, self.slope = self.constant - since * slope, self.slope + slope
        return self.constant + self.slope * now


class Account:
    """One budget's charged time: what is past, and the protected time that is still ahead."""

    def __init__(self, rules):
        self.window, self.life = rules.window, (rules.half_life or 0) / math.log(2)
        self.ramps = Ramps()
        # With a half-life: the stays that go on, and what those that are over counted at a time.
        self.open, self.closed, self.closed_at = {}, 0.0, 0

    def begin(self, stay):
        self.protect(stay, stay.parts)
        if self.life:
            self.open[stay.job.id] = stay
        else:
            self.occupy(stay.start, stay.parts)

    def end(self, stay):
        self.protect(stay, -stay.parts)
        if self.life:
            self.closed, self.closed_at = self.faded(stay.end, [stay]), stay.end
            del self.open[stay.job.id]
        else:
            self.occupy(max(stay.start, stay.end), -stay.parts)

    def protect(self, stay, parts):
        self.ramps.constant += parts * (stay.protected_until - stay.start)
        self.ramps.add(stay.start, -parts)
        self.ramps.add(stay.protected_until, parts)

    def occupy(self, since, parts):
        self.ramps.add(since, parts)
        self.ramps.add(since + self.window, -parts)

    def faded(self, now, stays):
        own = sum(stay.parts * counted(now - stay.start, self.life) for stay in stays)
        return own + self.closed * math.exp((self.closed_at - now) / self.life)

    def at(self, now):
        past = round(self.faded(now, self.open.values())) if self.life else 0
        return past + self.ramps.at(now)


def counted(seconds, life):
    """How much the last `seconds` count under a half-life."""
    return -life * math.expm1(-max(0, seconds) / life)


class Usage:
    def __init__(self, record):
        self.record, self.budgets, self.rules = record, record.budgets, record.rules
        self.accounts = defaultdict(lambda: Account(record.rules))
        self.contest, self.due = functools.cache(self._contest), functools.cache(self._due)

    def account(self, branch, pool):
        return self.accounts[branch, pool if self.budgets.per_pool else None]

    def charged_for(self, stay):
        path = self.budgets.paths[stay.job.team] if stay.job.funded else ()
        return [self.account(branch, stay.pool.name) for branch in path]

    def outranks(self, team, other, pool, now):
        """Two different teams, by usage / weight where their paths part."""
        (ours, our_weight), (theirs, their_weight) = self.contest(
            team, other, pool.name, self.budgets.stage(now)
        )
        if not (our_weight and their_weight):
            return our_weight > 0
        return ours.at(now) * their_weight < theirs.at(now) * our_weight

    def _contest(self, team, other, pool, stage):
        """The two accounts, each with its weight as a whole number."""
        paths = zip(self.budgets.paths[team], self.budgets.paths[other], strict=False)
        names = next(pair for pair in paths if pair[0] != pair[1])
        weights = [self.budgets.weight(name, pool, stage) for name in names]
        scale = math.lcm(*(weight.denominator for weight in weights))
        return [
            (self.account(name, pool), int(weight * scale))
            for name, weight in zip(names, weights, strict=True)
        ]

    def is_over(self, team, pool, now):
        account, parts, per = self.due(team, pool.name, self.budgets.stage(now))
        seconds = round(counted(now, account.life)) if account.life else min(now, account.window)
        return account.at(now) * per > parts * seconds

    def _due(self, team, name, stage):
        """The team's account, and the parts of GPUs in its share, as a ratio."""
        pools = [p for p in self.record.pools if p.name == name or not self.budgets.per_pool]
        parts = sum(pool.hosts * pool.gpus_per_host for pool in pools) * self.record.unit
        due = self.budgets.share(team, name, stage) * parts * SLACK
        return self.account(team, name), *due.as_integer_ratio()
