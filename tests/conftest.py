import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side on tiny tables, where OpenMP's threads only get in the way.
# Polars keeps its own, as it does for a user: some faults show only on several threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# The public job logs, so that no test downloads one.
os.environ.setdefault("GPUYARD_DATA", str(Path(__file__).parents[2] / "shared" / "traces"))
# Despite its name, the first keeps Ray on loopback on every system.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

settings.register_profile(
    "quick",
    max_examples=int(os.environ.get("EXAMPLES", "60")),
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
pytest.register_assert_rewrite("tests.checker")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has the job logs and the servers, so a skip there is a fault. It has no GPU."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("cuda"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def slurm_server():
    """Tests that use it go in the xdist group `slurm`, so that it starts once."""
    from tests.servers import slurm

    if missing := slurm.missing_programs():
        pytest.skip(f"Slurm is not installed: there is no {missing[0]}")
    with slurm.local_slurm(2, "JobSubmitPlugins=lua") as server:
        yield server
