"""A network as an ONNX model, which runs without its code or torch.

The model works in doubles wherever onnxruntime can. Its scores are then the same, once rounded, on
every processor and in every batch, so that a result can be verified elsewhere.
"""

import contextlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from gpuyard.agents.copies import copy_of
from gpuyard.errors import InputError
from gpuyard.policies.network import MASKED_SCORE, Features, open_session

PREFIX = "network."
# Numbers of decisions. Sizes of 0 and 1 are checked too, since the exporter assumes larger ones.
TRACED, CHECKED = 3, (1, 2, 9)


def trace(network: nn.Module, name: str, features: Features, reads: Sequence[str]) -> bytes:
    """The model, checked against the network on batches of several sizes."""
    try:
        return _trace(network, name, features, reads, torch.float64)
    except InputError:  # onnxruntime has some operators, such as GELU, in single precision only
        return _trace(network, name, features, reads, torch.float32)


def current_model(
    earlier: bytes, network: nn.Module, name: str, features: Features, reads: Sequence[str]
) -> bytes:
    """Tracing takes seconds, so an `earlier` model only gets the weights and buffers of now. A
    network whose scores depend on anything else that changes is traced again."""

    def renewed(model: bytes) -> bytes:
        model = _with_weights(model, network)
        _compare(model, _InPrecision(network, torch.float32), name, features, reads)
        return model

    if earlier:
        with contextlib.suppress(InputError):
            return renewed(earlier)
    return renewed(trace(network, name, features, reads))


def _with_weights(model: bytes, network: nn.Module) -> bytes:
    parsed = onnx.load_from_string(model)
    weights: dict[str, Tensor] = dict(network.named_parameters(remove_duplicate=False))
    weights |= dict(network.named_buffers(remove_duplicate=False))
    for stored in parsed.graph.initializer:
        if (weight := weights.get(stored.name.removeprefix(PREFIX))) is not None:
            array = weight.detach().cpu().numpy().astype(numpy_helper.to_array(stored).dtype)
            stored.CopyFrom(numpy_helper.from_array(array, stored.name))
    return parsed.SerializeToString()


def weights_in(model: bytes) -> dict[str, np.ndarray]:
    return {
        stored.name.removeprefix(PREFIX): numpy_helper.to_array(stored)
        for stored in onnx.load_from_string(model).graph.initializer
        if not onnx.external_data_helper.uses_external_data(stored)
    }


def checked_scores(
    network: nn.Module, name: str, features: Features, reads: Sequence[str]
) -> dict[int, np.ndarray]:
    """Its scores for random inputs, by the number of decisions in them."""
    return {count: _scores(network, name, _example(features, reads, count)) for count in CHECKED}


def export_module(module: nn.Module, name: str, inputs: tuple[Any, ...], **options: Any) -> Any:
    try:
        with _quietly():
            program: Any = torch.onnx.export(
                module, inputs, output_names=["scores"], dynamo=True, verbose=False, **options
            )
    except Exception as error:  # the exporter's passes and the user's code may raise anything
        raise InputError(f"{name}: PyTorch cannot export it: {first_line(error)}") from error
    model = program.model_proto
    for node in [*model.graph.node, *(node for each in model.functions for node in each.node)]:
        del node.metadata_props[:]  # stack traces, with the paths of the author's files
    return model


def first_line(error: BaseException) -> str:
    return (str(error.__cause__ or error).strip() or type(error).__name__).splitlines()[0]


class _InPrecision(nn.Module):
    """The model's inputs and scores are single precision, whatever it works in."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = copy_of(network).to("cpu", dtype).eval(), dtype

    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        cast = {key: x.to(self.dtype) if x.is_floating_point() else x for key, x in obs.items()}
        return self.network(cast).reshape(-1).float()


def _trace(
    network: nn.Module, name: str, features: Features, reads: Sequence[str], dtype: torch.dtype
) -> bytes:
    module = _InPrecision(network, dtype).eval()
    with torch.no_grad():  # a network that starts by scoring 0 would pass any check
        for weight in module.parameters():
            weight.add_(torch.randn(weight.shape, generator=torch.Generator().manual_seed(0)) / 10)
    checked_scores(module, name, features, reads)
    example, any_size = _example(features, reads, TRACED), torch.export.Dim.DYNAMIC
    model = export_module(
        module,
        name,
        (),
        kwargs={"obs": example},
        input_names=list(example),
        dynamic_shapes={"obs": {key: {int("__" in key): any_size} for key in example}},
        optimize=False,  # it would fold the weights into constants
    ).SerializeToString()
    _compare(model, module, name, features, reads)
    return model


def _compare(
    model: bytes, module: nn.Module, name: str, features: Features, reads: Sequence[str]
) -> None:
    for count, scores in checked_scores(module, name, features, reads).items():
        inputs = {key: x.numpy() for key, x in _example(features, reads, count).items()}
        try:
            ours = open_session(model).run(None, inputs)[0].clip(MASKED_SCORE)
            np.testing.assert_allclose(ours, scores.clip(MASKED_SCORE), 1e-3, 1e-3)
        except Exception as error:  # onnxruntime's errors share no other base
            raise InputError(
                f"{name}: its ONNX model does not give its scores, as happens when `forward` draws "
                f"random numbers, branches, or takes a size with len(): {first_line(error)}"
            ) from error


def _scores(module: nn.Module, name: str, obs: dict[str, Tensor]) -> np.ndarray:
    try:
        with torch.no_grad():
            scores = module(obs).reshape(-1).numpy()
    except Exception as error:  # the user's network may raise anything
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"{name}: forward(obs) fails, given {', '.join(obs)}: {cause}") from error
    if len(scores) != (count := len(obs["candidate"])):
        raise InputError(f"{name}: it gives {len(scores)} scores for {count} candidates")
    return scores


def _example(features: Features, reads: Sequence[str], decisions: int) -> dict[str, Tensor]:
    """Random inputs, in which no two tables are equally long unless there is one decision."""
    rng, obs = np.random.default_rng(decisions), {}
    obs["cluster"] = rng.random((decisions, len(features["cluster"])), np.float32)
    for number, table in enumerate(("candidate", *reads), 1):
        count = 1 + (decisions - 1) * (1 + number)
        if table in features:
            obs[table] = rng.random((count, len(features[table])), np.float32)
            obs[f"{table}_batch"] = np.sort(np.arange(count) % decisions)
        else:
            ends = table.split("__")[::2]
            obs[table] = np.stack([rng.integers(len(obs[end]), size=count - 1) for end in ends])
    return {key: torch.from_numpy(array) for key, array in obs.items()}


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
