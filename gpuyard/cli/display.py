"""What the commands show. Users' text is never read as markup."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
SECONDS_BETWEEN_LINES = 10


def say(text: str = "") -> None:
    print(text, flush=True)


def show_table(title: str, headings: list[str], rows: list[list[str]]) -> None:
    table = Table(*headings, title_justify="left", box=None, pad_edge=False)
    for index, column in enumerate(table.columns):
        column.justify, column.overflow = "right" if index else "left", "fold"
    for row in rows:
        table.add_row(*row)
    say(f"\n{title}")
    console = Console(**PLAIN)
    console.width = console.width if console.is_terminal else 400
    console.print(table)


@contextlib.contextmanager
def announce_compiling() -> Iterator[None]:
    """Explain the pause, if the engine turns out not to be compiled yet."""
    from gpuyard.sim.jit.notice import on_first_compile

    notice = "Compiling the engine, once: about a minute."
    with on_first_compile(lambda: Console(stderr=True, **PLAIN).print(notice)):
        yield


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal, and a line now and then in a log. Call it with a fraction and a note."""
    console = Console(stderr=True, **PLAIN)
    note = TextColumn("{task.fields[note]}", markup=False)
    columns = (label, BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), note)
    last = time.monotonic()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1, note="")

        def update(fraction: float, note: str) -> None:
            nonlocal last
            bar.update(task, completed=fraction, note=note)
            due = fraction >= 1 or time.monotonic() - last > SECONDS_BETWEEN_LINES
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
