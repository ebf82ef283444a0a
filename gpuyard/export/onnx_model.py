"""A learned policy as an ONNX graph, built from its weights, so that it needs no torch."""

import json
import os
from pathlib import Path

from gpuyard import __version__
from gpuyard.errors import InputError, needs_extra
from gpuyard.files import write_all
from gpuyard.policies import PolicyLike, load_policy
from gpuyard.policies.policy import is_learned
from gpuyard.policies.storage import KEY, policy_header
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS

OPSET, IR_VERSION = 17, 8
# (operator, inputs, output), as `policies.scoring.score` computes them.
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


def export_onnx(policy: PolicyLike, out: str | os.PathLike[str]) -> Path:
    """Write a learned policy as an ONNX file, which every command accepts as a policy."""
    with needs_extra("onnx"):
        from onnx import TensorProto, helper, numpy_helper
    loaded, out = load_policy(policy), Path(out)
    if not is_learned(loaded):
        raise InputError(f"{loaded.name} is not a learned policy; `train --algo imitate` makes one")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name must end in .onnx")
    steps = NETWORK if len(loaded.weights.output) else LINEAR
    arrays = loaded.weights._asdict()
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
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="gpuyard",
        producer_version=__version__,
    )
    helper.set_model_props(model, {KEY: json.dumps(policy_header(loaded))})
    write_all(out.parent, {out.name: model.SerializeToString()}, loaded.inputs)
    return out
