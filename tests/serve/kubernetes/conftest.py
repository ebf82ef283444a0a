"""A real kube-apiserver, etcd and controller manager, and daemons with only the rights we ship."""

import contextlib

import pytest

from gpuyard.serve.consent import Evict
from gpuyard.serve.daemon import Daemon
from gpuyard.serve.kubernetes.api import Api, GoneError
from gpuyard.serve.kubernetes.scheduler import Kubernetes
from gpuyard.serve.kubernetes.watches import key_of
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.site import Site
from gpuyard.serve.snapshots import Decider
from tests.servers import kubernetes as servers
from tests.servers import until
from tests.servers.kubernetes_proxy import Proxy


@pytest.fixture(scope="session")
def server():
    if missing := servers.missing_programs():
        pytest.skip(f"Kubernetes is not installed: there is no {missing[0]}")
    with servers.local_kubernetes(controllers=True) as running:
        for kind in ("JobSet", "PodGroup", "VolcanoPodGroup"):
            running.define(kind)
        running.kubectl("wait", "--for=condition=Established", "--timeout=90s", "crd", "--all")
        yield running


@pytest.fixture
def kube(server):
    for name in ("n0", "n1"):
        server.add_node(name)
    yield server
    until(lambda: server.clear() or not server.pods())


@pytest.fixture
def proxy(server, tmp_path):
    with Proxy(server, tmp_path / "proxy.conf") as running:
        yield running


@pytest.fixture
def start_daemon(server, tmp_path):
    """A daemon whose passes the test makes, with `step`. Another call is a restart."""
    with contextlib.ExitStack() as opened:

        def start(
            namespace=None, policy="fair-share", site=None, via=server, evict="opted-in", **options
        ):
            opened.close()
            ledger = opened.enter_context(contextlib.closing(Ledger(tmp_path, "kubernetes")))
            monitor = Monitor(print, tmp_path / "decisions.jsonl")
            opened.callback(monitor.close)
            api, evict = Api(via.kubeconfig), Evict(evict)
            cluster = Kubernetes(api, ledger, monitor, "gpuyard", namespace, evict, grace_s=90)
            opened.callback(cluster.close)
            decider, site = Decider(policy, None), site or Site()
            daemon = SteppedDaemon(
                cluster, ledger, monitor, decider, site, True, evict=evict, **options
            )
            daemon.admin = server.admin
            return daemon

        yield start


class SteppedDaemon(Daemon):
    def step(self, passes=1):
        """Each pass sees all that the test has done before it."""
        for _ in range(passes):
            for watched in self.cluster.inventory.watches.values():
                until(lambda watched=watched: self._is_current(watched))
            self.one_pass()

    def _is_current(self, watched):
        things = []
        with contextlib.suppress(GoneError):  # this server is too old for that kind
            for page in self.admin.pages(watched.path, **watched.query):
                things += page["items"]
        for thing in things:
            thing["metadata"].pop("managedFields", None)
        copy = {key: _comparable(item) for key, item in watched.items().items()}
        return copy == {key_of(thing): _comparable(watched.read(thing)) for thing in things}


def _comparable(item):
    return item["metadata"]["resourceVersion"] if isinstance(item, dict) else item
