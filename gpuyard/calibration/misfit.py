"""How far simulated waits are from the recorded ones.

Every function takes a table with a row for each job: its `gpus`, `user` and `submit`, and its
`recorded` and `simulated` waits.
"""

import math

import numpy as np
import polars as pl

from gpuyard.calibration.result import Summary, Waits
from gpuyard.scenarios.durations import MINUTE

SIDES = ("recorded", "simulated")
JUDGED = ("wait_mean", "wait_p90")
SIZES = {"1": 1, "2 to 7": 7, "8 to 63": 63, "64 to 511": 511, "512 or more": math.inf}
LEAST_JOBS_OF_A_SIZE = 20
TOLERANCE = 2  # the factor within which a wait counts as reproduced
NEGLIGIBLE = MINUTE  # waits of 2 s and 10 s are no factor of 5 apart in any way that matters
TIME_SLICES = 4


def summary(waits: pl.DataFrame) -> Summary:
    def of(side: str) -> Waits:
        values = waits[side].to_numpy()
        p50, p90 = np.percentile(values, [50, 90])
        return Waits(wait_mean=values.mean(), wait_p50=p50, wait_p90=p90)

    return Summary(jobs=len(waits), recorded=of("recorded"), simulated=of("simulated"))


def by_size(waits: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The sizes that have enough jobs to judge."""
    places = np.searchsorted(list(SIZES.values()), waits["gpus"].to_numpy())
    parts = {name: waits.filter(places == place) for place, name in enumerate(SIZES)}
    return {name: part for name, part in parts.items() if len(part) >= LEAST_JOBS_OF_A_SIZE}


def in_gpus(size: str) -> str:
    """One of `SIZES`, as in "2 to 7 GPUs"."""
    return f"{size} GPU{'s' * (size != '1')}"


def misses(recorded: Waits, simulated: Waits) -> list[str]:
    """Which of the mean and the p90 are not reproduced."""
    return [
        key
        for key in JUDGED
        for low, high in [sorted(getattr(side, key) for side in (recorded, simulated))]
        if high > TOLERANCE * low and high - low > NEGLIGIBLE
    ]


def is_reproduced(waits: Summary) -> bool:
    return not misses(waits.recorded, waits.simulated)


def misfit(waits: pl.DataFrame) -> float:
    """What the search lowers: a mean of absolute log ratios, so 0 is a perfect fit.

    Matching the overall mean and p90 is easy to do for the wrong reason. So the same must hold in
    each stretch of time and for each size, and the right jobs must be the ones that wait.
    """
    longest = waits["recorded"].quantile(0.999, "higher")  # a few freaks must not own the mean
    waits = waits.with_columns(pl.col(SIDES).clip(None, max(NEGLIGIBLE, longest or 0)))
    stretches = list(waits.iter_slices(math.ceil(len(waits) / TIME_SLICES)))
    views = ([waits], stretches, list(by_size(waits).values()) or [waits])
    gaps = [float(np.mean([_gap_in_summary(part) for part in parts])) for parts in views]
    return float(np.mean([*gaps, waits.select(_gap(*map(pl.col, SIDES)).mean()).item()]))


def misfit_by_user(waits: pl.DataFrame) -> dict[str, float]:
    recorded, simulated = map(pl.col, SIDES)
    both = (_gap(recorded.mean(), simulated.mean()) + _gap(recorded, simulated).mean()) / 2
    return dict(waits.group_by("user", maintain_order=True).agg(both).rows())


def _gap_in_summary(waits: pl.DataFrame) -> float:
    recorded, simulated = map(pl.col, SIDES)
    mean = _gap(recorded.mean(), simulated.mean())
    p90 = _gap(recorded.quantile(0.9, "linear"), simulated.quantile(0.9, "linear"))
    return waits.select((mean + p90) / 2).item()


def _gap(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return ((first + NEGLIGIBLE) / (second + NEGLIGIBLE)).log().abs()
