"""Fair share on the test windows of each real-log scenario. Prints Markdown.

    python -m benchmarks.real_logs [NAME...]

It shows that queues form and drain, and how close a window with its lead-in comes to the same
days in a replay of the whole log. No other policy is played.
"""

import sys

import numpy as np

import gpuyard
from gpuyard.metrics.measures import measure, waits_of
from gpuyard.scenarios import Scenario, tracks
from gpuyard.scenarios.durations import DAY, spoken
from gpuyard.scenarios.seeds import TEST_SEEDS
from gpuyard.sim.run import Run


def time_with_no_queue(run: Run) -> float:
    """The fraction of the measured minutes at which no job is waiting for its first start."""
    spec, submit = run.scenario.spec, run.jobs["submit"].to_numpy()
    minutes = np.arange(spec.warmup, spec.horizon, 60)
    started = np.sort(submit + waits_of(run)[1])
    waiting = np.searchsorted(submit, minutes, "right") - np.searchsorted(started, minutes, "right")
    return float(np.mean(waiting == 0))


def under_fair_share(scenario: Scenario) -> tuple[float, float, float]:
    """Occupancy, the p90 wait and the time with no queue, each a mean over the test windows."""
    rows = []
    for seed in scenario.independent_seeds(TEST_SEEDS):
        run = Run.start(scenario, seed)
        gpuyard.load_policy("fair-share").play(run)
        measures = measure(run)
        rows.append((measures["occupancy"], measures["wait_p90"], time_with_no_queue(run)))
    return tuple(np.mean(rows, axis=0))


def main(names: list[str]) -> None:
    print("| scenario | occupancy | wait, p90 | no queue | whole log: occupancy | wait, p90 |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in names or sorted(tracks()["real-logs"]):
        scenario = gpuyard.load_scenario(name)
        whole_weeks = -(-scenario.windows()[-1].start // (7 * DAY)) * 7 * DAY
        whole = gpuyard.load_scenario(name, {"workload.windows.lead_in": whole_weeks})
        (occupancy, wait, empty), (*exact, _) = map(under_fair_share, (scenario, whole))
        print(
            f"| `{name}` | {occupancy:.2f} | {spoken(wait)} | {empty:.0%} "
            f"| {exact[0]:.2f} | {spoken(exact[1])} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
