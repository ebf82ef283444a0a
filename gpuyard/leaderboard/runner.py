"""Running a policy on the suite or on a part of it, and rerunning a result file to verify it."""

import contextlib
import hashlib
import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError, suggest
from gpuyard.eval.methods import training_seed_of
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.provenance import versions
from gpuyard.eval.samples import is_seen
from gpuyard.eval.workers import Workers, open_workers
from gpuyard.files import write_all
from gpuyard.leaderboard.entries import (
    BUILT_IN,
    FORMAT,
    NOT_STATED,
    Entry,
    Result,
    Training,
    read_entry,
    record_of,
    rerunnable,
    result_of,
    trained_on_unseen,
)
from gpuyard.leaderboard.scores import Score
from gpuyard.leaderboard.suite import GENERATED, Suite, current_suite, suites
from gpuyard.outputs import claimed
from gpuyard.policies import Policy, PolicyLike, load_policy
from gpuyard.policies.loader import SHIPPED
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.documents import Document

Progress = Callable[[int, int], None]
RunKey = tuple[str, int]  # a scenario's name and a seed


def run_suite(
    policy: PolicyLike,
    out: str | os.PathLike[str],
    *,
    name: str | None = None,
    training: dict[str, Any] | None = None,
    tracks: Sequence[str] = (),
    threads: int | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
    warn: Callable[[str], None] = warnings.warn,
) -> tuple[Path, Entry]:
    """Write a result file as `out`, or in the folder `out` under a name of its own.

    Without `tracks` it enters all whose data can be had, and tells `warn` of any other. Finished
    runs are kept beside the file meanwhile, so that an interrupted call resumes.
    """
    suite, player, out = current_suite(), load_policy(policy), Path(out)
    record = record_of(player)
    heading = {
        "format": FORMAT,
        "name": name or record.name,
        "suite_version": suite.version,
        "suite_hash": suite.hash,
        "versions": versions(),
        "training": {"seed": training_seed_of(Path(player.name))}
        | _stated_training(player, record.kind)
        | (training or {}),
        "policy": record,
        "results": {},
    }
    entry = Document(player.name, heading).validate(Entry)
    if (entry.name in BUILT_IN or record.kind == "built-in") and entry.name != player.name:
        raise InputError("name: a built-in policy, and no other, goes by its own name")
    if entry.name in SHIPPED and record.sha256 != load_policy(entry.name).sha256:
        raise InputError(f"name: {entry.name!r} is a shipped policy's; choose another with --name")
    if cause := trained_on_unseen(entry.training, suite):
        raise InputError(f"{player.name}: {cause}")
    if out.suffix != ".json":
        digest = f"-{record.sha256[:8]}" if record.sha256 else ""
        out /= re.sub(r"[^\w-]+", "-", entry.name) + f"{digest}.json"
    with claimed(out.parent, "leaderboard run", [out.name], player.inputs) as write:
        identity = hashlib.sha256(f"{suite.hash}{record.name}{record.sha256}{versions()}".encode())
        journal = out.with_name(f".{out.name}.{identity.hexdigest()[:12]}.partial")
        # Code with no file to hash could be anything by now, so its runs are not reused.
        is_identified = bool(record.sha256) or record.kind == "built-in"
        scores = _read_journal(journal) if is_identified else {}
        scenarios = _load_tracks(suite, tracks, warn)
        wanted = _runs(suite, scenarios, None)
        scores = {key: scores[key] for key in wanted if key in scores}
        left = [key for key in wanted if key not in scores]
        with open_workers(threads, ray) as workers:
            for run, score in _play(suite, scenarios, player, left, workers):
                scores[run] = score
                lines = [json.dumps([key[0], value.model_dump()]) for key, value in scores.items()]
                write_all(journal.parent, {journal.name: "\n".join(lines)})
                if progress is not None:
                    progress(len(scores), len(wanted))
        results = _earlier_results(out, entry) if is_identified else {}
        results |= _results(suite, {key: scores[key] for key in wanted})
        entry = entry.model_copy(update={"results": results})
        write({out.name: entry.text()})
    journal.unlink(missing_ok=True)
    return out, entry


def rehearse(
    policy: PolicyLike,
    *,
    tracks: Sequence[str] = (),
    scenarios: Sequence[str] = (),
    seeds: Sequence[int] | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
    warn: Callable[[str], None] = warnings.warn,
) -> dict[str, Result]:
    """Play only some of the suite's scenarios or seeds, and write nothing."""
    suite, player, scores = current_suite(), load_policy(policy), {}
    _check_names("scenario", scenarios, suite.scenarios)
    loaded = _load(suite, scenarios)
    if tracks or not scenarios:
        loaded |= _load_tracks(suite, tracks, warn)
    wanted = _runs(suite, loaded, seeds)
    with open_workers(threads, ray) as workers:
        for run, score in _play(suite, loaded, player, wanted, workers):
            scores[run] = score
            if progress is not None:
                progress(len(scores), len(wanted))
    return _results(suite, scores)


def verify(
    path: str | os.PathLike[str],
    *,
    seeds: Sequence[int] | None = None,
    spot_check: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> int:
    """Rerun a result file of any suite, and return the number of runs that were checked.

    `seeds` limits it to those, and `spot_check` to one run in each track, which that number picks.
    Raises `InputError` at the first number that differs. An entry that is code is never run: its
    file is only checked for consistency, and 0 is returned.
    """
    path = Path(path)
    entry = read_entry(path)
    suite = suites()[entry.suite_version]
    wanted = _runs(suite, entry.results, seeds)
    if spot_check is not None:
        wanted = _one_in_each_track(suite, wanted, spot_check)
    with rerunnable(path, entry.policy) as policy, open_workers(threads, None) as workers:
        if policy is None:
            return 0
        _check_training(path, entry, policy, suite)
        reruns = _play(suite, _load(suite, (name for name, _ in wanted)), policy, wanted, workers)
        for done, ((name, seed), truth) in enumerate(reruns, 1):
            claimed = entry.results[name].per_seed[suite.scenarios[name].seeds.index(seed)]
            if difference := claimed.difference(truth):
                raise InputError(f"{path}: {name}, seed {seed}: {difference}")
            if progress is not None:
                progress(done, len(wanted))
    return len(wanted)


def _check_training(path: Path, entry: Entry, policy: Policy, suite: Suite) -> None:
    inside = Document(str(path), _stated_training(policy, entry.policy.kind)).validate(Training)
    if cause := trained_on_unseen(inside, suite):
        raise InputError(f"{path}: policy: {cause}")
    for field in sorted(inside.model_fields_set - {"method"}):
        if getattr(inside, field) != getattr(entry.training, field):
            raise InputError(f"{path}: training.{field}: the policy file says otherwise")


def _check_names(what: str, given: Iterable[str], known: Iterable[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{what}: the suite has none called {name!r}; {suggest(name, known)}")


def _load(suite: Suite, names: Iterable[str]) -> dict[str, Scenario]:
    return {name: suite.load(name) for name in dict.fromkeys(names)}


def _load_tracks(
    suite: Suite, tracks: Sequence[str], warn: Callable[[str], None]
) -> dict[str, Scenario]:
    _check_names("track", tracks, suite.tracks)
    loaded: dict[str, Scenario] = {}
    for track, names in suite.tracks.items():
        try:
            loaded |= _load(suite, names if track in tracks or not tracks else ())
        except InputError as error:
            if tracks or track == GENERATED:
                raise
            warn(f"The track {track} is left out: {error}")
    return loaded


def _runs(suite: Suite, names: Iterable[str], seeds: Sequence[int] | None) -> list[RunKey]:
    """Of `seeds`, each scenario plays those that it has."""
    chosen = set(seeds or suite.seeds)
    if not chosen <= set(suite.seeds):
        raise InputError(f"seeds: the suite's are {suite.seeds[0]}:{suite.seeds[-1] + 1}")
    runs = [
        (name, seed) for name in names for seed in suite.scenarios[name].seeds if seed in chosen
    ]
    if not runs:
        raise InputError(f"seeds: these scenarios have fewer; start from {suite.seeds[0]}")
    return runs


def _one_in_each_track(suite: Suite, runs: list[RunKey], number: int) -> list[RunKey]:
    """Consecutive numbers go through a track's scenarios in turn, and then on to the next seed."""
    picked = []
    for track in suite.tracks.values():
        if names := list(dict.fromkeys(name for name, _ in runs if name in track)):
            lap, at = divmod(number, len(names))
            own = [run for run in runs if run[0] == names[at]]
            picked.append(own[lap % len(own)])
    return picked


def _play(
    suite: Suite,
    scenarios: dict[str, Scenario],
    policy: Policy,
    runs: list[RunKey],
    workers: Workers,
) -> Iterator[tuple[RunKey, Score]]:
    for name in dict.fromkeys(name for name, _ in runs):
        if is_seen(policy, scenarios[name], suite.scenarios[name].seeds):
            raise InputError(f"{policy.name}: it was trained on the test jobs of {name}")
    tasks = [Task(scenarios[name], seed, suite.score) for name, seed in runs]
    return zip(runs, play_tasks(policy, tasks, workers), strict=True)


def _results(suite: Suite, scores: dict[RunKey, Score]) -> dict[str, Result]:
    return {
        name: result_of(suite, name, [score for (of, _), score in scores.items() if of == name])
        for name in dict.fromkeys(name for name, _ in scores)
    }


def _stated_training(policy: Policy, kind: str) -> dict[str, Any]:
    if kind == "built-in":
        return {"method": "hand-written"}
    stated = getattr(policy, "training", {})
    known = {key: stated[key] for key in Training.model_fields if stated.get(key) is not None}
    if isinstance(names := known.get("scenarios"), list):
        known["scenarios"] = [Path(str(name)).name for name in names]
    return {"method": NOT_STATED} | known


def _earlier_results(path: Path, entry: Entry) -> dict[str, Result]:
    """So that entering a second track does not lose the first."""
    with contextlib.suppress(InputError):
        earlier = read_entry(path)
        if (earlier.suite_hash, earlier.policy) == (entry.suite_hash, entry.policy):
            return dict(earlier.results)
    return {}


def _read_journal(path: Path) -> dict[RunKey, Score]:
    """A journal that cannot be read costs only the time to play its runs again."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        rows = [
            (name, Score(**row)) for name, row in map(json.loads, path.read_text().splitlines())
        ]
        return {(name, score.seed): score for name, score in rows}
    return {}
