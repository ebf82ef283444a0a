"""A result file: one policy's runs on the suite, and the policy itself if it is not code."""

import base64
import contextlib
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from gpuyard.baselines import BASELINES
from gpuyard.drafts import temporary_folder
from gpuyard.errors import InputError
from gpuyard.files import read_bytes, read_text
from gpuyard.leaderboard.scores import Score, agree, rounded
from gpuyard.leaderboard.suite import Suite, suites
from gpuyard.metrics import Gate, cost, gates, mean_measures
from gpuyard.policies import Policy, load_policy
from gpuyard.policies.loader import is_baseline
from gpuyard.policies.policy import Baseline, Random, is_learned
from gpuyard.scenarios.documents import Document, Model

FORMAT = 2  # which stores each loss under its name
MAX_MB = 16
BUILT_IN = (*BASELINES, "random")
NOT_STATED = "not stated"


class PolicyRecord(Model):
    """`content` is the file in base64. For code, the hash is of its module, which is not kept."""

    kind: Literal["built-in", "safetensors", "onnx", "code"]
    name: str
    sha256: str | None
    content: str | None = None


class Training(Model):
    """As the policy file or the submitter states it. A rerun cannot check this."""

    method: str = Field(max_length=200)
    seed: int | None = None
    steps: NonNegativeInt | None = None
    cpu_hours: NonNegativeFloat | None = None
    scenarios: tuple[str, ...] = ()


class Result(Model):
    cost: float
    failed_gates: tuple[str, ...]
    per_seed: tuple[Score, ...]


class Entry(Model):
    """One policy's `results` on every scenario of one track or more."""

    format: Literal[1, 2]
    name: str = Field(min_length=1, max_length=60)
    suite_version: int
    suite_hash: str
    versions: dict[str, str]
    training: Training
    results: dict[str, Result]
    policy: PolicyRecord

    @property
    def is_verifiable(self) -> bool:
        """Code is never run, so nobody can check its numbers."""
        return self.policy.kind != "code"

    def text(self) -> str:
        """JSON with a line for each run, so that a pull request can be read."""
        return (
            self.model_dump_json()
            .replace('{"seed"', '\n{"seed"')
            .replace(',"policy"', ',\n"policy"')
            + "\n"
        )


def result_of(suite: Suite, scenario: str, scores: Sequence[Score]) -> Result:
    reference = suite.scenarios[scenario].reference([score.seed for score in scores])
    return Result(
        cost=rounded(cost([score.outcome() for score in scores], reference)),
        failed_gates=tuple(missed_gates(suite, scenario, scores)),
        per_seed=tuple(scores),
    )


def missed_gates(suite: Suite, scenario: str, scores: Sequence[Score]) -> dict[str, Gate]:
    case = suite.scenarios[scenario]
    ours = mean_measures([score.outcome() for score in scores])
    theirs = mean_measures(case.reference([score.seed for score in scores]))
    theirs |= dict.fromkeys(suite.ungated)
    return {key: gate for key, gate in gates(ours, theirs, case.tick).items() if not gate.passed}


def record_of(policy: Policy) -> PolicyRecord:
    if isinstance(policy, Baseline | Random):
        return PolicyRecord(kind="built-in", name=policy.name, sha256=None)
    content = read_bytes(policy.inputs[0], MAX_MB // 2) if policy.inputs else None
    digest = hashlib.sha256(content).hexdigest() if content is not None else None
    name = Path(policy.name).name  # without the submitter's folders
    if content is None or not is_learned(policy):
        return PolicyRecord(kind="code", name=name, sha256=digest)
    kind: Any = "onnx" if policy.inputs[0].suffix.lower() == ".onnx" else "safetensors"
    return PolicyRecord(
        kind=kind, name=name, sha256=digest, content=base64.b64encode(content).decode()
    )


@contextlib.contextmanager
def rerunnable(path: Path, record: PolicyRecord) -> Iterator[Policy | None]:
    """The entry's policy, or None for code, which is never imported."""
    if record.kind in ("code", "built-in"):
        yield load_policy(record.name) if record.kind == "built-in" else None
        return
    with temporary_folder() as folder:
        file = Path(folder, f"policy.{record.kind}")
        file.write_bytes(base64.b64decode(record.content or ""))
        try:
            yield load_policy(file)
        except InputError as error:
            raise InputError(str(error).replace(str(file), f"{path}: policy.content")) from None


def read_entry(path: Path) -> Entry:
    """Read a result file, and check all that can be checked without a rerun."""
    try:
        document = Document(str(path), json.loads(read_text(path, MAX_MB)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be a result file") from None
    entry = document.validate(Entry)
    known = suites()
    suite = known.get(entry.suite_version)
    if suite is None or suite.hash != entry.suite_hash:
        ours = ", ".join(f"{each.version} ({each.hash})" for each in known.values())
        cause = f"it is for suite {entry.suite_version} ({entry.suite_hash}), and this gpuyard has"
        raise document.error(("suite_hash",), f"{cause} {ours}; run it again")
    if fault := _tracks_fault(entry, suite):
        raise document.error(("results",), fault)
    for name, result in entry.results.items():
        if tuple(score.seed for score in result.per_seed) != suite.scenarios[name].seeds:
            raise document.error(("results", name, "per_seed"), "these are not the suite's seeds")
        kept = suite.scenarios[name].fair_share[0].measures.keys()
        if any(score.measures.keys() != kept for score in result.per_seed):
            raise document.error(("results", name, "per_seed"), f"expected {', '.join(kept)}")
        worked_out = result_of(suite, name, result.per_seed)
        if (
            not agree(result.cost, worked_out.cost)
            or result.failed_gates != worked_out.failed_gates
        ):
            cause = f"its seeds give the cost {worked_out.cost} and the failed gates "
            raise document.error(("results", name), f"{cause}{list(worked_out.failed_gates)}")
    if fault := trained_on_unseen(entry.training, suite):
        raise document.error(("training", "scenarios"), fault)
    if fault := _policy_fault(entry):
        raise document.error(("policy",), fault)
    return entry


def trained_on_unseen(training: Training, suite: Suite) -> str | None:
    for name in training.scenarios:
        if (case := suite.scenarios.get(Path(name).stem)) and case.unseen:
            return f"it was trained on {name}, which no entry may train on"
    return None


def _tracks_fault(entry: Entry, suite: Suite) -> str | None:
    """A track is entered whole, or an entry could leave out the scenarios where it is weak."""
    entered = [names for names in suite.tracks.values() if entry.results.keys() & names]
    wanted = [name for names in entered or suite.tracks.values() for name in names]
    return None if entry.results.keys() == set(wanted) else f"expected exactly {', '.join(wanted)}"


def _policy_fault(entry: Entry) -> str | None:
    record = entry.policy
    if (record.kind == "built-in" or entry.name in BUILT_IN) and not (
        record.kind == "built-in"
        and record.name == entry.name
        and (record.name in BUILT_IN or is_baseline(record.name))
    ):
        return "a built-in policy, and no other, goes by its own name"
    if record.kind in ("safetensors", "onnx"):
        try:
            content = base64.b64decode(record.content or "", validate=True)
        except ValueError:
            return "its content is not base64"
        if hashlib.sha256(content).hexdigest() != record.sha256:
            return "its content does not have this hash"
    return None
