"""`compare`'s verdict in words. Harm comes first, and a cost that it lowered is no gain."""

from collections.abc import Iterator

from gpuyard.reports import verdict
from gpuyard.reports.verdict import Verdict
from gpuyard.reports.wording import count, plural
from gpuyard.what_if import phrases
from gpuyard.what_if.compare_tables import money_of
from gpuyard.what_if.results import Comparison


def verdict_on(result: Comparison) -> Verdict:
    a, b, harms = result.a, result.b, result.verdict == "harms"
    warnings = [*result.warnings, *verdict.warnings([result], {"A": a.metrics, "B": b.metrics})]
    if "nothing_ran" in result.no_winner and not harms:
        return Verdict(verdict.nothing_judged(a.metrics, b.metrics), warnings=warnings)
    if a.per_seed == b.per_seed and not result.guesses:
        return Verdict("A and B give exactly the same results.", [], warnings)
    inputs = b.model_copy(update={"estimates": min(a.estimates, b.estimates)})  # exact, if either
    notes = [*phrases.notes(result), *verdict.notes(result, inputs, None if harms else result, "B")]
    return Verdict(_headline(result), [*_points(result)], warnings, notes)


def _headline(result: Comparison) -> str:
    if result.verdict == "harms":
        harm = verdict.harm(*result.cases)
        return f"B does harm: compared with A, it {harm}. It is no improvement."
    losses, verdicts = phrases.losses(result, result, "A"), {each.verdict for each in result.cases}
    outcome = result.verdict
    if outcome == "depends" and verdicts <= {"wins", "depends"}:  # on resuming alone
        outcome = "wins"
    finding = {
        "wins": f"B is better: it has {losses}{', and passes every gate' * result.passes_gates}.",
        "loses": f"B is worse: it has {losses}.",
        "ties": f"B cannot be told from A: it has {losses}.",
        "depends": f"B's merit depends on a guess: it has {losses}.",
        "fails_gates": f"B fails a gate, so it is no improvement. It has {losses}.",
        "no_winner": f"B has {losses}, but {verdict.doubts(result, result.sample_kind)}.",
    }[outcome]
    if result.resuming_is_a_guess and (worst := result.resuming["none"]).harm:
        return (
            f"If evicted jobs cannot resume, B {verdict.harm(worst)}, and the log does not say "
            f"whether they can. If they can, {finding}"
        )
    return finding


def _points(result: Comparison) -> Iterator[str]:
    a, b = result.a, result.b
    if result.verdict == "harms":
        yield "A job that is lost frees its GPUs and stops waiting, which flatters every figure."
    elif result.is_faulty:
        yield f"B {phrases.fault(result)}."
    if a.load_scale != b.load_scale:
        yield f"Demand differs: jobs arrive {b.load_scale / a.load_scale:.3g} times as fast in B."
    elif not result.same_demand:
        ours, theirs = (sum(team["jobs"] or 0 for team in side.teams.values()) for side in (a, b))
        yield f"Demand differs: B has {plural(theirs, 'job')}, and A has {count(ours)}."
    yield from phrases.effects(result, a, b, result.measures)
    if (before := money_of(a)) and (after := money_of(b)):
        whole, idle, *_ = (f"from {count(before[key])} to {count(after[key])}" for key in before)
        yield f"In money, all {b.counted_in} time goes {whole}, and idle time {idle}."
