"""A training run's folder: its options, its checkpoint, and the best policy so far."""

import csv
import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from gpuyard.errors import InputError
from gpuyard.files import write_all
from gpuyard.policies.loader import POLICY_FILE
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import read_policy, read_tensors, save_policy, tensor_bytes
from gpuyard.sim.observation.feature_names import CANDIDATE_FEATURES, CLUSTER_FEATURES
from gpuyard.training.learner import Arrays
from gpuyard.training.options import FORMAT as OPTIONS_FORMAT
from gpuyard.training.options import Options

FORMAT = 1
CHECKPOINT, OPTIONS, CURVE, READABLE = (
    "checkpoint.safetensors",
    "options.yaml",
    "curve.csv",
    "weights.txt",
)
FILES = (POLICY_FILE, CHECKPOINT, OPTIONS, CURVE, READABLE)


@dataclass
class Tally:
    """How far a run has come. `curve` has a row for each validation."""

    updates: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validated_at: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)


class Folder:
    """Every file is replaced in one step, so a kill at any moment leaves a run that resumes."""

    def __init__(self, path: Path) -> None:
        self.path, self.policy = path, path / POLICY_FILE

    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT).exists()

    def save_options(self, options: Options) -> None:
        values = {"format": OPTIONS_FORMAT} | options.model_dump(mode="json")
        write_all(self.path, {OPTIONS: yaml.safe_dump(values, sort_keys=False)})

    def save_checkpoint(self, options: Options, tally: Tally, state: Arrays) -> None:
        header = {
            "kind": "checkpoint",
            "format": FORMAT,
            "options": options.model_dump(mode="json"),
            "tally": asdict(tally),
            # So that a version with more features can tell where this one's weights belong.
            "features": {"candidate": list(CANDIDATE_FEATURES), "cluster": list(CLUSTER_FEATURES)},
        }
        write_all(self.path, {CHECKPOINT: tensor_bytes(state, header)})

    def load_checkpoint(self) -> tuple[Options, Tally, Arrays]:
        state, header = read_tensors(self.path / CHECKPOINT, "checkpoint", FORMAT)
        try:
            return Options(**header["options"]), Tally(**header["tally"]), state
        except (KeyError, TypeError, ValueError):
            raise self.damaged() from None

    def damaged(self) -> InputError:
        return InputError(f"{self.path / CHECKPOINT}: damaged, or from another version of gpuyard")

    def best_score(self) -> float:
        """Read from the policy, which may be one update ahead of the checkpoint."""
        if not self.policy.exists():
            return float("inf")
        return read_policy(self.policy, "best").training.get("validation_score", float("inf"))

    def save_best(self, weights: Weights, training: dict[str, Any]) -> None:
        save_policy(self.policy, Scorer("best", weights, training))
        if not len(weights.output):
            write_all(self.path, {READABLE: readable(weights)})

    def save_curve(self, tally: Tally) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, tally.curve[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(tally.curve)
        write_all(self.path, {CURVE: text.getvalue()})


def readable(weights: Weights) -> str:
    """A linear score as a table, heaviest weight first."""
    rows = zip(weights.linear.tolist(), CANDIDATE_FEATURES.items(), strict=True)
    lines = [
        f"{weight:+7.2f}  {name:20}  {meaning}"
        for weight, (name, meaning) in sorted(rows, key=lambda row: -abs(row[0]))
    ]
    return "\n".join(["The move with the highest sum is made; waiting scores 0.", "", *lines, ""])
