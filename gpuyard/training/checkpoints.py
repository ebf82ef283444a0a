"""A training run's folder: its options, its checkpoint, and its best and its last policy."""

import contextlib
import csv
import io
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
import yaml

from gpuyard.errors import InputError
from gpuyard.files import read_text, write_all
from gpuyard.policies.loader import CHECKPOINT_FILE, POLICY_FILE
from gpuyard.policies.network import Features
from gpuyard.policies.policy import Learned, Scorer
from gpuyard.policies.storage import read_policy, read_tensors, save_policy, tensor_bytes
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.training.config import FORMAT as OPTIONS_FORMAT
from gpuyard.training.learner import Arrays
from gpuyard.training.migrations import KNOWN, migrate
from gpuyard.training.options import OPTIONS_OF, Options

FORMAT = 3
OPTIONS, CURVE, PICTURE, READABLE = "options.yaml", "curve.csv", "curve.svg", "weights.txt"
LAST = "last.safetensors"
FILES = (POLICY_FILE, LAST, CHECKPOINT_FILE, OPTIONS, CURVE, PICTURE, READABLE)


@dataclass
class Counters:
    """How far a run has come. `seconds` are of training alone, `curve` has a row for each
    validation, and `home` is the working folder in which the run began. Its network reads
    `features`, whatever is added later."""

    updates: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validated_at: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    home: str = field(default_factory=os.getcwd)
    features: Features = field(default_factory=dict)

    def is_finished(self, options: Options) -> bool:
        return self.updates > 0 and options.progress(self.steps, self.seconds) >= 1

    def find(self, name: str) -> str:
        """A scenario's or a policy's name, as it was meant where the run began."""
        there = os.path.join(self.home, name)  # noqa: PTH118
        return there if Path(self.home) != Path.cwd() and os.path.exists(there) else name


class RunFolder:
    """Every file is replaced in one step, so a kill at any moment leaves a run that resumes."""

    def __init__(self, path: Path) -> None:
        self.path, self.policy = path, path / POLICY_FILE

    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT_FILE).exists()

    def open(self, resume: bool) -> tuple[Options | None, Counters, Arrays]:
        """The run to carry on, if any. One that was stopped before any update may be replaced."""
        if self.has_checkpoint():
            saved = self.load_checkpoint()
            self._refuse_edited_options()
            if resume:
                return saved
            if saved[1].updates > 0:
                raise InputError(
                    f"{self.path} has a run already; pass --resume, or choose another --out"
                )
        elif self.policy.exists():
            raise InputError(
                f"{self.path} has a policy, and no checkpoint to resume from; choose another "
                f"--out, with --init {self.path} to go on from that policy"
            )
        elif taken := [name for name in FILES if os.path.lexists(self.path / name)]:
            raise InputError(f"{self.path / taken[0]} is not a run's; choose another --out")
        return None, Counters(), {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"{self.path}: another run is training there; choose another --out"
            ) from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot write there: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def _refuse_edited_options(self) -> None:
        """It is written again when a run resumes, and is the one file here that invites edits."""
        path, header = self.path / OPTIONS, self._read_checkpoint()[1]
        written = _options_text(header["options"], OPTIONS_FORMAT if header["format"] > 2 else 1)
        if path.exists() and read_text(path, 1) != written:
            raise InputError(
                f"{path} has been changed since `gpuyard train` wrote it; move it away, and give "
                "it as --config"
            )

    def save_checkpoint(
        self, options: Options, counters: Counters, state: Arrays, with_options: bool = False
    ) -> None:
        values = options.model_dump(mode="json")
        header = {
            "kind": "checkpoint",
            "format": FORMAT,
            "options": values,
            "tally": asdict(counters),
            "finished": counters.is_finished(options),
            # So that a version with more features can tell where this one's weights belong.
            "features": KNOWN,
        }
        files: dict[str, str | bytes] = {CHECKPOINT_FILE: tensor_bytes(state, header)}
        if with_options:
            files[OPTIONS] = _options_text(values, OPTIONS_FORMAT)
        write_all(self.path, files)

    def _read_checkpoint(self) -> tuple[Arrays, Any]:
        return read_tensors(self.path / CHECKPOINT_FILE, "checkpoint", FORMAT)

    def load_checkpoint(self) -> tuple[Options, Counters, Arrays]:
        state, header = self._read_checkpoint()
        try:
            options, tally, state = migrate(state, header)
            return OPTIONS_OF[options["algo"]](**options), Counters(**tally), state
        except (KeyError, TypeError, ValueError):
            raise self.damaged() from None

    def damaged(self) -> InputError:
        return InputError(
            f"{self.path / CHECKPOINT_FILE}: damaged, or from another version of gpuyard"
        )

    def best(self) -> Learned | None:
        """It may be some updates ahead of the checkpoint."""
        return read_policy(self.policy, "best") if self.policy.exists() else None

    def save_best(self, policy: Learned) -> None:
        save_policy(self.policy, policy)
        if isinstance(policy, Scorer) and not len(policy.weights.output):
            write_all(self.path, {READABLE: readable(policy)})
        else:
            (self.path / READABLE).unlink(missing_ok=True)  # that of a linear start

    def save_last(self, policy: Learned) -> None:
        save_policy(self.path / LAST, policy)

    def save_curve(self, counters: Counters) -> None:
        text = io.StringIO()
        columns = dict.fromkeys(key for row in counters.curve for key in row)
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(counters.curve)
        write_all(self.path, {CURVE: text.getvalue()})


def _options_text(values: dict[str, Any], version: int) -> str:
    return yaml.safe_dump({"format": version} | values, sort_keys=False)


def readable(policy: Scorer) -> str:
    """A linear score as a table, heaviest weight first."""
    rows = zip(policy.weights.linear.tolist(), CANDIDATE_FEATURES.items(), strict=True)
    lines = [
        f"{weight:+7.2f}  {name:20}  {meaning}"
        for weight, (name, meaning) in sorted(rows, key=lambda row: -abs(row[0]))
    ]
    rule = "with the highest sum is made" if policy.sampling_seed is None else "is drawn by softmax"
    return "\n".join([f"The move {rule}; waiting scores 0.", "", *lines, ""])
