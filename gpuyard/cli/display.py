"""What the commands show. Users' text is never read as markup, nor as the terminal's commands."""

import contextlib
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from gpuyard.interrupts import if_stopped
from gpuyard.text import escaped

if TYPE_CHECKING:
    from gpuyard.reports import tables
    from gpuyard.reports.verdict import Verdict

PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
SECONDS_BETWEEN_LINES, MOST_COLUMNS = 10, 100


def say(text: str = "") -> None:
    print(escaped(text), flush=True)


def show_table(
    title: str,
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    text_columns: Collection[int] = (0,),
) -> None:
    table = Table(*map(escaped, headings), title_justify="left", box=None, pad_edge=False)
    for index, column in enumerate(table.columns):
        column.justify, column.overflow = "left" if index in text_columns else "right", "fold"
    for row in rows:
        table.add_row(*map(escaped, row))
    say(f"\n{title}")
    console = Console(**PLAIN)
    console.width = console.width if console.is_terminal else 400
    console.print(table)


def show_tables(*made: "tables.ReportTable | None") -> None:
    """Tables that a page shows too."""
    for table in filter(None, made):
        title = f"{table.title} ({table.subtitle})" if table.subtitle else table.title
        show_table(title, table.headings, table.rows, table.text_columns)


def show_verdict(verdict: "Verdict") -> None:
    """On a terminal, lines break between words. In a log, each sentence stays on one line."""
    lines = [f"Warning: {warning}" for warning in verdict.warnings]
    lines += [verdict.headline, *(f"- {point}" for point in verdict.points), *verdict.notes]
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, MOST_COLUMNS)
        lines = [textwrap.fill(line, width, subsequent_indent="  ") for line in lines]
    say("\n".join(["", *lines]))


def show_results(results: dict[str, Any]) -> None:
    """What `eval` found. Each verdict comes after its tables, where a terminal shows it."""
    from gpuyard.eval.results import Results
    from gpuyard.reports.eval_verdict import verdict_on
    from gpuyard.reports.results import by_scenario, overview

    for part in (parts := by_scenario(Results(**results))):
        show_tables(part.costs(), part.measures(), part.changes(), part.recorded(), part.windows())
        show_verdict(verdict_on(part))
        if credit := part.reference.credit:
            say(f"The log: {credit}")
    if len(parts) > 1:
        show_tables(overview(parts))


@contextlib.contextmanager
def announce_compiling() -> Iterator[None]:
    """Explain the pause, if the engine turns out not to be compiled yet."""
    from gpuyard.sim.jit.notice import on_first_compile

    notice = "Compiling the engine, once: a minute or two."
    with on_first_compile(lambda: Console(stderr=True, **PLAIN).print(notice)):
        yield


@contextlib.contextmanager
def progress_bar(label: str, transient: bool = False) -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal, and a line now and then in a log. Call it with a fraction and a note.

    A `transient` one is gone at the end, so that quick work leaves no trace of it.
    """
    console = Console(stderr=True, **PLAIN)
    note = TextColumn("{task.fields[note]}", markup=False)
    columns = (label, BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), note)
    last = time.monotonic()
    bar = Progress(*columns, console=console, transient=transient, disable=not console.is_terminal)
    with if_stopped(bar.stop), bar:  # which shows the cursor again
        task = bar.add_task(label, total=1, note="")

        def update(fraction: float, note: str) -> None:
            nonlocal last
            note = escaped(note)
            bar.update(task, completed=fraction, note=note)
            due = (
                fraction >= 1 and not transient
            ) or time.monotonic() - last > SECONDS_BETWEEN_LINES
            if due and not console.is_terminal:
                last = time.monotonic()
                console.print(f"{label} {fraction:4.0%}  {note}", soft_wrap=True)

        with announce_compiling():
            yield update


@contextlib.contextmanager
def runs_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar to call with the runs that are done, and their total."""
    with progress_bar(label) as update:
        yield lambda done, total: update(done / total, f"{done} of {total} runs")
