"""`compare`'s result as the tables that the terminal and the page show."""

from collections.abc import Mapping

from gpuyard.eval.results import Judgement
from gpuyard.reports import results, verdict, wording
from gpuyard.reports.tables import ReportTable
from gpuyard.reports.wording import count, shown
from gpuyard.what_if import phrases
from gpuyard.what_if.results import Comparison, Side

RESUMING = {
    "as given": "As the scenario has it",
    "all": "If all jobs can resume",
    "half": "If half of the jobs can resume",
    "none": "If no job can resume",
}


def sides(result: Comparison) -> list[str]:
    return [
        f"{name}: {side.policy} on {side.scenario}"
        + f" with {', '.join(side.changes)}" * bool(side.changes)
        for name, side in (("A", result.a), ("B", result.b))
    ]


def played(result: Comparison) -> str:
    return verdict.mean_of(result.samples, result.sample_kind)


def subtitle(result: Comparison) -> str:
    return "; ".join([*sides(result), played(result)])


def measures(result: Comparison) -> ReportTable:
    a, b, rows, explanations = result.a.metrics, result.b.metrics, [], []
    for key, term in wording.terms_for(a, b, asked=result.measures).items():
        name, meaning = term.label, term.meaning
        if key == "worst_team":
            parts = [_owed_delivered(side) for side in (result.a, result.b)]
            lowest = (min(each.values(), default=None) for each in parts)
            rows.append([name, *map(results.worst_team, parts), _change(key, *lowest), ""])
            explanations.append(meaning)
            name = results.worst_of_each(result.samples, result.sample_kind) or ""
            meaning = results.ABOUT_WORST_OF_EACH
        if name:
            cells = (results.cell_of(key, side) for side in (a, b))
            rows.append([name, *cells, _change(key, a[key], b[key]), verdict.span(key, result)])
            explanations.append(meaning)
    headings = ["", "A", "B", "Change", "Its 95% interval"][: 4 + result.has_interval]
    rows = [row[: len(headings)] for row in rows]
    return ReportTable(
        "Measures", headings, rows, subtitle=subtitle(result), explanations=explanations
    )


def cost_parts(result: Comparison) -> ReportTable:
    rows = [[wording.PARTS[loss], shown("cost", part)] for loss, part in result.cost_parts.items()]
    note = "The cost is their mean. Small jobs have under 8 GPUs, and large ones count by the GPU."
    return ReportTable(
        "The losses", ["Loss", "B, where A = 1"], rows, note, subtitle=subtitle(result)
    )


def causes(result: Comparison) -> ReportTable | None:
    return results.causes_table({"A": result.a, "B": result.b}, subtitle(result))


def recorded(result: Comparison) -> ReportTable | None:
    return results.recorded_table(result.recorded, result.replayed, "; ".join(sides(result)))


def resuming(result: Comparison) -> ReportTable | None:
    cases = result.resuming
    if all((each.a, each.b) == (cases["all"].a, cases["all"].b) for each in cases.values()):
        return None
    named = {RESUMING[case]: each for case, each in cases.items()}
    note = "A job that cannot resume is lost when it is evicted, and is not submitted again."
    return _judged("If evicted jobs can resume, or cannot", note, named, result)


def guesses(result: Comparison) -> ReportTable | None:
    is_fixed = len({guess.b for guess in result.guesses}) == 1
    named = {g.a + f", B {g.b}" * (g.a != g.b and not is_fixed): g for g in result.guesses}
    note = "The log does not say which policy scheduled it. These fit it about equally well."
    return _judged("Under each guess at today's policy", note, named, result) if named else None


def money(result: Comparison) -> ReportTable | None:
    if not ((a := money_of(result.a)) and (b := money_of(result.b))):
        return None
    changes = {key: round(b[key] - a[key]) for key in a}
    rows = [[k, count(a[k]), count(b[k]), f"{x:+,}" if x else "0"] for k, x in changes.items()]
    note = f"{result.b.counted_in}-hours at their pool's price, over the measured time of a run."
    return ReportTable("Money", ["", "A", "B", "Change"], rows, note, subtitle=subtitle(result))


def money_of(side: Side) -> dict[str, float] | None:
    if (idle := side.metrics["idle_money"]) is None:
        return None
    occupied = sum(team["money"] or 0 for team in side.teams.values())
    return {
        f"All {side.counted_in} time": idle + occupied,
        "Idle": idle,
        "Occupied by the teams": occupied,
        "Of that, starting up or lost": side.metrics["lost_money"] or 0,
    }


def _judged(
    title: str, note: str, cases: Mapping[str, Judgement], result: Comparison
) -> ReportTable:
    rows = [
        [
            name,
            phrases.VERDICTS[each.verdict],
            count(sum(each.harm.values())),
            phrases.cost_cell(each),
            "; ".join(wording.term(key).label for key in each.failed_gates) or "none",
        ]
        for name, each in cases.items()
    ]
    headings = ["", "Verdict on B", "More jobs lost", "Cost, A = 1", "Gates failed"]
    marked = [at for at, each in enumerate(cases.values()) if each.harm]
    return ReportTable(title, headings, rows, note, (0, 1, 4), subtitle(result), marked)


def _owed_delivered(side: Side) -> dict[str, float]:
    parts = {name: team["owed_delivered"] for name, team in side.teams.items()}
    return {name: part for name, part in parts.items() if part is not None}


def _change(key: str, before: float | None, after: float | None) -> str:
    return "" if before is None or after is None else verdict.signed(key, after - before)
