"""Which nodes Kubernetes lets a pod use: selectors, affinity and taints."""

from collections.abc import Mapping

from gpuyard.traces.kubernetes.objects import Object, labels_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def unsupported(pod: Object) -> str:
    """A demand that gpuyard does not check, and so must not bind against."""
    spec = pod["spec"]
    affinity = spec.get("affinity") or {}
    if any((affinity.get(kind) or {}).get(REQUIRED) for kind in ("podAffinity", "podAntiAffinity")):
        return "a required affinity to other pods"
    if any(
        c["whenUnsatisfiable"] == "DoNotSchedule" for c in spec.get("topologySpreadConstraints", ())
    ):
        return "a topology spread constraint"
    if any(port.get("hostPort") for each in spec["containers"] for port in each.get("ports", ())):
        return "a host port"
    return "a resource claim" if spec.get("resourceClaims") else ""


def claims_of(pod: Object) -> list[str]:
    name = pod["metadata"]["name"]
    return [
        volume["persistentVolumeClaim"]["claimName"]
        if "persistentVolumeClaim" in volume
        else f"{name}-{volume['name']}"
        for volume in pod["spec"].get("volumes", ())
        if "persistentVolumeClaim" in volume or "ephemeral" in volume
    ]


def constraints_of(pod: Object, volumes: list[Object]) -> Object:
    """All that decides where a pod may go, as plain data that equal pods share."""
    spec = pod["spec"]
    selectors = [((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED)]
    selectors += [(volume["spec"].get("nodeAffinity") or {}).get("required") for volume in volumes]
    return {
        "labels": spec.get("nodeSelector") or {},
        "selectors": [selector for selector in selectors if selector],
        "tolerations": spec.get("tolerations") or [],
    }


def admits(node: Object, constraints: Object) -> bool:
    labels = labels_of(node)
    return (
        constraints["labels"].items() <= labels.items()
        and all(_selects(selector, node) for selector in constraints["selectors"])
        and all(
            any(_tolerates(toleration, taint) for toleration in constraints["tolerations"])
            for taint in node["spec"].get("taints", ())
            if taint["effect"] != "PreferNoSchedule"
        )
    )


def _selects(selector: Object, node: Object) -> bool:
    """Any term will do, and a term needs all of its parts. An empty one selects nothing."""
    fields = {"metadata.name": node["metadata"]["name"]}
    return any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(_holds(each, labels_of(node)) for each in term.get("matchExpressions", ()))
        and all(_holds(each, fields) for each in term.get("matchFields", ()))
        for term in selector["nodeSelectorTerms"]
    )


def _holds(requirement: Object, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values", ())
    match requirement["operator"]:
        case "In" | "NotIn" as operator:
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == (operator == "Exists")
        case operator:
            try:
                difference = int(value or "") - int(values[0])
            except ValueError:
                return False
            return difference > 0 if operator == "Gt" else difference < 0


def _tolerates(toleration: Object, taint: Object) -> bool:
    return (
        toleration.get("effect", taint["effect"]) == taint["effect"]
        and toleration.get("key", taint["key"]) == taint["key"]
        and (
            toleration.get("operator") == "Exists"
            or toleration.get("value", "") == taint.get("value", "")
        )
    )
