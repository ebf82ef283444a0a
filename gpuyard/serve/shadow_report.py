"""A shadow run's log, summed up: what the policy would have done differently, and for whom."""

import json
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError
from gpuyard.reports.tables import ReportTable
from gpuyard.scenarios.durations import spoken
from gpuyard.serve.monitoring import LOG

SAME_TIME_S = 60  # starts that are closer than this count as the same
EXAMPLES = 10
TROUBLE = {"fallback": "Fair share decided instead", "trouble": "Passes were dropped"}
Line = dict[str, Any]
UNKNOWN: Line = {"team": "(unknown)", "by_team": "(unknown)", "gpus": 0}  # in older logs


@dataclass
class TeamTally:
    same: int = 0
    later: int = 0
    sooner_by: list[float] = field(default_factory=list)
    not_started: int = 0
    evicted: set[str] = field(default_factory=set)
    evicting: set[str] = field(default_factory=set)


class ShadowReport:
    def __init__(self, folder: Path) -> None:
        self.teams: dict[str, TeamTally] = defaultdict(TeamTally)
        self.policies: dict[str, None] = {}
        self.first = self.last = 0.0
        self.trouble: Counter[tuple[str, str]] = Counter()
        self.evictions: dict[str, Line] = {}  # the first of each victim
        self.left_alone: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)  # job: team
        self._wanted: dict[str, Line] = {}  # the first `would_start` of each job that still waits
        for line in _shadow_lines(folder):
            self._count(line)
        if not self.first:
            cause = "no shadow run is logged here; give the --state of a daemon without --apply"
            raise InputError(f"{folder / LOG}: {cause}")
        for line in self._wanted.values():
            self.teams[line["team"]].not_started += 1

    def summary(self) -> str:
        teams, began = self.teams.values(), time.strftime("%F %H:%M", time.localtime(self.first))
        same, later = sum(t.same for t in teams), sum(t.later for t in teams)
        sooner, waiting = sum(len(t.sooner_by) for t in teams), sum(t.not_started for t in teams)
        text = (
            f"{', '.join(self.policies) or 'The policy'} shadowed the cluster for "
            f"{spoken(self.last - self.first)} from {began}.\n"
            f"Jobs that the cluster started: {same + sooner + later}. The policy would have "
            f"started {same} at the same time, {sooner} sooner and {later} later.\n"
            f"Other jobs that it would have started: {waiting}. "
            f"Jobs that it would have evicted: {len(self.evictions)}.\n"
            "Each figure is one step from what really happened, and does not add up its effects."
        )
        for (what, why), times in self.trouble.most_common(3):
            text += f"\n{what} ({times} x): {why}"
        return text

    def tables(self) -> list[ReportTable]:
        headings = ["team", "same", "sooner", "by (median)", "later", "not started"]
        by_team = [
            [
                name,
                *map(str, (team.same, len(team.sooner_by))),
                spoken(statistics.median(team.sooner_by)) if team.sooner_by else "-",
                *map(str, (team.later, team.not_started, len(team.evicted), len(team.evicting))),
            ]
            for name, team in sorted(self.teams.items())
        ]
        largest = sorted(self.evictions.values(), key=lambda line: -line["gpus"])[:EXAMPLES]
        evictions = [
            [e["job"], e["team"], f"{e['gpus']:g}", f"{e['by']} ({e['by_team']})", e["reason"]]
            for e in largest
        ]
        left = [
            [what, str(len(jobs)), _teams(jobs), next(iter(jobs)), why]
            for (what, why), jobs in sorted(self.left_alone.items(), key=lambda e: -len(e[1]))
        ]
        tables = [
            ReportTable("By team", [*headings, "evicted", "evicting"], by_team),
            ReportTable(
                "The largest jobs that it would have evicted",
                ["job", "team", "GPUs", "for job", "why"],
                evictions,
                text_columns=(0, 1, 3, 4),
            ),
            ReportTable(
                "What it left alone, and why",
                ["would not", "jobs", "teams", "for example", "why"],
                left[: 3 * EXAMPLES],
                text_columns=(0, 2, 3, 4),
            ),
        ]
        return [table for table in tables if table.rows]

    def _count(self, line: Line) -> None:
        event, job = line["event"], line.get("job", "")
        self.first, self.last = self.first or line["time"], line["time"]
        line = UNKNOWN | line
        if event == "begin":
            self.policies[line["policy"]] = None
        elif event in TROUBLE:
            self.trouble[TROUBLE[event], line["reason"]] += 1
        elif event in ("leave", "spare"):
            what = "start" if event == "leave" else "evict"
            self.left_alone[what, line["reason"]][job] = line["team"]
        elif event == "would_start":
            self._wanted.setdefault(job, line)
        elif event == "would_evict":
            self.evictions.setdefault(job, line)
            self.teams[line["team"]].evicted.add(job)
            self.teams[line["by_team"]].evicting.add(line["by"])
        elif event == "seen_start":
            team, wanted = self.teams[line["team"]], self._wanted.pop(job, None)
            if wanted and line["time"] - wanted["time"] > SAME_TIME_S:
                team.sooner_by.append(line["time"] - wanted["time"])
            elif wanted or line["chosen"]:
                team.same += 1
            else:
                team.later += 1


def _shadow_lines(folder: Path) -> Iterator[Line]:
    """Oldest first, without those of a run that applied."""
    older = (path for path in folder.glob(f"{LOG}.*") if path.suffix[1:].isdecimal())
    paths = [*sorted(older, key=lambda path: -int(path.suffix[1:])), folder / LOG]
    applying = False
    for path in filter(Path.is_file, paths):
        with path.open(encoding="utf-8", errors="replace") as file:
            for text in file:
                try:
                    line = json.loads(text)
                except ValueError:  # a kill or a full disk cut it short
                    continue
                # The run's `begin` may have been rotated away, so its other events tell too.
                if line["event"] == "begin":
                    applying = line["apply"]
                elif line["event"] == "start" or line["event"].startswith(("would_", "seen_")):
                    applying = line["event"] == "start"
                if not applying:
                    yield line


def _teams(jobs: dict[str, str]) -> str:
    counts = Counter(jobs.values()).most_common()
    return ", ".join(f"{team} {count}" for team, count in counts[:3]) + ", ..." * (len(counts) > 3)
