"""One scenario's part of `results.json`, as the tables that the terminal and the page show."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuyard.eval.statistics import MIN_SAMPLES
from gpuyard.metrics import Measures
from gpuyard.reports import verdict, wording
from gpuyard.reports.tables import Table
from gpuyard.reports.wording import Entry, ratio, shown

ABOUT_WORST_OF_EACH = "The mean of each run's worst, which need not be one team. It has a gate."


@dataclass(frozen=True)
class ScenarioResults:
    """`others` are the entries beside fair share's, best first. `asked` counts the seeds given."""

    reference: Entry
    others: list[Entry]
    asked: int

    @property
    def entries(self) -> list[Entry]:
        return [self.reference, *self.others]

    @property
    def policies(self) -> list[str]:
        return [entry["policy"] for entry in self.entries]

    @property
    def best_first(self) -> list[str]:
        return [entry["policy"] for entry in sorted(self.entries, key=_standing)]

    @property
    def subtitle(self) -> str:
        played = verdict.mean_of(self.reference["samples"], self.reference["sample_kind"])
        return f"{self.reference['scenario']}, {played}"

    @property
    def worst_of_each(self) -> str | None:
        return worst_of_each(self.reference)

    @cached_property
    def delivered(self) -> dict[str, dict[str, float]]:
        """For each policy, the part of its owed time that each team got, over all seeds."""
        return {
            entry["policy"]: {
                name: team["settled"] / team["owed"]
                for name, team in entry["teams"].items()
                if team["owed"]
            }
            for entry in self.entries
        }

    def tables(self) -> list[Table]:
        made = [self.costs(), self.gates(), self.measures(), self.recorded(), self.windows()]
        return [table for table in made if table is not None]

    def costs(self) -> Table | None:
        if "nothing_ran" in self.reference["no_winner"]:
            return None
        entries = self.entries
        rows = [["Cost (lower is better)", *(ratio(entry["cost"]) for entry in entries)]]
        if self.reference["samples"] >= MIN_SAMPLES:
            rows.append(["95% interval", "-", *(_span(e["cost_interval"]) for e in self.others)])
        for key, label in (("shaken", "Arrivals shaken"), ("training_seeds", "Training seeds")):
            if any(entry[key] for entry in entries):
                spans = (_span(each[key]["costs"]) if each[key] else "-" for each in entries)
                rows.append([f"{label}, range", *spans])
        for key, label in wording.PARTS.items():
            rows.append([label, *(shown("cost", entry["cost_parts"][key]) for entry in entries)])
        rows.append(["Gates", *("passed" if e["passes_gates"] else "failed" for e in entries)])
        return self._table("Cost against fair share", self.policies, rows)

    def gates(self) -> Table | None:
        def cell(key: str, gate: Entry | None) -> str:
            if gate is None:
                return "-"
            miss = "" if gate["passed"] else f" (fails by {verdict.gap(key, gate['miss'])})"
            return verdict.amount(key, gate["value"]) + miss

        limits = {key: gate["limit"] for e in self.others for key, gate in e["gates"].items()}
        rows = [
            [
                self._label(key),
                f"at {'least' if key in verdict.HIGHER_IS_BETTER else 'most'} "
                + verdict.amount(key, limit),
                *(cell(key, entry["gates"].get(key)) for entry in self.others),
            ]
            for key, limit in limits.items()
        ]
        failed = [
            (row, column)
            for row, key in enumerate(limits)
            for column, entry in enumerate(self.others, 2)
            if key in entry["failed_gates"]
        ]
        headings = ["Limit", *self.policies[1:]]
        return self._table("Gates", headings, rows, marked_cells=failed) if rows else None

    def measures(self) -> Table:
        means = [entry["metrics"] for entry in self.entries]
        rows, explanations = [], []
        for key, term in wording.terms_for(*means).items():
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

    def recorded(self) -> Table | None:
        if "recorded" not in self.reference:
            return None
        simulated = {entry["policy"]: entry["metrics"] for entry in self.entries}
        return recorded_table(self.reference["recorded"], simulated, self.subtitle)

    def windows(self) -> Table | None:
        if not (dates := self.reference["window_dates"]):
            return None
        costs = [{run["seed"]: run["cost"] for run in entry["per_seed"]} for entry in self.others]
        rows = [
            [f"{each['start']} to {each['end']}", *(ratio(own[each["seed"]]) for own in costs)]
            for each in dates
        ]
        name = self.reference["scenario"]
        return Table("Cost in each window", ["Window", *self.policies[1:]], rows, subtitle=name)

    def _label(self, key: str) -> str:
        return (key == "worst_team" and self.worst_of_each) or wording.term(key).label

    def _table(self, title: str, headings: list[str], rows: list[list[str]], **more: Any) -> Table:
        return Table(title, ["", *headings], rows, subtitle=self.subtitle, **more)


def by_scenario(results: dict[str, Any]) -> list[ScenarioResults]:
    parts = []
    for reference in map(_upgraded, results["reference"]):
        others = [
            _upgraded(entry)
            for entry in results["results"]
            if entry["scenario"] == reference["scenario"] and entry["policy"] != reference["policy"]
        ]
        others.sort(key=_standing)
        parts.append(ScenarioResults(reference, others, len(results["seeds"])))
    return parts


def overview(parts: list[ScenarioResults]) -> Table:
    """Every policy's cost on every scenario."""

    def cell(entry: Entry) -> str:
        if "nothing_ran" in entry["no_winner"]:
            return "-"
        interval = f" ({_span(entry['cost_interval'])})" * (entry["samples"] >= MIN_SAMPLES)
        return ratio(entry["cost"]) + "*" * (not entry["passes_gates"]) + interval

    policies = parts[0].policies[1:]
    cells = [{entry["policy"]: cell(entry) for entry in part.others} for part in parts]
    rows = [
        [part.reference["scenario"], *(own[policy] for policy in policies)]
        for part, own in zip(parts, cells, strict=True)
    ]
    about = "fair share costs 1; 95% intervals in brackets; * fails a gate"
    note = f"Lower is better: {about}."
    return Table("Cost on each scenario", ["Scenario", *policies], rows, note, subtitle=about)


def recorded_table(recorded: Measures, simulated: dict[str, Measures], subtitle: str) -> Table:
    rows = [
        [label, *(shown(key, each[key]) for each in (recorded, *simulated.values()))]
        for key, label in wording.RECORDED.items()
    ]
    title, headings = "Recorded and simulated waits", ["", "recorded", *simulated]
    return Table(title, headings, rows, wording.ABOUT_RECORDED, subtitle=subtitle)


def worst_team(delivered: dict[str, float]) -> str:
    """The lowest of the teams' parts, with the name of its team unless all were served in full."""
    if not delivered:
        return "-"
    team = min(delivered, key=delivered.__getitem__)
    return wording.percent(delivered[team]) + f" ({team})" * (round(delivered[team], 3) < 1)


def worst_of_each(played: Entry) -> str | None:
    """The label of `worst_team` where it is a mean over samples, and so no one team's figure."""
    sample = played["sample_kind"].removesuffix("s")
    return f"Worst team of each {sample}" if played["samples"] > 1 else None


def is_cut_short(key: str, measures: Measures) -> bool:
    """Whether so many jobs gave up that this percentile of waits is the wait of one that did."""
    percent, kind = int(key[len("wait_p") :][:2]), key[len("wait_p90") :]
    return (measures.get(f"gave_up_share{kind}") or 0) >= (100 - percent) / 100


def cell_of(key: str, measures: Measures) -> str:
    at_least = key.startswith("wait_p") and is_cut_short(key, measures)
    return "over " * at_least + shown(key, measures.get(key))


def _standing(entry: Entry) -> tuple[bool, bool, float]:
    return entry["verdict"] != "wins", not entry["passes_gates"], entry["cost"]


def _span(values: list[float]) -> str:
    return f"{ratio(min(values))}-{ratio(max(values))}"


def _upgraded(entry: Entry) -> Entry:
    """With the keys that an entry of the first release lacks."""
    (low, high), kind = entry["cost_interval"], "seeds" if entry["generated"] else "log"
    played = len(entry["per_seed"]) if entry["generated"] else 1
    doubts = ["few_samples"] * (played < MIN_SAMPLES)
    outcome = "no_winner" if doubts else "wins" if high < 1 else "loses" if low > 1 else "ties"
    absent = ("window_dates", "shaken", "training_seeds", "calibration", "credit", "beats")
    return {
        **dict.fromkeys(absent),
        "verdict": outcome if entry["passes_gates"] else "fails_gates",
        "no_winner": doubts,
        "samples": played,
        "sample_kind": kind,
        "gates": {},
        "assumed": [],
        "preemption": None,
    } | entry
