"""The parts of the docs that are made from the code. Each runs from a marker to its page's end,
but for the leaderboard's scores, which lie between two."""

import functools
import json
import re
from pathlib import Path

import gpuyard
from gpuyard.leaderboard.entries import read_entry
from gpuyard.leaderboard.ranking import group_methods, standings
from gpuyard.leaderboard.suite import current_suite
from gpuyard.sim.observation.features import SECTIONS, cluster
from gpuyard.training.options import LEARNERS_WITH, OPTIONS_OF

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- scripts/docs writes the rest of this page. -->\n"
SCORES = re.compile(r"(<!-- scripts/docs writes the scores of: (.*) -->\n)(?s:.*?)(\n<!-- end -->)")


@functools.cache
def tracks():
    files = sorted((DOCS.parent / "leaderboard/results").glob("*.json"))
    methods, suite = group_methods({path: read_entry(path) for path in files}), current_suite()
    return [{each.name: each for each in standings(methods, suite, t)} for t in suite.tracks]


def scores(marked):
    lines = [
        "",
        "| method | generated | gates passed | resampled logs | gates passed | recorded logs |",
        "|---|---:|---:|---:|---:|---:|",
    ]
    for name in marked[2].split():
        cells = [f"`{name}`"]
        for own in (track[name] for track in tracks()):
            low, high = own.score.interval
            cells.append(f"{own.score.value:.2f} ({low:.2f} to {high:.2f})")
            cells.append(f"{len(own.costs) - len(own.misses)} of {len(own.costs)}")
        lines.append(f"| {' | '.join(cells)} | {own.recorded_score.value:.2f} |")
    return marked[1] + "\n".join(lines) + "\n" + marked[3]


def features():
    for section in [*SECTIONS, cluster.SECTION]:
        yield from ("", f"## For {section.title}", "", "| feature | meaning |", "|---|---|")
        yield from (f"| `{name}` | {text} |" for name, text in section.meanings.items())


def options():
    by_learners = {}
    for name, learners in LEARNERS_WITH.items():
        by_learners.setdefault(tuple(learners), []).append(name)
    for learners, names in by_learners.items():
        listed = ", ".join(f"`{each}`" for each in learners)
        yield from ("", f"### For {'all' if len(learners) == len(OPTIONS_OF) else listed}", "")
        yield from ("| option (default) | meaning |", "|---|---|")
        for name in names:
            field = OPTIONS_OF[learners[0]].model_fields[name]
            yield f"| `{name}` ({json.dumps(field.default)}) | {field.description} |"


def reference():
    for name in gpuyard.__all__:
        if not name.isupper():
            yield from ("", f"::: gpuyard.{name}")


def pages():
    """Each page's path, and the text that it should have."""
    for name, lines in (("features", features), ("training", options), ("reference", reference)):
        path = DOCS / f"{name}.md"
        yield path, path.read_text().partition(MARKER)[0] + MARKER + "\n".join(lines()) + "\n"
    for path in (DOCS.parent / "README.md", DOCS / "results.md"):
        yield path, SCORES.sub(scores, path.read_text())


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
