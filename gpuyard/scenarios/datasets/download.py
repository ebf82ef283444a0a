"""A public log's file: from the folder in GPUYARD_DATA, or else downloaded once into a cache."""

import os
from pathlib import Path

from gpuyard.drafts import draft_of
from gpuyard.errors import InputError
from gpuyard.files import prepare
from gpuyard.scenarios.datasets.sources import Source

SERVER = "https://raw.githubusercontent.com"
VARIABLE = "GPUYARD_DATA"


def url_of(source: Source) -> str:
    return f"{SERVER}/{source.repository}/{source.commit}/{source.path}"


def locate(source: Source) -> Path:
    """With GPUYARD_DATA set, nothing is downloaded, and that folder is only read."""
    import pooch

    if not (folder := os.environ.get(VARIABLE)):
        return download(source, pooch.os_cache("gpuyard"), is_cache=True)
    path = Path(folder).expanduser() / source.file
    try:
        found = pooch.file_hash(path)
    except OSError as error:
        cause = error.strerror
    else:
        if found == source.sha256:
            return path
        cause = "its SHA-256 hash is not that of the published log"
    raise InputError(
        f"{path}: {cause}. {VARIABLE} names this folder, so save {url_of(source)} as that file, "
        f"or unset {VARIABLE} to have it downloaded"
    )


def download(source: Source, folder: Path, is_cache: bool = False) -> Path:
    """A file that is in `folder` with the right hash is not fetched again. One with another hash
    is replaced only in the cache, since anywhere else it may be the user's own."""
    import pooch

    path = folder / source.file
    try:
        if path.exists() and pooch.file_hash(path) == source.sha256:
            return path
        if os.path.lexists(path) and not is_cache:
            cause = "is already there, and is not the published log"
            raise InputError(f"{path} {cause}; move it away, or choose another --out")
        prepare(path.parent, [path.name])
        pooch.get_logger().info("Downloading %s to %s", url_of(source), path)
        with draft_of(path) as draft:
            pooch.HTTPDownloader()(url_of(source), draft, None)
            if pooch.file_hash(draft) == source.sha256:
                return draft.replace(path)
        cause = "what came does not have the published log's SHA-256 hash"
    except OSError as error:  # the errors of `requests` are among these
        response = getattr(error, "response", None)
        cause = error.strerror or "the server cannot be reached"
        if response is not None:
            cause = f"the server answered {response.status_code}"
    raise InputError(
        f"{url_of(source)}: cannot download it to {path}: {cause}. Save it as {source.file} in a "
        f"folder, and set {VARIABLE} to that folder"
    )
