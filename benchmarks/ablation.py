"""What each group of features is worth to `tuned-linear`, on validation seeds. Prints Markdown.

    python benchmarks/ablation.py

The group's weights are set to 0 and nothing is retrained; `train --drop-feature` does retrain.
"""

import dataclasses

import gpuyard
from gpuyard.policies.scorer import Weights
from gpuyard.training.learners.first_guess import first_guess

NAMES = list(gpuyard.CANDIDATE_FEATURES)
GROUPS = {
    "the team's standing": ("team_",),
    "how long a job has waited": ("wait", "long_wait", "small_wait", "host_wait", "gang_wait"),
    "pressure on the cluster": ("pressed_", "claimed_"),
    "the pool's speed": ("slowness", "hold_slowness", "spare_slowness"),
    "what an eviction costs": ("lost_", "evicted_", "victim_", "largest_victim"),
    "what a hold replaces": ("replace", "take"),
    "renewing holds": ("renew",),
    "leaving GPUs free for debug jobs": ("spare_last", "spare_headroom"),
    "the debug flag": ("debug",),
}


def main() -> None:
    whole = gpuyard.load_policy("tuned-linear")
    scores = {"`tuned-linear`": whole.weights.linear}
    scores["the search's first guess"] = first_guess()
    for group, prefixes in GROUPS.items():
        kept = [not name.startswith(prefixes) for name in NAMES]
        scores[f"without {group}"] = whole.weights.linear * kept
    policies = {
        name: dataclasses.replace(whole, weights=Weights.of_linear(linear))
        for name, linear in scores.items()
    }
    print("| | cost | gates failed |\n|---|---:|---|")
    for entry in gpuyard.evaluate("ai2-256", policies, seeds="2000008:2000020")["results"]:
        print(f"| {entry['policy']} | {entry['cost']:.2f} | {', '.join(entry['failed_gates'])} |")


if __name__ == "__main__":
    main()
