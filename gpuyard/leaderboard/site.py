"""The leaderboard as a static page and as Markdown, from a folder of result files."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpuyard.errors import InputError
from gpuyard.leaderboard import tables
from gpuyard.leaderboard.entries import read_entry
from gpuyard.leaderboard.ranking import group_methods, standings
from gpuyard.leaderboard.suite import suites
from gpuyard.outputs import claimed
from gpuyard.reports.page import render
from gpuyard.reports.tables import ReportTable
from gpuyard.text import escaped

RULE = (
    "A policy's cost on a scenario is one number for undelivered budgets, wasted GPU time and "
    "queueing. Fair share costs 1, and lower is better. A method's score on a track is the "
    "geometric mean of its costs. A gate is a limit on how far it may fall behind fair share on "
    "one measure; where it fails one, that scenario counts as its cost or 1, whichever is worse. "
    "All figures are findings of the simulation."
)
SUBMITTING = (
    "In a clone of gpuyard, run these commands on your policy, and open a pull request with the "
    "result file that the first one writes. CI plays the whole file again before it is merged. "
    "Only safetensors and ONNX policies can be played again, so only they are ranked."
)
COMMANDS = (
    "gpuyard leaderboard run my-policy.onnx --name my-method\n"
    "gpuyard leaderboard build --out runs/site"
)


class Section(NamedTuple):
    title: str
    text: str = ""
    tables: Sequence[ReportTable] = ()
    commands: str = ""


def build_site(results: str | os.PathLike[str], out: str | os.PathLike[str]) -> str:
    """Write `index.html` and `leaderboard.md`, and return the Markdown.

    The newest suite that any of the files is for is the one that is ranked.
    """
    paths = sorted(Path(results).glob("*.json"))
    if not paths:
        raise InputError(f"{results}: no result files (*.json) are there")
    entries = {path: read_entry(path) for path in paths}
    suite = suites()[max(entry.suite_version for entry in entries.values())]
    older = [path for path, entry in entries.items() if entry.suite_version != suite.version]
    methods = group_methods({path: entry for path, entry in entries.items() if path not in older})
    headlines, sections, details = [], [], []
    for track in suite.tracks:
        own, subtitle = standings(methods, suite, track), f"suite {suite.version}, {track} track"
        main = tables.ranking(own), tables.unverified(own), tables.costs(own, suite, track)
        more = tables.scenarios(suite, track), tables.misses(own)
        headlines.append(f"On the {track} track, {tables.headline(own)}")
        sections.append(Section(f"The {track} track", tables=_filled(main, subtitle)))
        details.append(Section(f"The {track} track in detail", tables=_filled(more, subtitle)))
    left_out = f"Left out, being for an earlier suite: {', '.join(path.name for path in older)}."
    sections += [
        Section("How to submit", SUBMITTING, commands=COMMANDS),
        *details,
        Section("The result files", left_out if older else "", [tables.provenance(methods)]),
    ]
    rule = f"{RULE} This is suite {suite.version}, with the hash {suite.hash}."
    page = render("leaderboard.html", headlines=headlines, rule=rule, sections=sections)
    blocks = ["# gpuyard leaderboard", *map(_plain, headlines), rule]
    blocks += [block for section in sections for block in _markdown(section)]
    markdown = "\n\n".join(filter(None, blocks)) + "\n"
    files = {"index.html": page, "leaderboard.md": markdown}
    with claimed(out, "leaderboard build", files, paths) as write:
        write(files)
    return markdown


def _filled(some: Sequence[ReportTable], subtitle: str) -> list[ReportTable]:
    return [dataclasses.replace(table, subtitle=subtitle) for table in some if table.rows]


def _markdown(section: Section) -> list[str]:
    blocks = [f"## {section.title}", _plain(section.text)]
    if section.commands:
        blocks.append(f"```sh\n{section.commands}\n```")
    for table in section.tables:
        lines = [f"| {' | '.join(map(_plain, row))} |" for row in (table.headings, *table.rows)]
        rules = ("---" if at in table.text_columns else "---:" for at in range(len(table.headings)))
        lines.insert(1, f"|{'|'.join(rules)}|")
        blocks += [f"### {table.title}", table.note, "\n".join(lines)]
    return blocks


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&!~$#])", r"\\\1", escaped(" ".join(text.split())))
