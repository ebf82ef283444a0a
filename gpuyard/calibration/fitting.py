"""Search on a log's first part, keep what holds on the validation jobs, and judge it once."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl

from gpuyard.calibration import findings
from gpuyard.calibration.misfit import by_size, is_reproduced, misfit, summary
from gpuyard.calibration.parts import Cuts, compared
from gpuyard.calibration.replay import Guess, Replay
from gpuyard.calibration.result import Fitted, HeldOut, Part, PolicyGuess, Result, Step
from gpuyard.calibration.search import LEAST_GAIN, Search
from gpuyard.eval.simulation import versions
from gpuyard.eval.workers import Workers
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.capacity import CapacityPeriod

SEARCH_SHARE = 0.7  # of the progress bar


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

    first = Replay(today, until=cuts.validation)
    search = Search(first, jobs, workers, lambda done, note: tell(SEARCH_SHARE * done, note))
    search.run()
    steps = {name: trial.guess for name, trial in search.steps.items()}
    imported = next(iter(steps.values()))

    validated = played(Replay(today, cuts.validation, cuts.held_out), steps.values())
    misfits = {name: misfit(validated[guess]) for name, guess in steps.items()}
    # The last step fitted the first part best, so it stays unless it is clearly worse here.
    last, least = list(steps)[-1], min(reversed(steps), key=misfits.__getitem__)
    kept = least if misfits[least] < misfits[last] - LEAST_GAIN else last
    best, constant = steps[kept], replace(steps[kept], reading="constant")
    guesses = search.guesses(best)

    tell(0.9, "the held-out jobs")
    whole = Replay(today, cuts.held_out)
    tested = played(whole, [best, imported, constant])
    counted = search.trials[best].waits.jobs + len(validated[best]) + len(tested[best])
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
        first_part=search.trials[best].waits,
        validation=Part(
            **dict(summary(validated[best])),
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
