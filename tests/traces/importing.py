"""Importing a log that a test has written."""

from pathlib import Path

import gpuyard

INPUTS = Path(__file__).parent / "inputs"


def read(folder, content, **options):
    """What the import did, and the jobs of its scenario. `content` may be a file's path."""
    path = content if isinstance(content, Path) else folder / "log"
    if path is not content:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    done = gpuyard.import_log(path, folder / "out", **options)
    return done, gpuyard.load_scenario(done.scenario).jobs()


def with_files(folder, **texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    return {name: folder / name for name in texts}


def essence(jobs):
    return jobs.select("submit", "duration", "gpus").rows()


def pools(done):
    """Each pool's type, hosts and GPUs on a host, and how they are cut."""
    cluster = gpuyard.load_scenario(done.scenario).spec.cluster
    return [(p.gpu, p.hosts, p.gpus_per_host, p.mig or p.time_slices) for p in cluster]


def shares(done):
    branches = gpuyard.load_scenario(done.scenario).branches
    return {branch.name: round(branch.share, 6) for branch in branches if branch.is_team}


def warned(done, words):
    return any(words in warning for warning in done.warnings)
