"""The one rule for a verdict, in `eval`, `compare`, `sweep` and on the leaderboard."""

from collections.abc import Collection, Sequence
from typing import Literal

from gpuyard.eval.statistics import Estimate, ratio

Lead = Literal["wins", "ties", "loses"]
# `depends` is for a what-if whose verdict differs from one guess to the next.
Verdict = Lead | Literal["harms", "fails_gates", "no_winner", "depends"]
LEAST_CHANGE = 0.005  # of a cost


def lead(change: float, interval: Sequence[float], noise: float = LEAST_CHANGE) -> Lead:
    """For a change in something of which less is better. It is a tie if its interval includes 0,
    or if it is no larger than the `noise`."""
    if interval[0] <= 0 <= interval[1] or abs(change) <= noise:
        return "ties"
    return "wins" if change < 0 else "loses"


def lead_in_cost(ours: Estimate, theirs: Estimate, spread: float = 0) -> Lead:
    """`spread` is how far shaking a log's arrivals moves the ratio of the two."""
    both = ratio(ours, theirs)
    return lead(both.value - 1, [end - 1 for end in both.interval], max(spread, LEAST_CHANGE))


def verdict_of(lead: Lead, fails_gates: bool, harms: bool, doubts: Collection[str]) -> Verdict:
    return "harms" if harms else "fails_gates" if fails_gates else "no_winner" if doubts else lead
