"""Files that are still being written. None outlives its command for long, even after a kill."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from gpuyard.errors import InputError
from gpuyard.interrupts import if_stopped, uninterrupted

DRAFT = re.compile(r"\..+\.\d+\.part")


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty, hidden file beside `path`, to fill and then rename. Otherwise it is removed."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with if_stopped(draft.unlink), contextlib.ExitStack() as stack:
        stack.callback(draft.unlink, missing_ok=True)
        while True:
            with uninterrupted:
                file = stack.enter_context(draft.open("wb"))
            if not _lock(file, wait=True):
                file.close()  # Windows renames no open file
            if draft.exists():  # until it was locked, it looked abandoned
                break
        yield draft


@contextlib.contextmanager
def reserved(path: Path, wait: bool) -> Iterator[None]:
    """Keep other commands from writing `path`. If one already is, wait for it or refuse."""
    marker = path.with_name(f".{path.name}.gpuyard-lock")
    with contextlib.ExitStack() as stack:
        try:
            while _lock(file := stack.enter_context(marker.open("ab")), wait):
                if os.fstat(file.fileno()).st_nlink:  # or its last holder has just removed it
                    break
            else:
                file.close()  # Windows removes no open file
        except BlockingIOError:
            cause = "another command is writing it; wait for that one, or choose another --out"
            raise InputError(f"{path}: {cause}") from None
        except OSError as error:
            raise InputError(f"{path.parent}: cannot write there: {error.strerror}") from None
        with if_stopped(marker.unlink):
            try:
                yield
            finally:
                marker.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts that a killed process left. A live one has a lock on its own."""
    for path in folder.glob(".*.part"):
        if DRAFT.fullmatch(path.name):
            with contextlib.suppress(OSError), path.open("r+b") as file:
                if _lock(file, wait=False):
                    path.unlink()


@contextlib.contextmanager
def temporary_folder() -> Iterator[str]:
    folder = tempfile.TemporaryDirectory()
    with if_stopped(folder.cleanup), folder:
        yield folder.name


def _lock(file: IO[bytes], wait: bool) -> bool:
    """False where the file system has no locks. Raises BlockingIOError rather than wait."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True
