"""What an eviction would cost a pod's owner: a disruption budget, or one of its Job's retries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gpuyard.serve.kubernetes.node_filters import matches
from gpuyard.serve.kubernetes.pods import Pod
from gpuyard.serve.kubernetes.watches import Key
from gpuyard.traces.kubernetes.objects import Object

UNLIMITED = 2**31 - 1  # as a backoffLimit


class DisruptionBudgets:
    """The server checks one pod at a time, so it would allow each pod of a gang in a rehearsal,
    and then refuse the second for real. This counts them together."""

    def __init__(self, budgets: Mapping[Key, Object]) -> None:
        self._selectors: dict[str, dict[str, Object]] = defaultdict(dict)
        self._allowed: Counter[Key] = Counter()
        for (namespace, name), budget in budgets.items():
            if (selector := budget["spec"].get("selector")) is not None:
                self._selectors[namespace][name] = selector
                if budget["status"].get("observedGeneration") == budget["metadata"]["generation"]:
                    self._allowed[namespace, name] = budget["status"]["disruptionsAllowed"]

    def objection(self, pods: Iterable[Pod]) -> str:
        """Why these pods cannot all be evicted now, or nothing."""
        counts: Counter[Key] = Counter()
        for pod in pods:
            if len(budgets := self._of(pod)) > 1:
                return f"Kubernetes cannot evict {pod.name}, which has several disruption budgets"
            counts.update(budgets)
        for key, count in counts.items():
            if count > self._allowed[key]:
                return f"the disruption budget {key[1]} does not allow {count} of its pods to go"
        return ""

    def spend(self, pod: Pod) -> None:
        self._allowed.subtract(self._of(pod))

    def _of(self, pod: Pod) -> list[Key]:
        """Kubernetes does not ask a budget about a pod that has not started, or is leaving."""
        selectors = {} if pod.is_pending or pod.leaves_by else self._selectors[pod.namespace]
        return [(pod.namespace, n) for n, each in selectors.items() if matches(each, pod.labels)]


def counts_eviction_as_failure(job: Object) -> bool:
    """The first rule that matches a failed pod decides. One that goes by exit codes may match a
    pod that was told to stop, so any rule before the one that ignores evictions must ignore too."""
    spec = job["spec"]
    for rule in spec.get("podFailurePolicy", {}).get("rules", ()):
        conditions = {(each["type"], each["status"]) for each in rule.get("onPodConditions") or ()}
        is_for_evictions = ("DisruptionTarget", "True") in conditions
        if rule["action"] != "Ignore" and (is_for_evictions or "onExitCodes" in rule):
            return True
        if is_for_evictions:
            return False
    return spec.get("backoffLimitPerIndex", spec["backoffLimit"]) < UNLIMITED
