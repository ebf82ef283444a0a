"""TensorBoard logs. Fair share is a second run with the same tags, so it shows as a line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from gpuyard.metrics import Measures
from gpuyard.reports.wording import TERMS
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.validation import ValidationResult, Validator


class TensorBoardLog:
    def __init__(self, folder: Path, steps: int) -> None:
        # After a resume, what was logged past the checkpoint is dropped.
        self._agent, self._reference = (
            SummaryWriter(str(folder / name), purge_step=steps + 1 if steps else None)
            for name in ("agent", "fair-share")
        )

    def update(self, steps: int, figures: dict[str, float]) -> None:
        for name, value in figures.items():
            self._agent.add_scalar(f"train/{name}", value, steps)

    def validation(
        self, steps: int, validator: Validator, results: Sequence[ValidationResult]
    ) -> None:
        for scenario, result, fair_share in zip(
            validator.scenarios, results, validator.fair_share, strict=True
        ):
            ones = result.parts * 0 + 1
            _write(self._agent, steps, scenario.name, result.cost, result.parts, result.measures)
            _write(self._reference, steps, scenario.name, 1.0, ones, fair_share)

    def close(self) -> None:
        self._agent.close()
        self._reference.close()


def _write(
    writer: SummaryWriter, steps: int, name: str, cost: float, parts: np.ndarray, means: Measures
) -> None:
    values: Measures = {"cost": cost}
    values |= {f"cost_{loss}": part for loss, part in zip(LOSSES, parts, strict=True)}
    for key, value in (values | {key: means[key] for key in TERMS}).items():
        if value is not None and not np.isnan(value):
            writer.add_scalar(f"{name}/{key}", value, steps)
    writer.flush()
