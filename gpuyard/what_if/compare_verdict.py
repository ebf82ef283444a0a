"""`compare`'s verdict in words. Harm comes first, and a cost that it lowered is no gain."""

from collections.abc import Iterator

from gpuyard.reports import verdict, wording
from gpuyard.reports.verdict import Verdict
from gpuyard.reports.wording import count, plural
from gpuyard.what_if import phrases, teams
from gpuyard.what_if.compare_tables import Result, money_of


def verdict_on(result: Result) -> Verdict:
    a, b = result["a"], result["b"]
    warnings = result["warnings"] + verdict.unserved({"A": a["metrics"], "B": b["metrics"]})
    if "nothing_ran" in result["no_winner"] and result["verdict"] != "harms":
        headline = verdict.nothing_judged(a["metrics"], b["metrics"])
        return Verdict(headline, warnings=warnings)
    if result["verdict"] == "no_winner" and "idle" in result["no_winner"]:
        warnings.append(verdict.idle_warning(a["metrics"]))
    if a["per_seed"] == b["per_seed"] and not result["guesses"]:
        return Verdict("A and B give exactly the same results.", [], warnings)
    notes = list(filter(None, _notes(result)))
    return Verdict(_headline(result), list(_points(result)), warnings, notes)


def _headline(result: Result) -> str:
    if result["verdict"] == "harms":
        harm = phrases.harm(phrases.cases(result))
        return f"B does harm: compared with A, it {harm}. It is no improvement."
    if result["resuming_is_a_guess"] and (worst := result["resuming"]["none"])["harm"]:
        return (
            f"If evicted jobs cannot resume, B {phrases.harm([worst])}, and the log does not say "
            f"whether they can. If they resume as the scenario assumes, {_finding(result)}"
        )
    finding = _finding(result)
    return finding[0].upper() + finding[1:]


def _finding(result: Result) -> str:
    losses = phrases.losses(result, "A")
    if result["guesses"]:
        losses += f", over the {len(result['guesses'])} guesses at today's policy that fit the log"
    outcome = result["verdict"]
    if outcome == "depends" and not {guess["verdict"] for guess in result["guesses"]} - {"wins"}:
        outcome = "wins"  # it depends only on resuming, which the headline has said
    match outcome:
        case "wins":
            return f"B is better: it has {losses}, and passes every gate."
        case "loses":
            return f"B is worse: it has {losses}."
        case "ties":
            return f"B cannot be told from A: it has {losses}, which is within the noise."
        case "depends":
            return f"it depends on a guess: B has {losses}."
        case "fails_gates":
            return f"B fails a gate, so it is no improvement. It has {losses}."
    reason = "the cluster is nearly idle"
    if "few_samples" in result["no_winner"]:
        reason = verdict.too_few(result["samples"], result["sample_kind"])
    return f"no winner is named, since {reason}. B has {losses}."


def _points(result: Result) -> Iterator[str]:
    a, b = result["a"], result["b"]
    if result["verdict"] == "harms":
        yield "A job that is lost frees its GPUs and stops waiting, which flatters every figure."
    if not result["same_demand"]:
        yield _demand(result)
    if result["verdict"] != "wins" and any(c["failed_gates"] for c in phrases.cases(result)):
        yield phrases.gates(result, "B")
    yield teams.who_loses(teams.worst_hit_first(result))
    yield from verdict.trade_offs("B", a, b, phrases.not_counted(result))
    yield _money(result)


def _notes(result: Result) -> Iterator[str | None]:
    a, b = result["a"], result["b"]
    if result["verdict"] != "harms":
        yield phrases.noise(result)
    if result["guesses"]:
        best = result["guesses"][0]["a"]
        yield f"Figures that are no range are for the guess that fits best, {best}."
    if phrases.not_counted(result):
        yield phrases.IDLE_NOT_COUNTED
    if result["sample_kind"] == "log":
        yield phrases.ONE_LOG
    if "exact" in (a["estimates"], b["estimates"]):
        yield wording.EXACT


def _demand(result: Result) -> str:
    a, b = result["a"], result["b"]
    if a["load_scale"] != b["load_scale"]:
        scale = b["load_scale"] / a["load_scale"]
        return f"Demand differs: jobs arrive {scale:.3g} times as fast in B."
    ours, theirs = (sum(team["jobs"] or 0 for team in side["teams"].values()) for side in (a, b))
    return f"Demand differs: B has {plural(theirs, 'job')}, and A has {count(ours)}."


def _money(result: Result) -> str:
    a, b = (money_of(result[side]) for side in "ab")
    if a is None or b is None:
        pool = result["a" if a is None else "b"]["pools"][0]
        return f"For money, give a GPU-hour its price, as in `--set cluster.{pool}.price=2.50`."
    whole, idle, _, lost = (_goes(count(a[key]), count(b[key])) for key in a)
    return (
        f"In money, all GPU time {whole}. Of that, idle time {idle}, and time spent starting up or "
        f"lost {lost}."
    )


def _goes(before: str, after: str) -> str:
    return f"stays at {before}" if before == after else f"goes from {before} to {after}"
