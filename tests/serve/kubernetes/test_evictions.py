"""Who is evicted, how they are warned, and what the server's refusals and errors lead to."""

import pytest

from gpuyard.serve.cluster import UnreachableError
from gpuyard.serve.kubernetes.disruptions import counts_eviction_as_failure
from gpuyard.serve.ledger import Change
from gpuyard.serve.site import Site
from tests.servers import logged, until
from tests.servers.kubernetes import IGNORE_EVICTIONS, pod_template
from tests.servers.kubernetes_proxy import FAIL, FAIL_AFTER, HANG_UP

pytestmark = pytest.mark.xdist_group("kubernetes")
SPARE = {"terms": {"min-runtime": 0}}
GUARDED = {"labels": {"app": "guarded"}}


def guard(kube, pods, allowed, name="budget"):
    for pod in pods:
        kube.set_phase(pod, "a", "Running")
    spec = {"minAvailable": len(pods) - allowed, "selector": {"matchLabels": GUARDED["labels"]}}
    kube.create("PodDisruptionBudget", name, spec=spec)
    until(lambda: kube.listed("PodDisruptionBudget")[name]["status"]["currentHealthy"] == len(pods))


def spoil(proxy, request, fault):
    """The real requests for something meet a fault. Rehearsals do not."""
    proxy.fault = lambda _, path: fault() if request in path and "dryRun" not in path else None


def test_a_gang_is_evicted_whole_with_a_warning_and_its_hosts_are_handed_over(kube, start_daemon):
    kube.add_gang("spare", 2, members=[0], **SPARE)
    kube.add_gang("spare", 2, members=[1], terminationGracePeriodSeconds=600, **SPARE)
    (daemon := start_daemon()).step()
    kube.add_pod("funded", 8, namespace="b")
    daemon.step()
    graces = [pod["metadata"].get("deletionGracePeriodSeconds") for pod in kube.pods().values()]
    assert graces == [90, 600, None] and "funded" not in kube.bound()
    assert "has 90 s to save its work: job b/funded needs its GPUs" in kube.events("spare-0")
    kube.add_pod("later", 8, **SPARE)
    (daemon := start_daemon()).step()
    kube.remove(kube.leaving())
    kube.add_gang("spare", 2, **SPARE)
    daemon.step()
    assert kube.bound() == {"funded": "n0", "later": "n1"}


def test_protection_and_the_limit_on_evictions(kube, start_daemon):
    site = Site(budgets={"a": 0, "b": 1})
    kube.add_pod("protected", 8, terms={"min-runtime": "1h"})
    for number in range(4):
        kube.add_pod(f"spare-{number}", 2, **SPARE)
    start_daemon(site=site).step()
    for name in ("first", "second"):
        kube.add_pod(name, 8, namespace="b")
    for _ in range(2):
        start_daemon(site=site, evictions_per_minute=2).step()
    assert len(kube.leaving()) == 2
    start_daemon(site=site).step()
    assert kube.leaving() == {f"spare-{number}" for number in range(4)}


def test_only_what_opted_in_goes_unless_the_operator_says_more(kube, start_daemon):
    def add_job(name, terms=(), **spec):
        template = pod_template(2, terms=terms, nodeName="n0" if len(kube.pods()) < 4 else "n1")
        before = len(kube.pods())
        kube.create("Job", name, spec={"template": template} | spec)
        until(lambda: len(kube.pods()) > before)

    add_job("willing", {"resumable": True}, podFailurePolicy=IGNORE_EVICTIONS)
    add_job("paying", {"resumable": True, "spend-retries": True})
    add_job("silent", podFailurePolicy=IGNORE_EVICTIONS)
    add_job("unaware", {"resumable": True})
    add_job("unwilling", {"resumable": False, "min-runtime": 0}, podFailurePolicy=IGNORE_EVICTIONS)
    kube.add_pod("bare", 6, nodeName="n1")
    long_ago = {
        "type": "PodScheduled",
        "status": "True",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    for name in kube.pods():
        kube.call("PATCH", "Pod", f"{name}/status", body={"status": {"conditions": [long_ago]}})
    for number in range(8):
        kube.add_pod(f"urgent-{number}", 2, namespace="b")
    gone = set()
    for evict, more in {
        "opted-in": {"willing", "paying"},
        "resumable": {"silent"},
        "all": {"unaware", "unwilling", "bare"},
    }.items():
        start_daemon(evict=evict, site=Site(budgets={"a": 0, "b": 1})).step()
        gone |= more
        assert {name.split("-")[0] for name in kube.leaving()} == gone


def test_the_real_controller_counts_an_eviction_only_where_we_expect_it(kube, start_daemon):
    for name, node, spec in (
        ("ignores", "n0", {"podFailurePolicy": IGNORE_EVICTIONS}),
        ("counts", "n1", {}),
    ):
        template = pod_template(8, nodeName=node, **SPARE)
        job = kube.create("Job", name, spec={"template": template, "backoffLimit": 0} | spec)
        assert counts_eviction_as_failure(job) == (name == "counts")
    until(lambda: len(kube.pods()) == 2)
    kube.add_gang("funded", 2)
    start_daemon(evict="all").step()
    victims = kube.leaving()
    assert len(victims) == 2
    for name in victims:
        kube.set_phase(name, "a", "Failed")
    kube.remove(victims)
    until(
        lambda: (
            victims.isdisjoint(kube.pods()) and kube.listed("Job")["counts"]["status"].get("failed")
        )
    )
    assert not kube.listed("Job")["ignores"]["status"].get("failed")


def test_a_rule_on_exit_codes_may_come_before_the_one_for_evictions():
    rule = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}
    ignore = {
        "action": "Ignore",
        "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
    }
    for rules, counts in (([rule, ignore], True), ([ignore, rule], False)):
        spec = {"backoffLimit": 6, "podFailurePolicy": {"rules": rules}}
        assert counts_eviction_as_failure({"spec": spec}) == counts


def test_a_budget_that_allows_one_pod_spares_a_gang_and_others_are_found(kube, start_daemon):
    kube.add_gang("gang", 2, gpus=4, nodeName="n0", **GUARDED, **SPARE)
    kube.add_pod("other", 8, nodeName="n1", **SPARE)
    guard(kube, ["gang-0", "gang-1"], allowed=1)
    for name in ("first", "second"):
        kube.add_pod(name, 8)
    start_daemon().step(2)
    assert kube.leaving() == {"other"}


def test_a_budget_is_counted_over_all_of_a_starts_victims(kube, start_daemon, tmp_path):
    kube.add_pod("protected", 8, nodeName="n1")
    for name in ("one", "two"):
        kube.add_pod(name, 4, nodeName="n0", **GUARDED, **SPARE)
    guard(kube, ["one", "two"], allowed=1)
    kube.add_pod("funded", 8)
    start_daemon().step(2)
    assert not kube.leaving() and "disruption budget" in logged(tmp_path, "give_up")[0]["reason"]


def test_a_pod_with_two_budgets_whose_eviction_is_a_500_stalls_nothing(kube, start_daemon):
    kube.add_pod("guarded", 8, nodeName="n0", **GUARDED, **SPARE)
    for name in ("one", "two"):
        guard(kube, ["guarded"], allowed=1, name=name)
    for name in ("first", "second", "third"):
        kube.add_pod(name, 8 if name == "third" else 4)
    start_daemon().step(2)
    assert kube.bound().keys() == {"guarded", "first", "second"} and not kube.leaving()


def test_nobody_is_evicted_for_a_pod_whose_binding_keeps_failing(kube, start_daemon, proxy):
    kube.add_pod("spare", 8, nodeName="n0", **SPARE)
    kube.add_pod("cursed", 8, nodeSelector={"kubernetes.io/hostname": "n0"})
    kube.add_pod("other", 8)
    proxy.fault = lambda _, path: FAIL if "cursed/binding" in path else None
    (daemon := start_daemon(via=proxy)).step()
    assert kube.bound() == {"spare": "n0", "other": "n1"}
    daemon.step(2)
    assert not daemon.starts.open and not kube.leaving()
    assert "an injected error" in kube.events("cursed")


@pytest.mark.parametrize("fault", [FAIL, HANG_UP])
def test_an_eviction_that_is_cut_short_is_finished_after_a_restart(
    kube, start_daemon, proxy, fault
):
    kube.add_gang("spare", 3, gpus=4, **SPARE)
    (daemon := start_daemon(via=proxy)).step()
    kube.add_pod("funded", 8)
    spoil(proxy, "spare-1/eviction", lambda: fault)
    try:
        daemon.step()
    except UnreachableError:
        assert fault == HANG_UP
    assert "spare-0" in kube.leaving() and "spare-2" not in kube.leaving()
    kube.remove({"spare-0", "funded"})
    start_daemon().step()
    assert kube.leaving() == {"spare-1", "spare-2"}


@pytest.mark.parametrize("fault", [FAIL, FAIL_AFTER])
def test_a_binding_that_is_cut_short_is_finished_after_a_restart(kube, start_daemon, proxy, fault):
    kube.add_gang("gang", 4, gpus=4, **SPARE)
    spoil(proxy, "gang-1/binding", lambda: fault)
    start_daemon(via=proxy).step()
    assert 0 < len(kube.bound()) < 4
    start_daemon().step()
    assert sorted(kube.bound().values()) == ["n0", "n0", "n1", "n1"] and not kube.leaving()


def test_a_binding_that_the_last_release_journalled_is_finished(kube, start_daemon):
    """It gave each pod of a gang a node of its own, and its starts had four fields."""
    kube.add_gang("gang", 2, members=[0], gpus=1, nodeName="n0")
    kube.add_gang("gang", 2, members=[1], gpus=1)
    ledger, uids = start_daemon().ledger, [pod["metadata"]["uid"] for pod in kube.pods().values()]
    ledger.journal(Change("a/gang:gang", "binding", uid, 2, None) for uid in uids)
    ledger.save(intents={"a/gang:gang": [["n0", "n1"], {}, [], 2**33]})
    start_daemon().step()
    assert kube.bound() == {"gang-0": "n0", "gang-1": "n1"}


@pytest.mark.parametrize(("terms", "leaving"), [(SPARE, {"gang-0"}), ({}, set())])
def test_a_gang_that_loses_a_pod_mid_binding_is_taken_back_if_it_opted_in(
    kube, start_daemon, proxy, terms, leaving
):
    kube.add_gang("gang", 2, **terms)
    spoil(proxy, "gang-1/binding", lambda: kube.remove({"gang-1"}))
    start_daemon(via=proxy).step()
    assert (kube.bound(), kube.leaving()) == ({"gang-0": "n0"}, leaving)


def test_a_conflict_leaves_the_other_binding_standing(kube, start_daemon, proxy, tmp_path):
    kube.add_pod("pod", 1)
    rival = {"metadata": {"name": "pod"}, "target": {"name": "n1"}}
    spoil(
        proxy,
        "pod/binding",
        lambda: kube.admin.create("/api/v1/namespaces/a/pods/pod/binding", rival),
    )
    start_daemon(via=proxy).step(2)
    assert (kube.bound(), kube.leaving()) == ({"pod": "n1"}, set())
    assert "already assigned" in logged(tmp_path, "give_up")[0]["reason"]
