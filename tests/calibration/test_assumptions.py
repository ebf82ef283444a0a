"""What a calibrated scenario says that it assumes."""

import gpuyard
from tests.calibration.logs import calibrated, recorded_log


def test_a_fitted_policy_replaces_the_assumed_one_among_the_assumptions(tmp_path):
    assumed = ["All GPUs are alike.", "Today's policy is easy-backfill, as assumed."]
    result = calibrated(tmp_path, recorded_log("fifo", every=600), assumptions=assumed)
    written = gpuyard.load_scenario(tmp_path / "out/today.yaml").spec.assumed
    assert result["assumed"] == [*written] == [assumed[0], "Today's policy is fifo, as fitted."]
