"""Any `torch.nn.Module` that scores candidates, as an ONNX graph."""

import contextlib
import copy
import inspect
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime
import torch

from gpuyard.envs.transitions import MAX_CANDIDATES
from gpuyard.errors import InputError
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS

TRACED_COUNT, CHECKED_COUNTS = 5, (1, 2, 7, MAX_CANDIDATES)


class _Scores(torch.nn.Module):
    """Gives every module the file's two inputs, and one score for each candidate as its output."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module
        self.takes_cluster = len(inspect.signature(module.forward).parameters) > 1
        self.scores_waiting = False

    def forward(self, candidates: torch.Tensor, cluster: torch.Tensor) -> torch.Tensor:
        inputs = (candidates, cluster) if self.takes_cluster else (candidates,)
        scores = self.module(*inputs).reshape(-1)
        # In the file waiting scores 0, and a constant added to all scores changes no choice.
        return scores[1:] - scores[0] if self.scores_waiting else scores


def module_graph(module: torch.nn.Module, name: str) -> Any:
    """The model, checked against the module for several numbers of candidates."""
    scores = _Scores(copy.deepcopy(module)).to("cpu", torch.float32).eval()
    count = len(_run(scores, name, TRACED_COUNT))
    if count not in (TRACED_COUNT, 1 + TRACED_COUNT):
        raise InputError(
            f"{name}: it gives {count} numbers for {TRACED_COUNT} candidates; "
            "give a score for each, with or without one for waiting first"
        )
    scores.scores_waiting = count > TRACED_COUNT
    try:
        with _quietly():
            program: Any = torch.onnx.export(
                scores,
                tuple(map(torch.from_numpy, _inputs(TRACED_COUNT).values())),
                input_names=["candidates", "cluster"],
                output_names=["scores"],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC}, None),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"{name}: PyTorch cannot export it: {_cause(error)}") from error
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of the author's files
    _check(model, scores, name)
    return model


def _inputs(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(count)
    shapes = {"candidates": (count, CANDIDATE_COLUMNS), "cluster": CLUSTER_COLUMNS}
    return {name: rng.random(shape, np.float32) for name, shape in shapes.items()}


def _run(scores: _Scores, name: str, count: int) -> np.ndarray:
    try:
        with torch.no_grad():
            return scores(*map(torch.from_numpy, _inputs(count).values())).numpy()
    except Exception as error:  # the user's module may raise anything
        raise InputError(
            f"{name}: it fails on `candidates` of {count} x {CANDIDATE_COLUMNS} and `cluster` of "
            f"{CLUSTER_COLUMNS}: {_cause(error)}"
        ) from error


def _check(model: Any, scores: _Scores, name: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    for count in CHECKED_COUNTS:
        expected = _run(scores, name, count)
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            np.testing.assert_allclose(session.run(None, _inputs(count))[0], expected, 1e-3, 1e-3)
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(
                f"{name}: for {count} candidates its ONNX graph does not give its scores, "
                f"as happens when `forward` draws random numbers or branches: {_cause(error)}"
            ) from error


def _cause(error: BaseException) -> str:
    return (str(error.__cause__ or error).strip() or type(error).__name__).splitlines()[0]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of torchvision's absence, and of its own use of deprecated names."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
