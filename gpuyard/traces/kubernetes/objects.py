"""What a pod asks for and declares, and what a node has."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Object = dict[str, Any]

GPU, PRODUCT, PREFIX = "nvidia.com/gpu", "nvidia.com/gpu.product", "gpuyard/"
GANG, GANG_SIZE, TEAM = (PREFIX + name for name in ("gang", "gang-size", "team"))
SUFFIXES = {
    **{suffix: 1000.0**power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)([a-zA-Z]{0,2})")


def quantities(values: Mapping[str, Any] | None) -> Counter[str]:
    amounts: dict[str, Any] = {}
    for name, text in (values or {}).items():
        if not (match := _QUANTITY.fullmatch(str(text)[:60])) or match[2] not in SUFFIXES:
            raise ValueError(f"{name}: {text!r:.40} is not a quantity")
        amounts[name] = float(match[1]) * SUFFIXES[match[2]]
    return Counter(amounts)


def requests_of(pod: Object) -> Counter[str]:
    """The effective request: the most of starting up and of running, sidecars counting in both."""

    def asked(part: Object) -> Counter[str]:
        resources = part.get("resources") or {}
        return quantities((resources.get("limits") or {}) | (resources.get("requests") or {}))

    spec = pod["spec"]
    running: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        starting |= running + asked(container)
        if container.get("restartPolicy") == "Always":
            running += asked(container)
    for container in spec["containers"]:
        running += asked(container)
    pod_level = quantities((spec.get("resources") or {}).get("requests"))
    return (running | starting | pod_level) + quantities(spec.get("overhead")) + Counter(pods=1)


def labels_of(thing: Object) -> dict[str, str]:
    return thing["metadata"].get("labels") or {}


def annotations_of(pod: Object) -> dict[str, str]:
    """Ours alone, without their prefix."""
    annotations = pod["metadata"].get("annotations") or {}
    return {k.removeprefix(PREFIX): v for k, v in annotations.items() if k.startswith(PREFIX)}


def team_of(pod: Object) -> str:
    """Its namespace, so that no pod can charge another's team, and then a team within that."""
    team = labels_of(pod).get(TEAM)
    return pod["metadata"].get("namespace", "default") + (f"/{team}" if team else "")


def epoch(timestamp: str) -> int:
    moment = datetime.fromisoformat(timestamp)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def scheduled_at(pod: Object) -> int | None:
    status = pod.get("status") or {}
    for condition in status.get("conditions") or ():
        if (condition["type"], condition["status"]) == ("PodScheduled", "True"):
            return epoch(
                condition.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
            )
    return epoch(status["startTime"]) if status.get("startTime") else None


def allocatable(node: Object) -> Counter[str]:
    status = node.get("status") or {}
    return quantities(status.get("allocatable") or status.get("capacity"))
