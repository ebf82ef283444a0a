"""`eval`'s verdict on one scenario: the best policy, what it gains and gives up, then the rest."""

from collections.abc import Iterator

from gpuyard.eval.results import Entry
from gpuyard.eval.teams import worst_hit_first
from gpuyard.reports import teams, verdict
from gpuyard.reports.results import ScenarioResults
from gpuyard.reports.verdict import Verdict
from gpuyard.reports.wording import listed, plural, ratio


def verdict_on(part: ScenarioResults) -> Verdict:
    reference, sides = part.reference, {entry.policy: entry.metrics for entry in part.entries}
    caveat = reference.calibration.caveat if reference.calibration else None
    warnings = [*filter(None, [caveat]), *verdict.warnings(part.entries, sides)]
    if "nothing_ran" in reference.no_winner:
        return Verdict(verdict.nothing_judged(reference.metrics), [], warnings)
    if not part.others:
        return Verdict("Only fair share ran. It costs 1.", [], warnings, [*_notes(part)])
    best, *rest = part.others
    points = [_sentence(best)]
    if "idle" in best.no_winner:
        points.insert(0, "No winner is named on so idle a cluster.")
    elif best.verdict in ("harms", "fails_gates") or best.cost >= 1:
        points.insert(0, "No policy beats fair share.")
    points += verdict.changes(best, reference.metrics, best.metrics, part.question.measures)
    points += teams.sentences(worst_hit_first(reference.team_metrics, best.team_metrics))
    winners = [entry.policy for entry in rest if entry.verdict == "wins"]
    if close := [policy for policy in winners if best.beats and policy not in best.beats]:
        points.append(f"Its lead over {listed(close)} is within the noise.")
    return Verdict(points[0], [*points[1:], *map(_sentence, rest)], warnings, [*_notes(part)])


def _sentence(entry: Entry) -> str:
    name, costs = entry.policy, verdict.relative(entry.cost)
    if "nothing_ran" in entry.no_winner:
        return f"{name} is not judged: no job asked for GPUs under it."
    it_costs = f"it costs {costs}{verdict.interval(entry)}"
    against = f"{name} costs {verdict.than(costs, 'fair share')}"
    gates = ", and passes every gate" * entry.passes_gates
    return {
        "wins": f"{name} beats fair share: {it_costs}{gates}.",
        "loses": f"{name} loses to fair share: {it_costs}.",
        "ties": f"{name} cannot be told from fair share: {it_costs}{gates}.",
        "fails_gates": f"{against}, and gets no credit, since it {verdict.missed_gates(entry)}.",
        "harms": f"{against}, and gets no credit, since it {verdict.harm(entry)}.",
        "no_winner": f"{against}, but that is not called a {'win' if entry.cost < 1 else 'loss'}: "
        f"{verdict.doubts(entry, entry.sample_kind)}.",
    }[entry.verdict]


def _notes(part: ScenarioResults) -> Iterator[str]:
    reference, best, asked = part.reference, next(iter(part.others), None), len(part.question.seeds)
    if part.question.objective != "cost":
        yield f"A cost here counts {listed([label.lower() for label in part.parts.values()])}."
    for entry in part.others:
        if seeds := entry.training_seeds:
            yield (
                f"{entry.policy} is the mean of {plural(len(seeds.costs), 'training seed')}, which "
                f"cost {ratio(min(seeds.costs))} to {ratio(max(seeds.costs))}. Of those, "
                f"{sum(seeds.passes_gates)} pass every gate."
            )
    if reference.sample_kind == "windows" and reference.samples < asked:
        yield (
            f"{asked} seeds were asked for, but this part of the log has only "
            f"{plural(reference.samples, 'window')}, and each was played once."
        )
    if reference.recorded and reference.preemption:
        yield "Every policy here may evict jobs. `gpuyard compare` sets one beside today's cluster."
    yield from verdict.notes(reference, reference, best, best.policy if best else "")
