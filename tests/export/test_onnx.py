"""A policy exported as ONNX decides as the original does."""

import json

import onnx
import pytest

import gpuyard
from tests.building import generated, play
from tests.command import gpuyard_in


@pytest.mark.parametrize("name", ["pretrained", "tuned-linear"])
def test_the_same_schedule_over_a_whole_episode(tmp_path, name):
    gpuyard_in(tmp_path, f"export {name} --out p.onnx")
    model = onnx.load(tmp_path / "p.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "count"
    features = json.loads(model.metadata_props[0].value)["features"]
    assert features["candidate"] == list(gpuyard.CANDIDATE_FEATURES)
    assert play(generated(), tmp_path / "p.onnx").events == play(generated(), name).events


def test_wrong_files_and_policies_are_refused(tmp_path):
    with pytest.raises(gpuyard.InputError, match="fifo is not a learned policy"):
        gpuyard.export_onnx("fifo", tmp_path / "p.onnx")
    (tmp_path / "p.onnx").write_text("no model")
    with pytest.raises(gpuyard.InputError, match="not an ONNX model"):
        gpuyard.load_policy(tmp_path / "p.onnx")


def test_a_model_cannot_read_weights_from_another_file(tmp_path, monkeypatch):
    """A leaderboard entry is one file, and all of it is hashed."""
    monkeypatch.chdir(tmp_path)
    model = onnx.load(gpuyard.export_onnx("pretrained", "p.onnx"))
    onnx.save(model, "p.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    with pytest.raises(gpuyard.InputError, match="not an ONNX model"):
        gpuyard.load_policy("p.onnx")
