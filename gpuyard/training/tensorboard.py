"""TensorBoard logs. Fair share is a second run with the same tags, so it shows as a line."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gpuyard.errors import InputError
from gpuyard.metrics import Measures
from gpuyard.reports.wording import TERMS
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.training.validation import ValidationResult, Validator


class TensorBoardLog:
    def __init__(self, folder: Path, steps: int) -> None:
        self._agent, self._reference = (
            _EventFile(folder / name, steps) for name in ("agent", "fair-share")
        )

    def update(self, steps: int, metrics: dict[str, float]) -> None:
        self._agent.add(steps, "train", metrics)

    def validation(
        self, steps: int, validator: Validator, results: Sequence[ValidationResult]
    ) -> None:
        for scenario, result, fair_share in zip(
            validator.scenarios, results, validator.fair_share, strict=True
        ):
            ours = _metrics(result.standing.cost, result.parts, result.measures)
            self._agent.add(steps, scenario.name, ours)
            self._reference.add(steps, scenario.name, _metrics(1, result.parts * 0 + 1, fair_share))


class _EventFile:
    """Written in the caller's thread, so that a stop loses nothing and a full disk is an error
    there. PyTorch's `SummaryWriter` has a thread of its own, which dies with a traceback."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._append(Event(file_version="brain.Event:2"))
        if steps:  # after a resume, what was logged past the checkpoint is dropped
            self._append(Event(step=steps + 1, session_log=SessionLog(status=SessionLog.START)))

    def add(self, steps: int, group: str, metrics: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=f"{group}/{k}", simple_value=v) for k, v in metrics.items()]
        self._append(Event(step=steps, summary=Summary(value=values)))

    def _append(self, event: Event) -> None:
        event.wall_time = time.time()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise InputError(f"{self._path.parent}: cannot write there: {error.strerror}") from None


def _metrics(cost: float, parts: np.ndarray, means: Measures) -> dict[str, float]:
    values: Measures = {"cost": cost}
    values |= {f"cost_{loss}": part for loss, part in zip(LOSSES, parts, strict=True)}
    values |= {key: means.get(key) for key in TERMS}
    return {key: each for key, each in values.items() if each is not None and not np.isnan(each)}
