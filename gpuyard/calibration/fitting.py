"""Search on a log's first part, keep what holds on the validation jobs, and judge it once."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl

from gpuyard.calibration import findings
from gpuyard.calibration.misfit import by_size, is_reproduced, misfit, summary
from gpuyard.calibration.parts import Cuts, compared
from gpuyard.calibration.replay import Guess, Replay
from gpuyard.calibration.result import Fitted, HeldOut, Part, PolicyGuess, Result, Step
from gpuyard.calibration.search import Search
from gpuyard.eval.simulation import versions
from gpuyard.eval.workers import Workers
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.capacity import CapacityPeriod

CLEARLY = 0.9  # a misfit is clearly lower than another if it is under this fraction of it


def fit(
    today: Scenario,
    jobs: pl.DataFrame,
    cuts: Cuts,
    workers: Workers,
    tell: Callable[[float, str], None],
) -> tuple[Result, tuple[CapacityPeriod, ...]]:
    """The result, and the cluster's size over the whole log."""

    def played(replay: Replay, guesses: Iterable[Guess]) -> dict[Guess, pl.DataFrame]:
        tasks = [(guess,) for guess in dict.fromkeys(guesses)]
        return {g: w for (g,), w in zip(tasks, workers.map(replay.waits, tasks), strict=True)}

    def search_before(time: int, done: float, share: float) -> Search:
        replay = Replay(today, until=time)
        return Search(replay, jobs, workers, lambda at, note: tell(done + share * at, note))

    search = search_before(cuts.validation, 0, 0.6)
    search.run()
    steps = {name: trial.guess for name, trial in search.steps.items()}

    validated = played(Replay(today, cuts.validation, cuts.held_out), steps.values())
    misfits = {name: misfit(validated[guess]) for name, guess in steps.items()}
    # Of the steps that none clearly beats here, no fit at all is preferred, and then the fullest.
    close = [name for name in steps if CLEARLY * misfits[name] <= min(misfits.values())]
    imported = next(iter(steps.values()))
    kept = close[0] if steps[close[0]] == imported else close[-1]
    guesses, checked = search.guesses(steps[kept]), validated[steps[kept]]
    best = search_before(cuts.held_out, 0.7, 0.2).refit(steps[kept])
    constant = replace(best, reading="constant")

    tell(0.9, "the held-out jobs")
    whole = Replay(today, cuts.held_out)
    tested = played(whole, [best, imported, constant])
    counted = guesses[0].waits.jobs + len(checked) + len(tested[best])
    held_out = HeldOut(
        **dict(summary(tested[best])),
        since=cuts.held_out,
        uncalibrated=summary(tested[imported]).simulated,
        simulated_at_constant_size=summary(tested[constant]).simulated,
        by_size={name: summary(part) for name, part in by_size(tested[best]).items()},
    )
    result = Result(
        versions=versions(),
        scenario=today.name,
        description=today.spec.description,
        counted_in=today.spec.counted_in,
        assumed=findings.still_assumed(today.spec.assumed, today.spec.policy, best.policy),
        trusted=is_reproduced(held_out),
        warning=findings.warning(held_out),
        unexplained=tuple(findings.unexplained(tested[best], whole.schedule, best.gpus)),
        fitted=Fitted(
            policy=best.policy,
            dispatch_delay=best.dispatch_delay,
            cluster_gpus=today.spec.gpus,
            usual_gpus=best.gpus,
            size_over_time="given" if today.spec.capacity else best.reading,
            limits=best.limits,
        ),
        kept=kept,
        first_part=guesses[0].waits,
        validation=Part(
            **dict(summary(checked)),
            since=cuts.validation,
            uncalibrated=summary(validated[imported]).simulated,
        ),
        held_out=held_out,
        guesses=tuple(
            PolicyGuess(policy=t.guess.policy, misfit=t.misfit, simulated=t.waits.simulated)
            for t in guesses
        ),
        steps=tuple(
            Step(step=n, misfit=t.misfit, validation_misfit=misfits[n], simulated=t.waits.simulated)
            for n, t in search.steps.items()
        ),
        rejected=len(compared(jobs)) - counted,
    )
    return result, whole.capacity(best)
