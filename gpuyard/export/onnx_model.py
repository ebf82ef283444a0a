"""A learned policy as an ONNX graph. Our own network is built from its weights, without torch."""

import dataclasses
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from gpuyard import __version__
from gpuyard.envs.guards import check_guards
from gpuyard.errors import InputError, needs_extra
from gpuyard.outputs import check_replaceable, claimed
from gpuyard.policies import PolicyLike, load_policy
from gpuyard.policies.network import Network
from gpuyard.policies.policy import Function, Learned, Scorer, is_learned
from gpuyard.policies.sb3_model import SB3Policy
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import KEY, header_text, policy_header, sealed
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS

OPSET, IR_VERSION = 17, 8
# (operator, inputs, output), as `policies.scorer.score` computes them.
LINEAR = [("MatMul", ["candidates", "linear"], "scores")]
NETWORK = [
    ("MatMul", ["cluster", "cluster_weights"], "from_cluster"),
    ("Add", ["from_cluster", "first_bias"], "shared"),
    ("Gemm", ["candidates", "candidate", "shared"], "first_sum"),
    ("Relu", ["first_sum"], "first"),
    ("Gemm", ["first", "hidden", "second_bias"], "second_sum"),
    ("Relu", ["second_sum"], "second"),
    ("MatMul", ["second", "output"], "from_layers"),
    ("MatMul", ["candidates", "linear"], "from_linear"),
    ("Add", ["from_linear", "from_layers"], "scores"),
]


def export_onnx(
    policy: PolicyLike,
    out: str | os.PathLike[str],
    *,
    sample: bool | None = None,
    guards: Iterable[str] | None = None,
    predicts: bool | None = None,
) -> Path:
    """Write a learned policy as an ONNX file, which every command accepts as a policy.

    `policy` may be any `torch.nn.Module` whose `forward(candidates)` or `forward(candidates,
    cluster)` takes one decision's live rows, and gives a score for each. Waiting scores 0, unless
    it gives one more score, first, for that. With `sample`, the file's policy draws its actions
    from the softmax of the scores. A module must be given it, and the `guards` and `predicts` of
    the environment that trained it. A Stable-Baselines3 model, or one of ours, brings its own.
    """
    with needs_extra("onnx"):
        from onnx import helper, load_from_string
    loaded, out = load_policy(policy), Path(out)
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name must end in .onnx")
    check_replaceable(out.parent, "export", [out.name])
    described: Learned
    if isinstance(loaded, Network):
        model, described = load_from_string(loaded.model), loaded
    elif is_learned(loaded) and isinstance(loaded, Scorer):
        model, described = _network_graph(loaded.weights), loaded
    elif isinstance(loaded, SB3Policy):
        model = _module_graph(module := loaded.module, loaded.name)
        kept = {key: getattr(loaded, key) for key in ("sampling_seed", "guards", "predicts")}
        described = Scorer(loaded.name, Weights.zeros(), **kept)
    elif isinstance(loaded, Function) and _is_module(module := cast(Any, loaded.function)):
        if sample is None:
            raise InputError(
                f"{loaded.name}: say how it acts. Give sample=True (--sample) if it was trained "
                "drawing its actions, as in PPO, or sample=False (--greedy) to take the best"
            )
        model, described = _module_graph(module, loaded.name), Scorer(loaded.name, Weights.zeros())
    else:
        raise InputError(
            f"{loaded.name} is not a learned policy or a torch.nn.Module; "
            "`train --algo imitate` makes one"
        )
    if sample is not None:
        seed = (described.sampling_seed or 0) if sample else None
        described = dataclasses.replace(described, sampling_seed=seed)
    if guards is not None:
        described = dataclasses.replace(described, guards=check_guards(guards))
    if predicts is not None:
        described = dataclasses.replace(described, predicts=bool(predicts))
    header = policy_header(described)
    if not is_learned(loaded):
        header["architecture"] = {"name": type(module).__name__}
    helper.set_model_props(model, {KEY: header_text(header)})
    with claimed(out.parent, "export", [out.name], loaded.inputs) as write:
        write({out.name: sealed(model.SerializeToString())})
    return out


def _module_graph(module: Any, name: str) -> Any:
    with needs_extra("onnx"):
        from gpuyard.export.onnx_module import module_graph

        return module_graph(module, name)


def _is_module(value: Any) -> bool:
    """Whoever made one has imported torch already."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def _network_graph(weights: Weights) -> Any:
    from onnx import TensorProto, helper, numpy_helper

    steps = NETWORK if len(weights.output) else LINEAR
    arrays = weights._asdict()
    arrays["cluster_weights"] = arrays.pop("cluster")
    used = {name for _, inputs, _ in steps for name in inputs}
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, [output]) for operator, inputs, output in steps],
        "policy",
        [
            helper.make_tensor_value_info(
                "candidates", TensorProto.FLOAT, ["count", CANDIDATE_COLUMNS]
            ),
            helper.make_tensor_value_info("cluster", TensorProto.FLOAT, [CLUSTER_COLUMNS]),
        ],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["count"])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items() if name in used],
    )
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="gpuyard",
        producer_version=__version__,
    )
