"""`eval`'s verdict on one scenario: the best policy, what it gains and gives up, then the rest."""

from gpuyard.eval.statistics import MIN_SAMPLES
from gpuyard.reports import verdict, wording
from gpuyard.reports.results import ScenarioResults
from gpuyard.reports.verdict import Verdict
from gpuyard.reports.wording import Entry, listed, plural, ratio
from gpuyard.scenarios.calibration import Calibration

NOT_TODAY = (
    "Every policy here may evict jobs. If the log's cluster does not, none of these runs is what "
    "it does today: `gpuyard compare` plays that."
)


def verdict_on(part: ScenarioResults) -> Verdict:
    reference, warnings = part.reference, _warnings(part)
    if "nothing_ran" in reference["no_winner"]:
        return Verdict(verdict.nothing_judged(reference["metrics"]), [], warnings)
    if not part.others:
        return Verdict("Only fair share ran. It costs 1 by definition.", [], warnings, _notes(part))
    best, *rest = part.others
    points = verdict.trade_offs(best["policy"], reference, best)
    if "idle" in best["no_winner"]:
        headline, points = "No winner is named on so idle a cluster.", [_sentence(best), *points]
    elif best["passes_gates"] and best["cost"] < 1:
        headline = _sentence(best)
    else:
        headline, points = "No policy beats fair share.", [_sentence(best), *points]
    if best["verdict"] == "wins" and best["beats"] is not None:
        close = [e["policy"] for e in rest if e["verdict"] == "wins"]
        if close := [policy for policy in close if policy not in best["beats"]]:
            points.append(f"Its lead over {listed(close)} is within the noise.")
    return Verdict(headline, [*points, *map(_sentence, rest)], warnings, _notes(part))


def _sentence(entry: Entry) -> str:
    name, cost, doubts = entry["policy"], entry["cost"], entry["no_winner"]
    if "nothing_ran" in doubts:
        return f"{name} is not judged: no job asked for GPUs under it."
    costs = f"costs {verdict.relative(cost)}"
    if entry["samples"] >= MIN_SAMPLES:
        costs += f" (95% interval: {verdict.between(*entry['cost_interval'])})"
    against = f"{name} costs {verdict.relative_to(cost, 'fair share')}"
    match entry["verdict"]:
        case "wins":
            return f"{name} beats fair share: it {costs}, and passes every gate."
        case "loses":
            return f"{name} loses to fair share: it {costs}."
        case "ties":
            return f"{name} cannot be told from fair share: it {costs}, and passes every gate."
        case "fails_gates":
            return f"{against}, and gets no credit, since it {verdict.missed_gates(entry)}."
    outcome = "win" if cost < 1 else "loss"
    return f"{against} and passes every gate, but that is not called a {outcome}: {_doubt(entry)}."


def _doubt(entry: Entry) -> str:
    reasons = []
    for doubt in entry["no_winner"]:
        if doubt == "few_samples":
            reasons.append(verdict.too_few(entry["samples"], entry["sample_kind"]))
        elif doubt == "within_shaken_spread":
            spread = f"{100 * entry['shaken']['spread']:.0f} points"
            reasons.append(f"moving the arrivals by seconds alone changes its cost by {spread}")
        else:
            reasons.append(
                "the cluster is nearly idle" if doubt == "idle" else "it rejects more jobs"
            )
    return listed(reasons)


def _warnings(part: ScenarioResults) -> list[str]:
    reference, warnings = part.reference, []
    if reference["calibration"] and (caveat := Calibration(**reference["calibration"]).caveat):
        warnings.append(caveat)
    if "idle" in reference["no_winner"]:
        warnings.append(verdict.idle_warning(reference["metrics"]))
    return warnings + verdict.unserved({e["policy"]: e["metrics"] for e in part.entries})


def _notes(part: ScenarioResults) -> list[str]:
    reference, notes = part.reference, []
    for entry in (entry for entry in part.others if entry["training_seeds"]):
        costs, passed = (entry["training_seeds"][key] for key in ("costs", "passes_gates"))
        notes.append(
            f"{entry['policy']} is the mean of {plural(len(costs), 'training seed')}, which cost "
            f"{ratio(min(costs))} to {ratio(max(costs))}. Of those, {sum(passed)} pass every gate."
        )
    if reference["sample_kind"] == "windows" and reference["samples"] < part.asked:
        notes.append(
            f"{part.asked} seeds were asked for, but this part of the log has only "
            f"{plural(reference['samples'], 'window')}, and each was played once."
        )
    if guesses := (reference["calibration"] or {}).get("guesses"):
        notes.append(
            f"The log fits {listed(guesses, 'or')} as today's policy. These costs are against "
            "fair share; `gpuyard compare` gives the range against those guesses."
        )
    if "recorded" in reference and reference["preemption"]:
        notes.append(NOT_TODAY)
    return notes + [wording.EXACT] * (reference["estimates"] == "exact")
