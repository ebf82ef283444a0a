"""A training run's folder: its options, its checkpoint, and the best policy so far."""

import contextlib
import csv
import io
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import filelock
import yaml

from gpuyard.errors import InputError
from gpuyard.files import write_all
from gpuyard.policies.loader import POLICY_FILE
from gpuyard.policies.network import Features
from gpuyard.policies.policy import Learned, Scorer
from gpuyard.policies.storage import read_policy, read_tensors, save_policy, tensor_bytes
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.training.learner import Arrays
from gpuyard.training.migrations import KNOWN, migrate
from gpuyard.training.options import FORMAT as OPTIONS_FORMAT
from gpuyard.training.options import Options

FORMAT = 2
CHECKPOINT, OPTIONS, CURVE, READABLE = (
    "checkpoint.safetensors",
    "options.yaml",
    "curve.csv",
    "weights.txt",
)
FILES = (POLICY_FILE, CHECKPOINT, OPTIONS, CURVE, READABLE)


@dataclass
class Counters:
    """How far a run has come. `curve` has a row for each validation, and `home` is the working
    folder in which the run began. Its network reads `features`, whatever is added later."""

    updates: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validated_at: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    home: str = field(default_factory=os.getcwd)
    features: Features = field(default_factory=dict)

    def find(self, name: str) -> str:
        """A scenario's or a policy's name, as it was meant where the run began."""
        there = os.path.join(self.home, name)  # noqa: PTH118
        return there if Path(self.home) != Path.cwd() and os.path.exists(there) else name


class RunFolder:
    """Every file is replaced in one step, so a kill at any moment leaves a run that resumes."""

    def __init__(self, path: Path) -> None:
        self.path, self.policy = path, path / POLICY_FILE

    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT).exists()

    def open(self, resume: bool) -> tuple[Options | None, Counters, Arrays]:
        """The run to carry on, if any. One that was stopped before any update may be replaced."""
        if self.has_checkpoint():
            saved = self.load_checkpoint()
            if resume:
                return saved
            taken = saved[1].updates > 0
        else:
            taken = self.policy.exists() and not resume
        if taken:
            raise InputError(
                f"{self.path} has a run already; pass --resume, or choose another --out"
            )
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

    def save_options(self, options: Options) -> None:
        values = {"format": OPTIONS_FORMAT} | options.model_dump(mode="json")
        write_all(self.path, {OPTIONS: yaml.safe_dump(values, sort_keys=False)})

    def save_checkpoint(self, options: Options, counters: Counters, state: Arrays) -> None:
        header = {
            "kind": "checkpoint",
            "format": FORMAT,
            "options": options.model_dump(mode="json"),
            "tally": asdict(counters),
            # So that a version with more features can tell where this one's weights belong.
            "features": KNOWN,
        }
        write_all(self.path, {CHECKPOINT: tensor_bytes(state, header)})

    def load_checkpoint(self) -> tuple[Options, Counters, Arrays]:
        state, header = read_tensors(self.path / CHECKPOINT, "checkpoint", FORMAT)
        try:
            state, tally = migrate(state, header)
            return Options(**header["options"]), Counters(**tally), state
        except (KeyError, TypeError, ValueError):
            raise self.damaged() from None

    def damaged(self) -> InputError:
        return InputError(f"{self.path / CHECKPOINT}: damaged, or from another version of gpuyard")

    def best_score(self) -> float:
        """Read from the policy, which may be one update ahead of the checkpoint."""
        if not self.policy.exists():
            return float("inf")
        return read_policy(self.policy, "best").training.get("validation_score", float("inf"))

    def save_best(self, policy: Learned) -> None:
        save_policy(self.policy, policy)
        if isinstance(policy, Scorer) and not len(policy.weights.output):
            write_all(self.path, {READABLE: readable(policy)})

    def save_curve(self, counters: Counters) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, counters.curve[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(counters.curve)
        write_all(self.path, {CURVE: text.getvalue()})


def readable(policy: Scorer) -> str:
    """A linear score as a table, heaviest weight first."""
    rows = zip(policy.weights.linear.tolist(), CANDIDATE_FEATURES.items(), strict=True)
    lines = [
        f"{weight:+7.2f}  {name:20}  {meaning}"
        for weight, (name, meaning) in sorted(rows, key=lambda row: -abs(row[0]))
    ]
    rule = "with the highest sum is made" if policy.sampling_seed is None else "is drawn by softmax"
    return "\n".join([f"The move {rule}; waiting scores 0.", "", *lines, ""])
