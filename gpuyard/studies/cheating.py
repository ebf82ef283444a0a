"""Does it pay to cheat? One team games its requests, under each policy."""

import polars as pl

from gpuyard.baselines import BASELINES
from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.durations import MINUTE
from gpuyard.studies.study import Figures, Study, played

CHEAT, PIECES, UNDERSTATEMENT = "multimodal/vision", 4, 4
POLICIES = (*(name for name in BASELINES if not name.endswith("-tuned")), "tuned-linear")
THEIRS = (pl.col("team") == CHEAT) & (pl.col("min_runtime") > 0) & (pl.col("kind") == "batch")


def _changed(jobs: pl.DataFrame, **values: pl.Expr) -> pl.DataFrame:
    return jobs.with_columns(
        pl.when(THEIRS).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def _split(jobs: pl.DataFrame) -> pl.DataFrame:
    """Each job as a chain of equal pieces, the last of which keeps its id."""
    whole, pieces = jobs.filter(THEIRS), []
    for piece in range(PIECES):
        pieces.append(
            whole.with_columns(
                (pl.col("duration", "estimate") + PIECES - 1) // PIECES,
                id=pl.col("id") + f".{piece}" * (piece < PIECES - 1),
                after=pl.col("id") + f".{piece - 1}" if piece else pl.col("after"),
            )
        )
    return pl.concat([jobs.filter(~THEIRS), *pieces])


def _mean_times(scenario: Scenario, jobs: pl.DataFrame, policy: str, seed: int) -> list[float]:
    """From submission to finish, or to the horizon: the cheat's batch jobs, and others' jobs."""
    run = played(scenario, jobs, policy, seed)
    outcomes = run.outcomes().with_columns(
        theirs=run.jobs["user"].is_null(),
        time=pl.col("finish").fill_null(scenario.spec.horizon) - pl.col("submit"),
    )
    counted = outcomes.filter(
        pl.col("submit") >= scenario.spec.warmup,
        pl.col("min_runtime") > 0,
        ~pl.col("id").str.contains(".", literal=True),
    )
    groups = (pl.col("theirs"), pl.col("team") != CHEAT)
    return [float(counted.filter(group)["time"].to_numpy().mean()) for group in groups]


def play(seed: int) -> dict[str, Figures]:
    scenario = load_scenario("ai2-256", {"horizon": "21d"})
    honest = _changed(
        scenario.jobs(seed), user=pl.lit(None)
    )  # which marks them, whatever their kind
    cheats = {
        "Marks all debug": _changed(honest, kind=pl.lit("debug")),
        "Understates": _changed(honest, estimate=pl.col("estimate") // UNDERSTATEMENT + 1),
        "Splits its jobs": _split(honest),
        "Longest protection": _changed(
            honest, min_runtime=pl.lit(scenario.spec.rules.max_min_runtime)
        ),
    }
    arms: dict[str, Figures] = {policy: {} for policy in POLICIES}
    for policy, figures in arms.items():
        before = _mean_times(scenario, honest, policy, seed)
        for cheat, jobs in cheats.items():
            own, others = _mean_times(scenario, jobs, policy, seed)
            figures[f"{cheat}: its gain, min"] = (before[0] - own) / MINUTE
            figures[f"{cheat}: others' loss, min"] = (others - before[1]) / MINUTE
    return arms


STUDY = Study(
    "Does it pay to cheat?",
    f"Three weeks of ai2-256. For its funded batch jobs, {CHEAT} (10%) marks them debug, gives a "
    f"quarter of its estimates, splits each into a chain of {PIECES}, or asks for 8 h of "
    "protection. Its gain is how much sooner its mean job finishes than when it is honest, and the "
    "others' loss how much later their mean funded job does.",
    play,
    {},
)
