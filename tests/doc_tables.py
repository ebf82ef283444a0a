"""The parts of the docs that are made from the code. Each runs from a marker to its page's end."""

import json
from pathlib import Path

import gpuyard
from gpuyard.sim.observation.features import SECTIONS, cluster
from gpuyard.training.options import LEARNERS_WITH, OPTIONS_OF

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- scripts/docs writes the rest of this page. -->\n"


def features():
    for section in [*SECTIONS, cluster.SECTION]:
        yield from ("", f"## For {section.title}", "", "| feature | meaning |", "|---|---|")
        yield from (f"| `{name}` | {text} |" for name, text in section.meanings.items())


def options():
    yield from ("", "| option | learners | default | meaning |", "|---|---|---|---|")
    for name, learners in LEARNERS_WITH.items():
        field = OPTIONS_OF[learners[0]].model_fields[name]
        who = "all" if len(learners) == len(OPTIONS_OF) else ", ".join(f"`{x}`" for x in learners)
        yield f"| `{name}` | {who} | {json.dumps(field.default)} | {field.description} |"


def reference():
    for name in gpuyard.__all__:
        if not name.isupper():
            yield from ("", f"::: gpuyard.{name}")


def pages():
    """Each page's path, and the text that it should have."""
    for name, lines in (("features", features), ("training", options), ("reference", reference)):
        path = DOCS / f"{name}.md"
        yield path, path.read_text().partition(MARKER)[0] + MARKER + "\n".join(lines()) + "\n"


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
