"""Ai2's open question: do protected runtimes delay the largest jobs?"""

from gpuyard.eval.playing import Task
from gpuyard.metrics.measures import SIZES, hours_by_cause, measure
from gpuyard.policies import load_policy
from gpuyard.reports.wording import CAUSES
from gpuyard.scenarios import load_scenario
from gpuyard.scenarios.durations import HOUR, MINUTE
from gpuyard.studies.study import Figures, Study

CAPS = ("1h", "4h", "8h")
LARGEST = [low > 16 for low, _ in SIZES.values()]


def play(seed: int) -> dict[str, Figures]:
    arms = {}
    for cap in CAPS:
        changes = {"max_min_runtime": cap, "workload.generate.min_runtimes": [CAPS[-1]]}
        scenario = load_scenario("ai2-busy-1024", changes)
        run = Task(scenario, seed, measure, counts_causes=True).start()
        load_policy("fair-share").play(run)
        measures, hours = measure(run), hours_by_cause(run)[LARGEST].sum(axis=0).tolist()
        waits = {
            "Wait p90, min": ("wait_p90", MINUTE),
            "Wait p90 of 32 GPUs, h": ("wait_p90_gpus_17_32", HOUR),
            "Wait p90 of 64 GPUs, h": ("wait_p90_gpus_33_64", HOUR),
            "Wait p90 of 128 GPUs, h": ("wait_p90_gpus_65_128", HOUR),
        }
        figures: Figures = {
            label: None if (value := measures[key]) is None else value / unit
            for label, (key, unit) in waits.items()
        }
        figures["The largest jobs' time in the queue, h"] = sum(hours)
        causes = {f"{cause}, h": own for cause, own in zip(CAUSES.values(), hours, strict=True)}
        arms[f"a cap of {cap}"] = figures | causes
    return arms


STUDY = Study(
    "Do protected runtimes delay the largest jobs?",
    "The jobs of ai2-busy-1024 under fair-share, each asking for all the protection that the cap "
    "allows. The largest jobs have 32 GPUs or more, and their hours are split by cause.",
    play,
    {},
    paired=True,
)
