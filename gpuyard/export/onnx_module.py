"""Any `torch.nn.Module` that scores candidates, as an ONNX graph."""

import inspect
from typing import Any

import numpy as np
import torch

from gpuyard.agents.copies import copy_of
from gpuyard.agents.tracing import export_module, first_line
from gpuyard.envs.transitions import MAX_CANDIDATES
from gpuyard.errors import InputError
from gpuyard.policies.network import open_session
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS

TRACED_COUNT, CHECKED_COUNTS = 5, (1, 2, 7, MAX_CANDIDATES)


class _Scores(torch.nn.Module):
    """Gives every module the file's two inputs, and one score for each candidate as its output."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module
        self.takes_cluster, self.scores_waiting = _takes_cluster(module), False

    def forward(self, candidates: torch.Tensor, cluster: torch.Tensor) -> torch.Tensor:
        inputs = (candidates, cluster) if self.takes_cluster else (candidates,)
        found = self.module(*inputs)
        # An actor-critic gives its value too, and some give a distribution.
        found = found[0] if isinstance(found, tuple | list) else found
        scores = (found if isinstance(found, torch.Tensor) else found.logits).reshape(-1).float()
        # In the file waiting scores 0, and a constant added to all scores changes no choice.
        return scores[1:] - scores[0] if self.scores_waiting else scores


def module_graph(module: torch.nn.Module, name: str) -> Any:
    """The model, checked against the module for several numbers of candidates."""
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise InputError(
            f"{name}: PyTorch exports no TorchScript; give the module that it came from"
        )
    try:
        scores = _Scores(copy_of(_unwrapped(module))).to("cpu", torch.float32).eval()
    except Exception as error:  # it may hold anything
        raise InputError(f"{name}: it cannot be copied: {first_line(error)}") from error
    count = len(_run(scores, name, TRACED_COUNT))
    if count not in (TRACED_COUNT, 1 + TRACED_COUNT):
        raise InputError(
            f"{name}: it gives {count} numbers for {TRACED_COUNT} candidates; "
            "give a score for each, with or without one for waiting first"
        )
    scores.scores_waiting = count > TRACED_COUNT
    model = export_module(
        scores,
        name,
        tuple(map(torch.from_numpy, _inputs(TRACED_COUNT).values())),
        input_names=["candidates", "cluster"],
        dynamic_shapes=({0: torch.export.Dim.DYNAMIC}, None),
    )
    _check(model, scores, name)
    return model


def _unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    """Without what `torch.compile` and the parallel wrappers put around it."""
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    return _unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module  # type: ignore[arg-type]


def _takes_cluster(module: torch.nn.Module) -> bool:
    """A second parameter with a default, such as a mask or a temperature, is not the cluster."""
    others = list(inspect.signature(module.forward).parameters.values())[1:2]
    return any(
        each.name == "cluster"
        or (each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD)
        for each in others
    )


def _inputs(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(count)
    shapes = {"candidates": (count, CANDIDATE_COLUMNS), "cluster": (CLUSTER_COLUMNS,)}
    return {name: rng.random(shape, np.float32) for name, shape in shapes.items()}


def _run(scores: _Scores, name: str, count: int) -> np.ndarray:
    try:
        with torch.no_grad():
            return scores(*map(torch.from_numpy, _inputs(count).values())).numpy()
    except Exception as error:  # the user's module may raise anything
        raise InputError(
            f"{name}: it fails on `candidates` of {count} x {CANDIDATE_COLUMNS} and `cluster` of "
            f"{CLUSTER_COLUMNS}: {first_line(error)}"
        ) from error


def _check(model: Any, scores: _Scores, name: str) -> None:
    for count in CHECKED_COUNTS:
        expected = _run(scores, name, count)
        try:
            session = open_session(model.SerializeToString())
            np.testing.assert_allclose(session.run(None, _inputs(count))[0], expected, 1e-3, 1e-3)
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(
                f"{name}: for {count} candidates its ONNX graph does not give its scores, "
                f"as happens when `forward` draws random numbers or branches: {first_line(error)}"
            ) from error
