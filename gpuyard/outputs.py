"""The one rule for `--out`: a command replaces only a file that it wrote, and nobody changed."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

from gpuyard.drafts import reserved
from gpuyard.errors import InputError
from gpuyard.files import as_json, prepare, read_text, write_all

# Which command wrote each file of a folder, and its hash. The name has no `.json`, or tools that
# read all such files in a folder, as `kubectl apply` does, would take it for one of theirs.
MANIFEST, MANIFEST_MB, FORMAT = ".gpuyard-outputs", 64, 1

Contents = Mapping[str, str | bytes]


@contextlib.contextmanager
def claimed(
    out: str | os.PathLike[str] | None,
    command: str,
    names: Collection[str],
    inputs: Iterable[Path] = (),
) -> Iterator[Callable[[Contents], None]]:
    """Keep `names` in the folder `out` for this command while it works, or refuse at once.

    Gives the function that writes them. Without a folder, that function does nothing.
    """
    if out is None:
        yield lambda contents: None
        return
    folder = Path(out)
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        prepare(folder, names, inputs)
        with contextlib.ExitStack() as stack:
            for name in sorted(names):
                stack.enter_context(reserved(folder / name, wait=False))
            found = check_replaceable(folder, command, names)
            yield lambda contents: _write(folder, command, contents, found)
    except InputError:
        for path in made:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise


def check_replaceable(folder: Path, command: str, names: Iterable[str]) -> dict[str, str | None]:
    """Refuse unless each file is absent, or is as `command` left it. Returns their hashes."""
    manifest, found = _read_manifest(folder), {name: _hash(folder / name) for name in names}
    for name, digest in found.items():
        writer, digests = manifest.get(name, (None, []))
        if digest is None or (writer == command and digest in digests):
            continue
        if digest in digests:
            cause = f"was written by `gpuyard {writer}`"
        elif writer:
            cause = f"has been changed since `gpuyard {writer}` wrote it"
        else:
            cause = f"is already there, with no record that `gpuyard {command}` wrote it"
        raise InputError(f"{folder / name} {cause}; move it away, or choose another --out")
    return found


def _write(folder: Path, command: str, contents: Contents, found: dict[str, str | None]) -> None:
    files = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in contents.items()
    }
    with reserved(folder / MANIFEST, wait=True):
        manifest = _read_manifest(folder)
        for name, content in files.items():
            # An editor heeds no lock, and some file systems have none.
            if (before := _hash(folder / name)) not in (None, found[name]):
                cause = "was changed while this command ran, so nothing was written"
                raise InputError(f"{folder / name} {cause}; move it away, or choose another --out")
            # The manifest is replaced first, so after a kill either version is known as ours.
            digests = {hashlib.sha256(content).hexdigest(), before}
            manifest[name] = command, sorted(filter(None, digests))
        listed = {name: {"command": by, "sha256": own} for name, (by, own) in manifest.items()}
        write_all(folder, {MANIFEST: as_json({"format": FORMAT, "files": listed}), **files})


def _read_manifest(folder: Path) -> dict[str, tuple[str, list[str]]]:
    """One that is missing or damaged vouches for no file."""
    try:
        listed = json.loads(read_text(folder / MANIFEST, MANIFEST_MB))["files"]
        return {name: (str(own["command"]), list(own["sha256"])) for name, own in listed.items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _hash(path: Path) -> str | None:
    """None where nothing is there. A link, a pipe or an unreadable file matches no hash."""
    if not os.path.lexists(path):
        return None
    with contextlib.suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
