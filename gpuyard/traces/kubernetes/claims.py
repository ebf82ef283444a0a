"""GPUs that pods claim through dynamic resource allocation. Several pods may share one claim."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from gpuyard.traces.kubernetes.gangs import Pod, overlapping
from gpuyard.traces.kubernetes.objects import Object

CLAIM, TEMPLATE = "ResourceClaim", "ResourceClaimTemplate"
SHARED_CLAIM = "claim:"  # before the name of such a job. No pod's name has a colon
Listed = Mapping[tuple[str, str, str], Object]  # claims and templates, by kind, namespace and name


class Claimed(NamedTuple):
    own: int  # the GPUs of the claims that were made for this pod from a template
    named: dict[str, int]  # those of each claim that other pods may name too
    unread: str | None  # what may be GPUs too, but cannot be counted


def claimed_by(pod: Object, listed: Listed) -> Claimed:
    namespace, own, named, unread = pod["metadata"].get("namespace", "default"), 0, {}, None
    statuses = (pod.get("status") or {}).get("resourceClaimStatuses") or ()
    made = {status["name"]: status.get("resourceClaimName", "") for status in statuses}
    for entry in pod["spec"].get("resourceClaims") or ():
        source = entry.get("source") or entry  # up to Kubernetes 1.30
        name = source.get("resourceClaimName")
        claim = listed.get((CLAIM, namespace, name or made.get(entry.get("name"), "")))
        claim = claim or listed.get((TEMPLATE, namespace, source.get("resourceClaimTemplateName")))
        gpus, why = _gpus(claim) if claim else (0, "a resource claim that is not in the list")
        unread = unread or why
        if name and gpus:
            named[str(name)] = gpus
        else:
            own += gpus
    return Claimed(own, named, unread)


def _gpus(claim: Object) -> tuple[int, str | None]:
    spec, gpus, unread = claim["spec"].get("spec") or claim["spec"], 0, None
    allocation = (claim.get("status") or {}).get("allocation") or {}
    given = [each["request"] for each in (allocation.get("devices") or {}).get("results") or ()]
    for request in (spec.get("devices") or {}).get("requests") or ():
        terms = request.get("exactly") or (request.get("firstAvailable") or [request])[0]
        kind = terms.get("deviceClassName", "")
        if terms.get("adminAccess"):  # it watches GPUs, and keeps nobody off them
            continue
        allocated = sum(name.partition("/")[0] == request.get("name") for name in given)
        if kind.startswith("gpu.") and (allocated or terms.get("allocationMode") != "All"):
            gpus += allocated or int(terms.get("count", 1))
        elif kind.startswith(("gpu.", "mig.")):
            unread = f"a claim of {kind}"
    return gpus, unread


def with_claims(pods: list[Pod]) -> Iterator[Pod]:
    """A claim holds its GPUs once, from when its first pod starts until its last has ended. So
    while pods share it, it is a job of its own, which stands for those that have no other GPUs."""
    users: dict[tuple[str, str], list[Pod]] = defaultdict(list)
    for pod in pods:
        for name in pod.claims:
            users[pod.namespace, name].append(pod)
    alone: dict[int, int] = defaultdict(int)
    shared: list[tuple[str, list[Pod]]] = []
    for (_, name), family in users.items():
        for stay in overlapping(family, lambda pod: pod.start):
            if len(stay) == 1:
                alone[id(stay[0])] += stay[0].claims[name]
            else:
                shared.append((name, stay))
    uncounted = {id(pod) for pod in pods if not pod.gpus + alone[id(pod)]}
    yield from (
        replace(pod, gpus=pod.gpus + alone[id(pod)]) for pod in pods if id(pod) not in uncounted
    )
    for name, stay in shared:
        rows = uncounted.intersection(map(id, stay))
        uncounted -= rows
        yield replace(
            stay[0],
            name=SHARED_CLAIM + name,
            gang=None,
            owner=None,
            end=max(pod.end for pod in stay),
            running=any(pod.running for pod in stay),
            gpus=stay[0].claims[name],
            rows=len(rows),
        )
