"""The leaderboard as a static page and as Markdown, from a folder of result files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpuyard.errors import InputError
from gpuyard.files import write_all
from gpuyard.leaderboard import tables
from gpuyard.leaderboard.entries import read_entry
from gpuyard.leaderboard.ranking import group_methods, standings
from gpuyard.leaderboard.suite import suites
from gpuyard.reports.page import render
from gpuyard.reports.tables import Table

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
    text: str
    tables: Sequence[Table] = ()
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
    sections, details = [], []
    for track in suite.tracks:
        own = standings(methods, suite, track)
        main = tables.ranking(own), tables.unverified(own), tables.costs(own, suite, track)
        more = tables.scenarios(suite, track), tables.misses(own)
        sections.append(Section(f"The {track} track", tables.headline(own), _filled(main)))
        details.append(Section(f"The {track} track in detail", "", _filled(more)))
    sections += [Section("How to submit", SUBMITTING, commands=COMMANDS), *details]
    left_out = f"Left out, being for an earlier suite: {', '.join(path.name for path in older)}."
    sections.append(
        Section("The result files", left_out * bool(older), [tables.provenance(methods)])
    )
    heading = f"This is suite {suite.version}, with the hash {suite.hash}. {RULE}"
    page = render("leaderboard.html", heading=heading, sections=sections)
    blocks = ["# gpuyard leaderboard", heading, *(b for s in sections for b in _markdown(s))]
    markdown = "\n\n".join(filter(None, blocks)) + "\n"
    write_all(Path(out), {"index.html": page, "leaderboard.md": markdown}, paths)
    return markdown


def _filled(some: Sequence[Table]) -> list[Table]:
    return [table for table in some if table.rows]


def _markdown(section: Section) -> list[str]:
    blocks = [f"## {section.title}", _plain(section.text)]
    if section.commands:
        blocks.append(f"```sh\n{section.commands}\n```")
    for table in section.tables:
        lines = [f"| {' | '.join(map(_plain, row))} |" for row in (table.headings, *table.rows)]
        columns = range(len(table.headings))
        lines.insert(
            1, "".join("|---" + ":" * (at not in table.text_columns) for at in columns) + "|"
        )
        blocks += [f"### {table.title}", table.note, "\n".join(lines)]
    return blocks


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&!~$#])", r"\\\1", " ".join(text.split()))
