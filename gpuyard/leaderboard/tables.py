"""The leaderboard's tables and headline sentences, which the page and the Markdown share."""

import itertools
from collections.abc import Mapping, Sequence

from gpuyard.eval.methods import REFERENCE
from gpuyard.leaderboard.entries import Entry
from gpuyard.leaderboard.ranking import FAIR_SHARE, Standing, compared, ranks
from gpuyard.leaderboard.suite import Suite
from gpuyard.metrics import Gate
from gpuyard.reports import wording
from gpuyard.reports.tables import ReportTable
from gpuyard.reports.verdict import gap

VERBS = {"better": "beats", "worse": "loses to", "tie": "ties with"}
GATE_HEADINGS = ("Gates passed", "Worst miss")


def headline(methods: Sequence[Standing]) -> str:
    """How the first entry compares with fair share, the best tuned rival and the second."""
    ranked = [method for method in methods if method.is_verifiable]
    if not ranked:
        return "there is no entry that can be verified."
    first, rival = ranked[0], _best_rival(methods)
    text = f"{first.name} is first, with a score of {_number(first.score.value)}."
    if first.name != REFERENCE:
        text += f" It {VERBS[compared(first.score, FAIR_SHARE)]} fair share."
    if rival is not None and rival is not first:
        text += (
            f" It {VERBS[compared(first.score, rival.score)]} the best tuned rival, {rival.name}, "
            f"which scores {_number(rival.score.value)}."
        )
    for second in ranked[1:2]:
        if second is not rival and second.name != REFERENCE:
            text += f" It {VERBS[compared(first.score, second.score)]} the second, {second.name}."
    if recorded := first.recorded_score:
        text += (
            " That is on other arrangements of these logs' jobs, and not on next year's jobs. In "
            f"the recorded order it scores {_number(recorded.value)}, and "
            f"{VERBS[compared(recorded, FAIR_SHARE)]} fair share."
        )
    return text


def ranking(methods: Sequence[Standing]) -> ReportTable:
    def against(method: Standing, other: Standing | None) -> str:
        return "-" if other is None or other is method else compared(method.score, other.score)

    places, rival = ranks(methods), _best_rival(methods)
    ranked = [method for method in methods if method.name in places]
    rivals = [rival] if rival else []
    rows = [
        [
            method.name,
            str(places[method.name]),
            *_score_cells(method),
            "-" if method.name == REFERENCE else compared(method.score, FAIR_SHARE),
            *(against(method, other) for other in (*rivals, below)),
            *_gate_cells(method),
        ]
        for method, below in itertools.zip_longest(ranked, ranked[1:])
    ]
    others = ["fair share", *(each.name for each in rivals), "the next"]
    headings = [
        "Method",
        "Rank",
        *_score_headings(methods),
        *(f"Against {name}" for name in others),
    ]
    headings += GATE_HEADINGS
    note = (
        "On unseen is the score on the scenarios that no entry may train on. A tie means that the "
        "95% interval of the ratio of two scores includes 1. Gates passed counts the scenarios on "
        "which a method passed all of them."
    )
    return ReportTable("Ranking", headings, rows, note, (0, len(headings) - 1))


def unverified(methods: Sequence[Standing]) -> ReportTable:
    rows = [
        [method.name, *_score_cells(method), *_gate_cells(method)]
        for method in methods
        if not method.is_verifiable
    ]
    headings = ["Method", *_score_headings(methods), *GATE_HEADINGS]
    note = "These entries are code, which is never rerun. Their figures are their submitters' word."
    return ReportTable("Unverified, and not ranked", headings, rows, note, (0, len(headings) - 1))


def costs(methods: Sequence[Standing], suite: Suite, track: str) -> ReportTable:
    names = [name + " (unseen)" * suite.scenarios[name].unseen for name in suite.cases(track)]
    rows = [
        [method.name + " (unverified)" * (not method.is_verifiable)]
        + [
            _number(cost) + " (gate)" * (name in method.misses)
            for name, cost in method.costs.items()
        ]
        for method in methods
    ]
    note = "Where (gate) follows a cost, a gate failed, and the score counts at least 1 there."
    return ReportTable("Cost by scenario", ["Method", *names], rows, note)


def misses(methods: Sequence[Standing]) -> ReportTable:
    rows = [
        [method.name, scenario, ". ".join(_miss(*each) for each in gates.items())]
        for method in methods
        for scenario, gates in method.misses.items()
    ]
    headings = ["Method", "Scenario", "Its mean, and how far that is past the limit"]
    return ReportTable("Every failed gate", headings, rows, text_columns=(0, 1, 2))


def scenarios(suite: Suite, track: str) -> ReportTable:
    rows = []
    for name in suite.tracks[track]:
        case = suite.scenarios[name]
        samples = f"{len(case.seeds)} {'windows' if case.windows[1:] else 'seeds'}"
        notes = [
            f"Its jobs are from {case.windows[0][0]} to {case.windows[-1][1]}."
            if case.windows
            else "",
            "No entry may train on it." if case.unseen else "",
            f"Under fair share, {case.gave_up_share:.1%} of waits are cut short by giving up."
            if case.gave_up_share
            else "",
            case.credit,
        ]
        rows.append([name, samples, " ".join(filter(None, notes))])
    return ReportTable("Scenarios", ["Scenario", "Samples", "Notes"], rows, text_columns=(0, 2))


def provenance(methods: Mapping[str, list[Entry]]) -> ReportTable:
    def row(name: str, entry: Entry) -> list[str]:
        training = entry.training
        return [
            name,
            training.method,
            "-" if training.seed is None else str(training.seed),
            "-" if training.steps is None else f"{training.steps:,}",
            "-" if training.cpu_hours is None else f"{training.cpu_hours:.2f}",
            (entry.policy.sha256 or "-")[:12],
            entry.versions.get("gpuyard", "-"),
        ]

    note = "As each policy file or its submitter states it, up to the checkpoint that was kept."
    headings = ["Method", "Trained by", "Training seed", "Steps", "CPU-hours", "SHA-256", "gpuyard"]
    rows = [row(name, entry) for name, entries in methods.items() for entry in entries]
    return ReportTable("Entries", headings, rows, note, (0, 1))


def _best_rival(methods: Sequence[Standing]) -> Standing | None:
    return next((method for method in methods if method.is_tuned_rival), None)


def _score_cells(method: Standing) -> list[str]:
    unseen = "-" if method.unseen_score is None else _number(method.unseen_score)
    recorded = [_number(method.recorded_score.value)] if method.recorded_score else []
    return [_number(method.score.value), _span(method.score.interval), unseen, *recorded]


def _score_headings(methods: Sequence[Standing]) -> list[str]:
    is_resampled = any(method.recorded_score for method in methods)
    return ["Score", "95% interval", "On unseen", *["In the recorded order"] * is_resampled]


def _gate_cells(method: Standing) -> list[str]:
    passed = f"{len(method.costs) - len(method.misses)} of {len(method.costs)}"
    missed = [(name, *each) for name, gates in method.misses.items() for each in gates.items()]
    if not missed:
        return [passed, "-"]
    scenario, key, gate = max(missed, key=lambda miss: miss[2].excess)
    return [passed, f"On {scenario}. {_miss(key, gate)}"]


def _miss(key: str, gate: Gate) -> str:
    label, value = wording.term(key).label, wording.shown(key, gate.value)
    return f"{label}: {value}, which misses by {gap(key, gate.miss)}"


def _number(value: float) -> str:
    return f"{value:,.2f}"


def _span(interval: Sequence[float]) -> str:
    return " to ".join(map(_number, interval))
