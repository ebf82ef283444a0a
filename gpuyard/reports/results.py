"""One scenario's part of `results.json`, as the tables that the terminal and the page show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuyard.eval.results import Entry, Figures, GateResult, Means, Question, Results
from gpuyard.metrics.measures import HIGHER_IS_BETTER
from gpuyard.reports import verdict, wording
from gpuyard.reports.tables import ReportTable
from gpuyard.reports.wording import ratio, shown

ABOUT_WORST_OF_EACH = "The mean of each run's worst, which need not be one team. It has a gate."


@dataclass(frozen=True)
class ScenarioResults:
    """`others` are the entries beside fair share's, best first."""

    reference: Entry
    others: list[Entry]
    question: Question

    @property
    def entries(self) -> list[Entry]:
        return [self.reference, *self.others]

    @property
    def policies(self) -> list[str]:
        return [entry.policy for entry in self.entries]

    @property
    def best_first(self) -> list[str]:
        return [entry.policy for entry in sorted(self.entries, key=_standing)]

    @property
    def subtitle(self) -> str:
        played = verdict.mean_of(self.reference.samples, self.reference.sample_kind)
        return f"{self.reference.scenario}, {played}"

    @property
    def worst_of_each(self) -> str | None:
        return worst_of_each(self.reference.samples, self.reference.sample_kind)

    @property
    def parts(self) -> dict[str, str]:
        """The labels of the losses that the cost counts."""
        return {loss: wording.PARTS[loss] for loss in self.reference.cost_parts}

    @cached_property
    def delivered(self) -> dict[str, dict[str, float]]:
        """For each policy, the part of its owed time that each team got, over all seeds."""
        return {
            entry.policy: {
                name: team["settled"] / team["owed"]
                for name, team in entry.teams.items()
                if team["owed"]
            }
            for entry in self.entries
        }

    def tables(self) -> list[ReportTable]:
        made = [self.costs(), self.gates(), self.measures(), self.changes(), self.causes()]
        made += [self.recorded(), self.windows()]
        return [table for table in made if table is not None]

    def costs(self) -> ReportTable | None:
        if "nothing_ran" in self.reference.no_winner:
            return None
        entries = self.entries
        rows = [["Cost (lower is better)", *(ratio(entry.cost) for entry in entries)]]
        if self.reference.has_interval:
            rows.append(["95% interval", "-", *(_span(e.cost_interval) for e in self.others)])
        spans: dict[str, list[Any]] = {
            "In the recorded order": [
                e.recorded_order and ratio(e.recorded_order.cost) for e in entries
            ],
            "Arrivals shaken, range": [e.shaken and _span(e.shaken.costs) for e in entries],
            "Training seeds, range": [
                e.training_seeds and _span(e.training_seeds.costs) for e in entries
            ],
        }
        rows += [
            [label, *(cell or "-" for cell in own)] for label, own in spans.items() if any(own)
        ]
        for key, label in self.parts.items():
            rows.append([label, *(shown("cost", entry.cost_parts[key]) for entry in entries)])
        rows.append(["Gates", *("passed" if e.passes_gates else "failed" for e in entries)])
        return self._table("Cost against fair share", self.policies, rows)

    def gates(self) -> ReportTable | None:
        def cell(key: str, gate: GateResult | None) -> str:
            if gate is None:
                return "-"
            miss = "" if gate.passed else f" (fails by {verdict.gap(key, gate.miss)})"
            return verdict.amount(key, gate.value) + miss

        limits = {key: gate.limit for e in self.others for key, gate in e.gates.items()}
        rows = [
            [
                self._label(key),
                f"at {'least' if key in HIGHER_IS_BETTER else 'most'} "
                + verdict.amount(key, limit),
                *(cell(key, entry.gates.get(key)) for entry in self.others),
            ]
            for key, limit in limits.items()
        ]
        failed = [
            (row, column)
            for row, key in enumerate(limits)
            for column, entry in enumerate(self.others, 2)
            if key in entry.failed_gates
        ]
        headings = ["Limit", *self.policies[1:]]
        return self._table("Gates", headings, rows, marked_cells=failed) if rows else None

    def measures(self) -> ReportTable:
        means = [entry.metrics for entry in self.entries]
        rows, explanations = [], []
        for key, term in wording.terms_for(*means, asked=self.question.measures).items():
            meaning = term.meaning
            if key == "worst_team":
                rows.append([term.label, *map(worst_team, self.delivered.values()), term.ai2])
                explanations.append(meaning)
                if not self.worst_of_each:
                    continue
                meaning, term = ABOUT_WORST_OF_EACH, term._replace(ai2="")
            rows.append([self._label(key), *(cell_of(key, each) for each in means), term.ai2])
            explanations.append(meaning)
        headings = [*self.policies, "Ai2 reports"]
        return self._table("Measures", headings, rows, explanations=explanations)

    def changes(self) -> ReportTable | None:
        rows = [
            [wording.term(key).label, *(verdict.span(key, entry) or "-" for entry in self.others)]
            for key in self.question.measures
            if key != "cost" and self.reference.has_interval
        ]
        title = "Change from fair share, paired 95% interval"
        return self._table(title, self.policies[1:], rows) if rows else None

    def causes(self) -> ReportTable | None:
        return causes_table({entry.policy: entry for entry in self.entries}, self.subtitle)

    def recorded(self) -> ReportTable | None:
        simulated = {e.policy: (e.recorded_order or e).metrics for e in self.entries}
        return recorded_table(self.reference.recorded, simulated, self.reference.scenario)

    def windows(self) -> ReportTable | None:
        if self.reference.sample_kind != "windows":
            return None
        costs = [{run.seed: run.cost for run in entry.per_seed} for entry in self.others]
        rows = [
            [f"{each.start} to {each.end}", *(ratio(own[each.seed]) for own in costs)]
            for each in self.reference.window_dates or ()
        ]
        name = self.reference.scenario
        return ReportTable(
            "Cost in each window", ["Window", *self.policies[1:]], rows, subtitle=name
        )

    def _label(self, key: str) -> str:
        return (key == "worst_team" and self.worst_of_each) or wording.term(key).label

    def _table(
        self, title: str, headings: list[str], rows: list[list[str]], **more: Any
    ) -> ReportTable:
        return ReportTable(title, ["", *headings], rows, subtitle=self.subtitle, **more)


def by_scenario(results: Results) -> list[ScenarioResults]:
    parts = []
    for reference in results.reference:
        own = [entry for entry in results.results if entry.scenario == reference.scenario]
        others = [entry for entry in own if entry.policy != reference.policy]
        parts.append(ScenarioResults(reference, sorted(others, key=_standing), results))
    return parts


def overview(parts: list[ScenarioResults]) -> ReportTable:
    """Every policy's cost on every scenario."""

    def cell(entry: Entry) -> str:
        if "nothing_ran" in entry.no_winner:
            return "-"
        interval = f" ({_span(entry.cost_interval)})" * entry.has_interval
        return ratio(entry.cost) + "*" * (not entry.passes_gates) + interval

    policies = parts[0].policies[1:]
    cells = [{entry.policy: cell(entry) for entry in part.others} for part in parts]
    rows = [
        [part.reference.scenario, *(own[policy] for policy in policies)]
        for part, own in zip(parts, cells, strict=True)
    ]
    about = "fair share costs 1; 95% intervals in brackets; * fails a gate"
    note = f"Lower is better: {about}."
    return ReportTable("Cost on each scenario", ["Scenario", *policies], rows, note, subtitle=about)


def causes_table(sides: Mapping[str, Means], subtitle: str) -> ReportTable | None:
    found = {name: side.wait_by_cause for name, side in sides.items() if side.wait_by_cause}
    rows = [
        [f"{jobs}, {name}", wording.count(total), *(f"{x / total:.0%}" for x in hours.values())]
        for kind, jobs in wording.KINDS.items()
        for name, by_size in found.items()
        if (total := sum((hours := by_size.get(kind.removeprefix("_gpus_"), {})).values()))
    ]
    headings = ["Funded jobs of", "Hours queued", *wording.CAUSES.values()]
    note = "A job is behind protected jobs whenever it would fit, were their protection over."
    return ReportTable("Why jobs waited", headings, rows, note, subtitle=subtitle) if rows else None


def recorded_table(
    recorded: Mapping[str, float] | None, simulated: Mapping[str, Figures], subtitle: str
) -> ReportTable | None:
    if recorded is None:
        return None
    rows = [
        [label, *(shown(key, each[key]) for each in (recorded, *simulated.values()))]
        for key, label in wording.RECORDED.items()
    ]
    title, headings = "Recorded and simulated waits", ["", "recorded", *simulated]
    return ReportTable(title, headings, rows, wording.ABOUT_RECORDED, subtitle=subtitle)


def worst_team(delivered: dict[str, float]) -> str:
    """The lowest of the teams' parts, with the name of its team unless all were served in full."""
    if not delivered:
        return "-"
    team = min(delivered, key=delivered.__getitem__)
    return wording.percent(delivered[team]) + f" ({team})" * (round(delivered[team], 3) < 1)


def worst_of_each(samples: int, kind: str) -> str | None:
    """The label of `worst_team` where it is a mean over samples, and so no one team's figure."""
    return f"Worst team of each {kind.removesuffix('s')}" if samples > 1 else None


def is_cut_short(key: str, measures: Figures) -> bool:
    """Whether so many jobs gave up that this percentile of waits is the wait of one that did."""
    percent, kind = int(key[len("wait_p") :][:2]), key[len("wait_p90") :]
    return (measures.get(f"gave_up_share{kind}") or 0) >= (100 - percent) / 100


def cell_of(key: str, measures: Figures) -> str:
    at_least = key.startswith("wait_p") and is_cut_short(key, measures)
    return "over " * at_least + shown(key, measures.get(key))


def _standing(entry: Entry) -> tuple[bool, bool, float]:
    return entry.verdict != "wins", entry.verdict in ("harms", "fails_gates"), entry.cost


def _span(values: Sequence[float]) -> str:
    return f"{ratio(min(values))}-{ratio(max(values))}"
