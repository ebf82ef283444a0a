"""The leaderboard as a static page and as Markdown, from a folder of result files."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from gpuyard.errors import InputError
from gpuyard.eval.statistics import interval
from gpuyard.files import write_all
from gpuyard.leaderboard import ranking
from gpuyard.leaderboard.entries import Entry, read_entry
from gpuyard.leaderboard.ranking import Method
from gpuyard.leaderboard.suite import Suite, current_suite
from gpuyard.reports import figures
from gpuyard.reports.page import render


class Table(NamedTuple):
    title: str
    note: str
    headings: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...]


def build_site(results: str | os.PathLike[str], out: str | os.PathLike[str]) -> str:
    """Write `index.html` and `leaderboard.md`, and return the Markdown."""
    suite, paths = current_suite(), sorted(Path(results).glob("*.json"))
    if not paths:
        raise InputError(f"{results}: no result files (*.json) are there")
    entries = [read_entry(path, suite) for path in paths]
    seen: dict[tuple[str, str | None], Path] = {}
    for path, entry in zip(paths, entries, strict=True):
        identity = entry.name, f"{entry.policy.sha256}{entry.training.seed}"
        if seen.setdefault(identity, path) != path:
            raise InputError(
                f"{path}: the same policy as {seen[identity]}, which would count twice"
            )
    methods = ranking.summarise(entries, suite)
    tables = [_ranking(methods), _costs(methods, suite), _pairs(methods), _provenance(methods)]
    heading = (
        f"Suite {suite.version}, hash {suite.hash}: {len(suite.scenarios)} scenarios with "
        f"{len(suite.seeds)} test seeds each. Cost is against fair share, which costs 1; lower is "
        "better. All figures are findings of the simulation."
    )
    exports = [
        figures.Figure(figures.table(t.headings, t.rows), figures.csv_uri(t.headings, t.rows))
        for t in tables
    ]
    page = render("leaderboard.html", heading=heading, tables=tables, exports=exports)
    markdown = "\n\n".join(["# gpuyard leaderboard", heading, *map(_markdown, tables)]) + "\n"
    write_all(Path(out), {"index.html": page, "leaderboard.md": markdown}, paths)
    return markdown


def _span(low: float, high: float) -> str:
    return f"{low:,.2f} to {high:,.2f}"


def _ranking(methods: list[Method]) -> Table:
    ranks = ranking.ranks(methods)
    shared = Counter(ranks.values())
    rows = []
    for method in sorted(methods, key=lambda method: ranks.get(method.name, len(methods) + 1)):
        rank, failed = ranks.get(method.name), method.failed_gates
        gates = sorted({gate for gates in failed.values() for gate in gates})
        rows.append(
            [
                "unranked" if rank is None else f"{rank}{' (tie)' * (shared[rank] > 1)}",
                method.name,
                f"{method.score:,.2f}",
                _span(*interval(method.samples)),
                str(len(method.entries)),
                "not rerun" if any(e.policy.kind == "code" for e in method.entries) else "by CI",
                f"fails {', '.join(gates)} (on {', '.join(failed)})" if failed else "passed",
            ]
        )
    note = (
        "The score is the interquartile mean of the cost: the mean of the middle half, over "
        "scenarios and training seeds, with its 95% bootstrap interval. Methods that the paired "
        "interval cannot tell apart share a rank. A method that fails a gate, a limit on how far "
        "it may fall behind fair share on one measure, is not ranked. Code is never rerun."
    )
    headings = ["Rank", "Method", "Score", "95% interval", "Training seeds", "Rerun", "Gates"]
    return Table("Ranking", note, headings, rows, (1, 6))


def _costs(methods: list[Method], suite: Suite) -> Table:
    names = [name + " (unseen)" * case.unseen for name, case in suite.scenarios.items()]
    rows = [
        [method.name]
        + [
            f"{value:,.2f}{' (gate)' * (name in method.failed_gates)}"
            for name, value in zip(suite.scenarios, method.costs.mean(axis=0), strict=True)
        ]
        for method in methods
    ]
    note = "The mean over training seeds. No entry may train on an unseen scenario."
    return Table("Cost by scenario", note, ["Method", *names], rows, (0,))


def _pairs(methods: list[Method]) -> Table:
    """Each method against the next, and against fair share."""
    rows = []
    for index, method in enumerate(methods):
        later = methods[index + 1 :]
        for other in later:
            if other is later[0] or "fair-share" in (method.name, other.name):
                low, high = ranking.difference(method, other)
                chance = ranking.probability_of_improvement(method, other)
                verdict = "lower" if high < 0 else "higher" if low > 0 else "tie"
                rows.append([method.name, other.name, _span(low, high), verdict, f"{chance:.0%}"])
    note = (
        "The 95% interval is of the difference in score, on the same jobs. The probability of "
        "improvement is the chance that the method costs less than the other in one run."
    )
    headings = ["Method", "Against", "Difference", "Its score is", "Probability of improvement"]
    return Table("Pairs", note, headings, rows, (0, 1))


def _provenance(methods: list[Method]) -> Table:
    def row(entry: Entry) -> list[str]:
        training = entry.training
        return [
            entry.name,
            training.method,
            "-" if training.seed is None else str(training.seed),
            "-" if training.steps is None else f"{training.steps:,}",
            "-" if training.cpu_hours is None else f"{training.cpu_hours:.2f}",
            (entry.policy.sha256 or "-")[:12],
            entry.versions.get("gpuyard", "-"),
        ]

    note = "As each policy file or its submitter states it, up to the checkpoint that was kept."
    headings = ["Method", "Trained by", "Seed", "Steps", "CPU-hours", "SHA-256", "gpuyard"]
    rows = [row(entry) for method in methods for entry in method.entries]
    return Table("Entries", note, headings, rows, (0, 1))


def _markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        plain = (re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(plain)} |"

    rule = "".join(
        "|---" + ":" * (at not in table.text_columns) for at in range(len(table.headings))
    )
    lines = [line(table.headings), f"{rule}|", *map(line, table.rows)]
    return "\n".join([f"## {table.title}", "", table.note, "", *lines])
