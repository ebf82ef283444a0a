"""Running a policy on the suite, and rerunning a result file to verify it."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError
from gpuyard.eval.simulation import versions
from gpuyard.eval.workers import Workers, open_workers
from gpuyard.files import prepare, write_all
from gpuyard.leaderboard.entries import (
    BUILT_IN,
    Entry,
    Training,
    read_entry,
    record_of,
    rerunnable,
    result_of,
    trained_on_unseen,
)
from gpuyard.leaderboard.scores import Score
from gpuyard.leaderboard.suite import Suite, current_suite
from gpuyard.policies import Policy, PolicyLike, load_policy
from gpuyard.scenarios import load_scenario
from gpuyard.scenarios.documents import Document

Progress = Callable[[int, int], None]
Task = tuple[str, int]


def run_suite(
    policy: PolicyLike,
    out: str | os.PathLike[str],
    *,
    name: str | None = None,
    training: dict[str, Any] | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> tuple[Path, Entry]:
    """Write a result file as `out`, or in the folder `out` under a name of its own.

    Finished runs are kept beside it meanwhile, so that an interrupted call resumes.
    """
    suite, player, out = current_suite(), load_policy(policy), Path(out)
    record = record_of(player)
    heading = {
        "format": 1,
        "name": name or record.name,
        "suite_version": suite.version,
        "suite_hash": suite.hash,
        "versions": versions(),
        "training": _stated_training(player, record.kind) | (training or {}),
        "policy": record,
        "results": {},
    }
    entry = Document(player.name, heading).validate(Entry)
    if (entry.name in BUILT_IN or record.kind == "built-in") and entry.name != player.name:
        raise InputError("name: a built-in policy, and no other, goes by its own name")
    if cause := trained_on_unseen(entry.training, suite):
        raise InputError(f"{player.name}: {cause}")
    if out.suffix != ".json":
        digest = f"-{record.sha256[:8]}" if record.sha256 else ""
        out /= re.sub(r"[^\w-]+", "-", entry.name) + f"{digest}.json"
    prepare(out.parent, [out.name], player.inputs)
    key = hashlib.sha256(
        f"{suite.hash}{record.name}{record.sha256}{versions()}".encode()
    ).hexdigest()
    journal = out.with_name(f".{out.name}.{key[:12]}.partial")
    # Code with no file to hash could be anything by now, so its runs are not reused.
    scores = _read_journal(journal) if record.sha256 or record.kind == "built-in" else {}
    tasks = [(scenario, seed) for scenario in suite.scenarios for seed in suite.seeds]
    left = [task for task in tasks if task not in scores]
    with open_workers(threads, ray) as workers:
        for task, score in _play(suite, player, left, workers):
            scores[task] = score
            lines = [json.dumps([key[0], value.model_dump()]) for key, value in scores.items()]
            write_all(journal.parent, {journal.name: "\n".join(lines)})
            if progress is not None:
                progress(len(scores), len(tasks))
    results = {
        scenario: result_of(suite, scenario, [scores[scenario, seed] for seed in suite.seeds])
        for scenario in suite.scenarios
    }
    entry = entry.model_copy(update={"results": results})
    write_all(out.parent, {out.name: entry.text()}, player.inputs)
    journal.unlink(missing_ok=True)
    return out, entry


def verify(
    path: str | os.PathLike[str],
    *,
    seeds: Sequence[int] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> int:
    """Rerun a result file, on all of the suite's seeds or on `seeds`. Returns the runs checked.

    Raises `InputError` at the first number that differs. An entry that is code is never run: its
    file is only checked for consistency, and 0 is returned.
    """
    suite, path = current_suite(), Path(path)
    entry = read_entry(path, suite)
    if not set(seeds or ()) <= set(suite.seeds):
        raise InputError(f"seeds: the suite's are {suite.seeds[0]}:{suite.seeds[-1] + 1}")
    tasks = [(scenario, seed) for seed in seeds or suite.seeds for scenario in suite.scenarios]
    with rerunnable(path, entry.policy) as policy, open_workers(threads, None) as workers:
        if policy is None:
            return 0
        inside = Document(str(path), _stated_training(policy, entry.policy.kind)).validate(Training)
        if cause := trained_on_unseen(inside, suite):
            raise InputError(f"{path}: policy: {cause}")
        for field in sorted(inside.model_fields_set - {"method"}):
            if getattr(inside, field) != getattr(entry.training, field):
                raise InputError(f"{path}: training.{field}: the policy file says otherwise")
        for done, ((scenario, seed), truth) in enumerate(_play(suite, policy, tasks, workers), 1):
            claimed = entry.results[scenario].per_seed[suite.seeds.index(seed)]
            if difference := claimed.difference(truth):
                raise InputError(f"{path}: {scenario}, seed {seed}: {difference}")
            if progress is not None:
                progress(done, len(tasks))
    return len(tasks)


def _play(
    suite: Suite, policy: Policy, tasks: list[Task], workers: Workers
) -> Iterator[tuple[Task, Score]]:
    scenarios = {name: load_scenario(name) for name in suite.scenarios}
    calls = [(scenarios[name], policy, seed) for name, seed in tasks]
    return zip(tasks, workers.map_policy(policy, suite.play, calls), strict=True)


def _stated_training(policy: Policy, kind: str) -> dict[str, Any]:
    if kind == "built-in":
        return {"method": "hand-written"}
    stated = getattr(policy, "training", {})
    known = {key: stated[key] for key in Training.model_fields if stated.get(key) is not None}
    if isinstance(names := known.get("scenarios"), list):
        known["scenarios"] = [Path(str(name)).name for name in names]
    return {"method": "not stated"} | known


def _read_journal(path: Path) -> dict[Task, Score]:
    """A journal that cannot be read costs only the time to play its runs again."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        rows = [
            (name, Score(**row)) for name, row in map(json.loads, path.read_text().splitlines())
        ]
        return {(name, score.seed): score for name, score in rows}
    return {}
