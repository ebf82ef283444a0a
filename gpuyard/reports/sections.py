"""One scenario's part of the report: its tables, figures and timelines."""

from dataclasses import dataclass
from typing import Any

from gpuyard.eval.details import Detail
from gpuyard.reports import figures, wording
from gpuyard.reports.figures import Figure, csv_uri
from gpuyard.reports.wording import Entry
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY

MOST_TEAMS, MOST_PANELS = 20, 8
SIZES = {
    "_gpus_1": "1 GPU",
    "_gpus_2_7": "2 to 7 GPUs",
    "_gpus_8": "8 GPUs",
    "_gpus_9_up": "9 or more",
    "_unallocated": "unallocated",
}


@dataclass(frozen=True)
class Section:
    """`entries` has fair share's first. `details` are of one seed, by policy."""

    scenario: Scenario
    entries: list[Entry]
    details: dict[str, Detail]

    @property
    def shares(self) -> dict[str, float]:
        """The teams, largest first."""
        teams = [(branch.name, branch.share) for branch in self.scenario.branches if branch.is_team]
        return dict(sorted(teams, key=lambda team: -team[1]))

    @property
    def terms(self) -> dict[str, wording.Term]:
        return wording.terms_for(*(entry["metrics"] for entry in self.entries))

    def measures(self) -> Figure:
        rows = [
            [term.label, *(wording.shown(key, e["metrics"][key]) for e in self.entries), term.ai2]
            for key, term in self.terms.items()
        ]
        picture = figures.table(["", *self._each(lambda entry: None), "Ai2 reports"], rows)
        values = [(e["policy"], *item) for e in self.entries for item in e["metrics"].items()]
        return Figure(picture, csv_uri(("policy", "measure", "mean"), values))

    def cost(self) -> Figure:
        rows = ["Cost", *wording.PARTS.values()]
        series = self._each(lambda entry: [entry["cost"], *entry["cost_parts"].values()])
        picture = figures.dots(rows, series, "ratio", "against fair share; left is better")
        return Figure(picture, _long("part", rows, series, "against_fair_share"))

    def cost_table(self) -> Figure:
        rows = wording.cost_rows(self.entries)
        values = [
            (
                e["policy"],
                e["cost"],
                *e["cost_interval"],
                *e["cost_parts"].values(),
                e["passes_gates"],
            )
            for e in self.entries
        ]
        headings = ("policy", "cost", "low", "high", *wording.PARTS, "passes_gates")
        picture = figures.table(["", *self._each(lambda entry: None)], rows)
        return Figure(picture, csv_uri(headings, values))

    def owed(self) -> Figure:
        def ratio(team: dict[str, float]) -> float | None:
            return team["settled"] / team["owed"] if team["owed"] else None

        teams, hours = list(self.shares)[:MOST_TEAMS], self.entries[0]["teams"]
        series = self._each(lambda entry: [ratio(entry["teams"][team]) for team in teams])
        rows = [f"{team} ({_compact(hours[team]['owed'])})" for team in teams]
        values = [
            (entry["policy"], name, *team.values())
            for entry in self.entries
            for name, team in entry["teams"].items()
        ]
        headings = ("policy", "team", "owed_gpu_hours", "of_those_delivered", "delivered_in_all")
        return Figure(
            figures.dots(rows, series, "percent", "delivered / owed"), csv_uri(headings, values)
        )

    def usage(self) -> Figure:
        levels = dict(list(self.shares.items())[:MOST_PANELS])
        series = {name: (each.times / DAY, each.usage) for name, each in self.details.items()}
        values = [
            (policy, team, share, round(day, 3), round(used, 5))
            for policy, (days, usage) in series.items()
            for team, share in levels.items()
            for day, used in zip(days.tolist(), usage[team].tolist(), strict=True)
        ]
        headings = ("policy", "team", "share", "day", "usage")
        return Figure(figures.panels(levels, series), csv_uri(headings, values))

    def waits(self) -> Figure:
        keys = {f"wait_p{p}{key}": f"{size}, p{p}" for key, size in SIZES.items() for p in (50, 90)}
        series = self._each(lambda entry: [entry["metrics"][key] for key in keys])
        rows = list(keys.values())
        picture = figures.dots(rows, series, "time", "from submission to first start")
        return Figure(picture, _long("jobs", rows, series, "seconds"))

    def gpu_time(self) -> Figure:
        def split(entry: Entry) -> list[float]:
            means = {key: value or 0 for key, value in entry["metrics"].items()}
            lost = means["lost_gpu_hours"] / (means["available_gpu_hours"] or 1)
            spare = means["unallocated_goodput"]
            starting = max(0, means["occupancy"] - means["goodput"] - lost)
            return [means["goodput"] - spare, spare, starting, lost, 1 - means["occupancy"]]

        uses = ["funded work", "unallocated work", "start-up, checkpoints", "lost", "idle"]
        series = self._each(split)
        parts = dict(zip(uses, zip(*series.values(), strict=True), strict=True))
        return Figure(figures.stacked(list(series), parts), _long("use", uses, series, "fraction"))

    def _each(self, read: Any) -> dict[str, Any]:
        return {entry["policy"]: read(entry) for entry in self.entries}


def _long(kind: str, rows: list[str], series: figures.Series, unit: str) -> str:
    values = [(name, *pair) for name, own in series.items() for pair in zip(rows, own, strict=True)]
    return csv_uri(("policy", kind, unit), values)


def _compact(hours: float) -> str:
    return f"{hours / 1000:.3g}k" if hours >= 1000 else f"{hours:.3g}"
