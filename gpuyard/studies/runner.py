"""A study played over seeds: its figures as JSON, as a table, and as a plot."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuyard.errors import InputError, suggest
from gpuyard.eval.simulation import versions
from gpuyard.eval.statistics import mean_interval
from gpuyard.eval.workers import open_workers
from gpuyard.files import as_json
from gpuyard.outputs import claimed
from gpuyard.reports.wording import plural
from gpuyard.scenarios.seeds import parse_seeds
from gpuyard.studies import ai2, cheating, dharma, protection

FORMAT = 1
FILES = ("study.json", "study.md", "study.svg")
STUDIES = {
    "ai2": ai2.STUDY,
    "dharma": dharma.STUDY,
    "cheating": cheating.STUDY,
    "protection": protection.STUDY,
}


def run_study(
    name: str,
    out: str | os.PathLike[str],
    seeds: str | Sequence[int],
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Returns what `study.json` holds: `figures[figure][arm]` has a value for each seed."""
    from gpuyard.reports.figures import spreads  # Matplotlib is slow to import

    if name not in STUDIES:
        raise InputError(f"no study is called {name!r}; {suggest(name, STUDIES)}")
    study, seeds = STUDIES[name], parse_seeds(seeds)
    with claimed(out, "study", FILES) as write:
        figures: dict[str, dict[str, list[float | None]]] = {}
        with open_workers(threads, None) as workers:
            for done, arms in enumerate(workers.map(study.play, ((seed,) for seed in seeds)), 1):
                for arm, own in arms.items():
                    for figure, value in own.items():
                        figures.setdefault(figure, {}).setdefault(arm, []).append(value)
                if progress is not None:
                    progress(done, len(seeds))
        result = {"format": FORMAT, "versions": versions(), "study": name, "seeds": list(seeds)}
        result |= {"title": study.title, "inputs": study.inputs, "published": study.published}
        changes = {name: _change(own) for name, own in figures.items() if study.paired}
        result |= {"figures": figures, "changes": changes}
        headings, rows = table(result)
        lines = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
        page = "\n\n".join([f"# {study.title}", caption(result), "\n".join(lines)]) + "\n"
        contents = (as_json(result), page, spreads(figures))
        write(dict(zip(FILES, contents, strict=True)))
    return result


def caption(result: dict[str, Any]) -> str:
    seeds = plural(len(result["seeds"]), "seed")
    return (
        f"Inputs: {result['inputs']} Findings: each figure's mean over {seeds}, with its lowest "
        "and highest."
    )


def table(result: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """A row for each figure, or where there are more arms than figures, for each arm."""
    figures = result["figures"]
    arms = list(next(iter(figures.values())))
    if len(arms) > len(figures):
        return ["", *figures], [[a, *(_cell(own[a]) for own in figures.values())] for a in arms]
    changes = {
        figure: "{:+,.1f} to {:+,.1f}".format(*ends) if ends else "-"
        for figure, ends in result["changes"].items()
    }
    more = {"published": result["published"], "last less first, 95% interval": changes}
    more = {heading: cells for heading, cells in more.items() if cells}
    rows = [
        [figure, *map(_cell, own.values()), *(cells.get(figure, "") for cells in more.values())]
        for figure, own in figures.items()
    ]
    return ["", *arms, *more], rows


def _change(arms: dict[str, list[float | None]]) -> tuple[float, float] | None:
    """The 95% interval of the last arm less the first, seed by seed."""
    first, *_, last = arms.values()
    pairs = zip(first, last, strict=True)
    return mean_interval([b - a for a, b in pairs if a is not None and b is not None])


def _cell(values: list[float | None]) -> str:
    if not (known := [value for value in values if value is not None]):
        return "-"
    places = 0 if max(map(abs, known)) >= 100 else 1
    shown = (
        round(value, places) + 0.0 for value in (float(np.mean(known)), min(known), max(known))
    )
    return "{} ({} to {})".format(*(f"{value:,.{places}f}" for value in shown))
