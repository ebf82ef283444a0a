"""`compare`'s result as the tables that the terminal and the page show."""

from typing import Any

from gpuyard.reports import results, verdict, wording
from gpuyard.reports.tables import Table
from gpuyard.reports.wording import count, shown
from gpuyard.what_if import phrases
from gpuyard.what_if.judgement import Judgement

Result = dict[str, Any]
RESUMING = {
    "as given": "As the scenario has it",
    "all": "If all jobs can resume",
    "half": "If half of the jobs can resume",
    "none": "If no job can resume",
}
JUDGED = ["Verdict on B", "More jobs lost", "Cost, A = 1", "Gates failed"]


def sides(result: Result) -> list[str]:
    def name(side: dict[str, Any]) -> str:
        changes = f" with {', '.join(side['changes'])}" if side["changes"] else ""
        return f"{side['policy']} on {side['scenario']}{changes}"

    return [f"{key.upper()}: {name(result[key])}" for key in "ab"]


def played(result: Result) -> str:
    return verdict.mean_of(result["samples"], result["sample_kind"])


def subtitle(result: Result) -> str:
    return "; ".join([*sides(result), played(result)])


def measures(result: Result) -> Table:
    a, b = (result[side]["metrics"] for side in "ab")
    rows, explanations = [], []
    for key, term in wording.terms_for(a, b).items():
        name, meaning = term.label, term.meaning
        if key == "worst_team":
            parts = [_owed_delivered(result[side]) for side in "ab"]
            lowest = (min(each.values(), default=None) for each in parts)
            rows.append([name, *map(results.worst_team, parts), _change(key, *lowest)])
            explanations.append(meaning)
            name, meaning = results.worst_of_each(result) or "", results.ABOUT_WORST_OF_EACH
        if name:
            cells = (results.cell_of(key, side) for side in (a, b))
            rows.append([name, *cells, _change(key, a[key], b[key])])
            explanations.append(meaning)
    headings = ["", "A", "B", "Change"]
    return Table("Measures", headings, rows, subtitle=subtitle(result), explanations=explanations)


def cost_parts(result: Result) -> Table:
    rows = [[label, shown("cost", result["cost_parts"][k])] for k, label in wording.PARTS.items()]
    return Table("The five losses", ["Loss", "B, where A = 1"], rows, subtitle=subtitle(result))


def recorded(result: Result) -> Table | None:
    if "recorded" not in result:
        return None
    simulated = {side.upper(): result[side]["metrics"] for side in "ab"}
    return results.recorded_table(result["recorded"], simulated, subtitle(result))


def resuming(result: Result) -> Table | None:
    cases = result["resuming"]
    if all(
        (each["a"], each["b"]) == (cases["all"]["a"], cases["all"]["b"]) for each in cases.values()
    ):
        return None
    named = {RESUMING[case]: each for case, each in cases.items()}
    return _judged("If evicted jobs can resume, or cannot", "", named, result)


def guesses(result: Result) -> Table | None:
    def name(guess: Judgement) -> str:
        return guess["a"] if guess["b"] in (guess["a"], fixed) else f"{guess['a']}, B {guess['b']}"

    if not result["guesses"]:
        return None
    policies = {guess["b"] for guess in result["guesses"]}
    fixed = policies.pop() if len(policies) == 1 else None
    named = {name(guess): guess for guess in result["guesses"]}
    return _judged("Under each guess at today's policy", "Guess", named, result)


def money(result: Result) -> Table | None:
    a, b = (money_of(result[side]) for side in "ab")
    if a is None or b is None:
        return None
    rows = [
        [label, count(a[label]), count(b[label]), phrases.signed(count(abs(change)), change)]
        for label, change in ((label, b[label] - a[label]) for label in a)
    ]
    return Table("Money", ["", "A", "B", "Change"], rows, subtitle=subtitle(result))


def money_of(side: dict[str, Any]) -> dict[str, float] | None:
    if (idle := side["metrics"]["idle_money"]) is None:
        return None
    occupied = sum(team["money"] for team in side["teams"].values())
    return {
        "All GPU time": idle + occupied,
        "Idle": idle,
        "Occupied by the teams": occupied,
        "Of that, starting up or lost": side["metrics"]["lost_money"],
    }


def _judged(title: str, corner: str, cases: dict[str, Judgement], result: Result) -> Table:
    rows = [
        [
            name,
            phrases.VERDICTS[each["verdict"]],
            count(sum(each["harm"].values())),
            phrases.cost_cell(each),
            "; ".join(wording.term(key).label for key in each["failed_gates"]) or "none",
        ]
        for name, each in cases.items()
    ]
    marked = [at for at, each in enumerate(cases.values()) if each["harm"]]
    more: Any = {"text_columns": (0, 1, 4), "subtitle": subtitle(result), "marked": marked}
    return Table(title, [corner, *JUDGED], rows, **more)


def _owed_delivered(side: dict[str, Any]) -> dict[str, float]:
    parts = {name: team["owed_delivered"] for name, team in side["teams"].items()}
    return {name: part for name, part in parts.items() if part is not None}


def _change(key: str, before: float | None, after: float | None) -> str:
    if before is None or after is None:
        return ""
    size = abs(change := after - before)
    if wording.is_fraction(key):
        return phrases.signed(f"{100 * size:.1f} points", change)
    is_plain = not before or after > 10 * before
    return phrases.signed(shown(key, size) if is_plain else f"{size / before:.0%}", change)
