"""Reading a user's file, and writing results so that none is ever half-written."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError


def read_bytes(path: Path, limit_mb: int) -> bytes:
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"{path}: larger than the limit of {limit_mb} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path, limit_mb: int) -> str:
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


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


def write_all(
    folder: Path, contents: Mapping[str, str | bytes], inputs: Iterable[Path] = ()
) -> None:
    """Write files into `folder`. None replaces an older one until all are on disk."""
    prepare(folder, contents, inputs)
    drafts = {name: folder / f".{name}.{os.getpid()}.part" for name in contents}
    try:
        for name, content in contents.items():
            with drafts[name].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for name, draft in drafts.items():
            draft.replace(folder / name)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()
