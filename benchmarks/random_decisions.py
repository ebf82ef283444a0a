"""Random legal actions, with every run's files put through the independent checker.

From the repository's root: python -m benchmarks.random_decisions [DECISIONS]

Each round plays a generated built-in scenario for a few days, and then some of the tests' small
random scenarios, which mix every rule. It stops at the first run that the checker refuses.
Ctrl-C ends it early, with the figures so far.
"""

import contextlib
import gc
import itertools
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import gpuyard
from gpuyard.eval.simulation import run_files
from gpuyard.metrics import measure
from gpuyard.sim.run import Run
from tests.checker import check
from tests.strategies import draw_whole_cluster

BUILT_IN = sorted(path.stem for path in Path(gpuyard.__file__).parent.glob("*/builtin/*.yaml"))
FEW_DAYS, SMALL_PER_ROUND = {"warmup": "1d", "horizon": "4d"}, 8


def runs():
    for number, name in enumerate(itertools.cycle(BUILT_IN)):
        yield name, gpuyard.load_scenario(name, FEW_DAYS), number
        for seed in range(number * SMALL_PER_ROUND, (number + 1) * SMALL_PER_ROUND):
            yield "small and random", gpuyard.load_scenario(draw_whole_cluster(seed)), seed


def play_and_check(name, scenario, seed):
    """The run's decisions, and the CPU-seconds that it took to check them."""
    policy = gpuyard.load_policy("random")
    policy.play(run := Run.start(scenario, seed))
    with tempfile.TemporaryDirectory() as folder:
        for file, text in run_files(run, policy, measure(run)).items():
            Path(folder, file).write_text(text, encoding="utf-8")
        began = time.process_time()
        try:
            check(folder)
        except Exception as error:
            error.add_note(f"in the scenario `{name}`, with the seed {seed}")
            raise
    return int(run.state.world["decisions"]), time.process_time() - began


def main(wanted: int) -> None:
    played, decisions, checking = Counter(), Counter(), Counter()
    gc.set_threshold(100_000)  # a check makes many small objects, and no garbage until it ends
    with contextlib.suppress(KeyboardInterrupt):
        for name, scenario, seed in runs():
            count, seconds = play_and_check(name, scenario, seed)
            played[name] += 1
            decisions[name] += count
            checking[name] += seconds
            print(f"{decisions.total():,} decisions", end="\r", file=sys.stderr)
            if decisions.total() >= wanted:
                break
    print(f"{'scenario':18}{'runs':>7}{'decisions':>12}{'µs to check each':>18}")
    for name, count in decisions.items():
        print(f"{name:18}{played[name]:7,}{count:12,}{1e6 * checking[name] / count:18.0f}")
    print(
        f"{decisions.total():,} decisions in {played.total():,} runs keep the rules. That took "
        f"{time.process_time():.0f} CPU-seconds, {checking.total():.0f} of them in the checker."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
