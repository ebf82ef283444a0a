"""Dharma AI's "Same Cluster, 33 Points More Utilization": reserved FIFO against aware dispatch."""

from gpuyard.metrics import measure
from gpuyard.scenarios import load_scenario
from gpuyard.studies.study import Figures, Study, played

GPUS, PRICE = 64, 3
# For each load: training work offered, and the GPUs that inference needs at its peak.
LOADS = {"Training-heavy": (0.9, 16), "Mixed": (0.6, 32)}
ARMS = {
    "FIFO, reserved": ("fifo", "reserved"),
    "FIFO, elastic": ("fifo", "elastic"),
    "aware, reserved": ("utilization-aware", "reserved"),
    "aware, elastic": ("utilization-aware", "elastic"),
}


def play(seed: int) -> dict[str, Figures]:
    arms: dict[str, Figures] = {name: {} for name in ARMS}
    for load, (training, peak) in LOADS.items():
        generate = {"funded_load": training, "unallocated_load": 0, "funded_patience": "24h"}
        described = {
            "format": 1,
            "cluster": [{"name": "main", "gpu": "H100", "hosts": GPUS // 8, "gpus_per_host": 8}],
            "rules": {"preemption": False, "startup": 60},
            "workload": {"generate": generate | {"sizes": {1: 40, 2: 15, 4: 13, 8: 22, 16: 6}}},
            "warmup": "7d",
            "horizon": "35d",
        }
        jobs = load_scenario(described).jobs(seed)
        for name, (policy, scaling) in ARMS.items():
            service = {"name": "serving", "peak_replicas": peak, "scaling": scaling}
            run = played(load_scenario(described | {"services": [service]}), jobs, policy, seed)
            measures = {key: value or 0 for key, value in measure(run).items()}
            arms[name] |= {
                f"{load}: busy GPUs, %": 100 * measures["busy"],
                f"{load}: cost of GPUs not busy, a day": (1 - measures["busy"]) * GPUS * 24 * PRICE,
                f"{load}: unmet inference demand, %": 100 * measures["unmet_demand"],
            }
    return arms


STUDY = Study(
    "Same cluster, more utilization",
    f"{GPUS} H100 GPUs at {PRICE} a GPU-hour, with no preemption. Training offers 0.9 of the "
    "cluster and inference peaks at 16 GPUs (training-heavy), or 0.6 and 32 (mixed). Inference "
    "falls to a fifth of its peak at night. Training jobs give up after 24 h.",
    play,
    {"Training-heavy: busy GPUs, %": "53.6 to 87.0", "Mixed: busy GPUs, %": "51.6 to 72.4"},
)
