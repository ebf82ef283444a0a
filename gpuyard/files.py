"""Reading a user's file, and writing results so that none is ever half-written."""

import contextlib
import gzip
import io
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gpuyard.drafts import draft_of, remove_abandoned
from gpuyard.errors import InputError
from gpuyard.interrupts import uninterrupted

GZIP = b"\x1f\x8b"
# How the files begin that are often given in place of text, and what to do with each.
NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save the sheet as CSV",
    **dict.fromkeys((b"BZh9", b"\xfd7zX", b"\x28\xb5\x2f\xfd"), "compressed; unpack it first"),
}


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """A gzipped file is unpacked, and the limit holds for what comes out."""
    limit = limit_mb * 2**20
    try:
        too_large = path.stat().st_size > limit
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP else file
            content = b"" if too_large else source.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if too_large or len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit_mb} MB")
    return content


def read_text(path: Path, limit_mb: int) -> str:
    return decode(str(path), read_bytes(path, limit_mb))


def decode(source: str, content: bytes) -> str:
    """UTF-8, with every line ending in a line feed."""
    try:
        return io.IncrementalNewlineDecoder(None, True).decode(content.decode("utf-8-sig"), True)
    except UnicodeDecodeError as error:
        if content[:4] in NOT_TEXT:
            raise InputError(f"{source}: it is {NOT_TEXT[content[:4]]}") from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def prepare(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Make `folder`, and refuse if writing `names` there would replace one of `inputs`."""
    protected = {path.resolve() for path in inputs}
    for path in (folder / name for name in names):
        if path.resolve() in protected:
            raise InputError(f"{path} is an input, and would be overwritten; choose another --out")
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file must go; choose another --out")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from None
    remove_abandoned(folder)


def write_all(
    folder: Path, contents: Mapping[str, str | bytes], inputs: Iterable[Path] = ()
) -> None:
    """Write files into `folder`. None replaces an older one until all are on disk.

    It replaces whatever is there, so a command's results go through `outputs.claimed`.
    """
    prepare(folder, contents, inputs)
    try:
        with contextlib.ExitStack() as stack:
            drafts = {name: stack.enter_context(draft_of(folder / name)) for name in contents}
            for name, content in contents.items():
                with drafts[name].open("r+b") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
            with uninterrupted:
                for name, draft in drafts.items():
                    draft.replace(folder / name)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
