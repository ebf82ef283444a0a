"""The policies that a real cluster may be running, as baselines with their settings."""

from collections.abc import Mapping

from gpuyard.baselines import parse_baseline
from gpuyard.scenarios.spec import Spec

ASSUMED_POLICY = "easy-backfill"  # what `gpuyard import` writes where it was told nothing
WEIGHTS = ("age_weight", "fair_share_weight", "size_weight")


def usual_policies(spec: Spec) -> list[str]:
    # `slurm` reserves whole hosts, which would close a pool that is a single huge host.
    whole = {"reservations": 0} if any(pool.hosts == 1 for pool in spec.cluster) else {}
    return [
        ASSUMED_POLICY,
        "easy-backfill:hold=false",
        "fifo",
        "sjf",
        _slurm(whole),
        _slurm(whole | {"fair_share_weight": 100, "size_weight": 10_000}),
        _slurm(whole | {"fair_share_weight": 100, "size_weight": 10_000, "favour_small": True}),
    ]


def nearby_weights(policy: str) -> list[str]:
    """For `slurm`, the same with one weight ten times as large, or as small."""
    baseline, settings = parse_baseline(policy)
    if baseline.name != "slurm":
        return []
    given = settings.model_dump(exclude_defaults=True)
    return [
        _slurm(given | {weight: getattr(settings, weight) * factor})
        for weight in WEIGHTS
        for factor in (10, 0.1)
    ]


def _slurm(settings: Mapping[str, float]) -> str:
    listed = ",".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else round(value)}"
        for key, value in sorted(settings.items())
    )
    return f"slurm:{listed}" if listed else "slurm"
