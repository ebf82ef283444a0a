"""The nodes that Slurm would let a waiting job use."""

import functools
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from gpuyard.serve.cluster import Job
from gpuyard.serve.slurm.commands import Record, seconds_at
from gpuyard.serve.slurm.squeue import Row, gpus_of, running
from gpuyard.traces.nodes import Node
from gpuyard.traces.slurm.notation import NOTHING, expand_hosts, gigabytes, seconds_in

FEATURE_LIST = re.compile(r"[\w.&,-]+|[\w.|-]+")


class Reserved(NamedTuple):
    name: str
    start: int
    nodes: frozenset[str]


def can_name_nodes(row: Row, job: Job, wanted: str) -> bool:
    """Whether every choice among the allowed nodes suits the job. If not, Slurm chooses."""
    plain = row["Feature"] in NOTHING or FEATURE_LIST.fullmatch(row["Feature"])
    by_socket = "gpu" in row["tres-per-socket"]  # the daemon does not know which sockets are free
    return bool(plain) and not by_socket and len(expand_hosts(wanted)) in (0, job.width)


class Placement:
    """It holds for one pass, and works each distinct request out once."""

    def __init__(
        self, nodes: Mapping[str, Node], rows: Iterable[Row], reservations: list[Record], now: int
    ) -> None:
        self.nodes, self.running, self.now = nodes, running(rows), now
        self.reserved = [
            Reserved(each["ReservationName"], seconds_at(each["StartTime"]), frozenset(on))
            for each in reservations
            if seconds_at(each.get("EndTime", "")) > now and (on := expand_hosts(each["Nodes"]))
        ]
        self._owners = {
            host: row["UserID"]
            for row in self.running
            if row["Exclusive"] not in ("NO", "NODE")
            for host in expand_hosts(row["NodeList"])
        }
        self._suitable = functools.cache(self._find_suitable)
        self._open = functools.cache(self._find_open)

    def constrain(self, job: Job, row: Row, wanted: str) -> None:
        """Set where a waiting job may go. `wanted` are the nodes that it named itself."""
        wanted = wanted if can_name_nodes(row, job, wanted) else ""
        types = tuple(gpus_of(row)[1])
        asked = (row["Partition"], row["Feature"], row["MinMemory"], row["ExcNodes"])
        suitable = self._suitable(*asked, types, wanted)
        user = row["UserID"] if self._owners else ""
        job.allowed = self._open(suitable, self._in_the_way(row, self.now), user)
        if len(job.allowed) < job.width <= len(suitable):
            job.blocked = "its nodes are reserved before its time limit ends, or are another user's"
        elif row["Exclusive"] != "NO" and suitable:
            sizes = [self.nodes[name].size for name in suitable]
            job.load = job.load._replace(
                gpus=max(job.load.gpus, *(size.gpus for size in sizes)),
                cpus=max(job.load.cpus, min(size.cpus for size in sizes)),
            )

    def obstacle(self, row: Row, hosts: list[str], victims: Collection[str], by: int) -> str:
        """What would keep a job off these hosts without the victims, if it started as late as
        `by`. Slurm reports none of it while the hosts are busy."""
        for each in self._in_the_way(row, by):
            if each.nodes.intersection(hosts):
                return f"it could run into the reservation {each.name}"
        for other in self.running:
            shares = row["Exclusive"] == other["Exclusive"] == "NO"
            stays = not shares and other["JobArrayID"] not in victims
            if stays and set(hosts).intersection(expand_hosts(other["NodeList"])):
                return f"it cannot share a node with job {other['JobArrayID']}"
        return ""

    def _in_the_way(self, row: Row, start: int) -> tuple[Reserved, ...]:
        if not self.reserved:
            return ()
        end = start + (seconds_in(row["TimeLimit"]) or math.inf)
        return tuple(each for each in self.reserved if each.start < end)

    def _find_open(
        self, suitable: frozenset[str], reserved: tuple[Reserved, ...], user: str
    ) -> frozenset[str]:
        owned = (host for host, owner in self._owners.items() if owner != user)
        return suitable.difference(owned, *(each.nodes for each in reserved))

    def _find_suitable(
        self,
        partition: str,
        feature: str,
        memory: str,
        excluded: str,
        types: tuple[str, ...],
        wanted: str,
    ) -> frozenset[str]:
        partitions, least_gb = set(partition.split(",")), gigabytes(memory)
        choices: list[set[str]] = [set()]
        if feature not in NOTHING and FEATURE_LIST.fullmatch(feature):
            choices = [set(re.split("[&,]", choice)) for choice in feature.split("|")]
        elif feature not in NOTHING:
            choices = [{name} for name in re.findall(r"[\w.-]+", feature)]
        names = set(expand_hosts(wanted) or self.nodes) - set(expand_hosts(excluded))
        return frozenset(
            node.name
            for node in map(self.nodes.__getitem__, names & self.nodes.keys())
            if partitions.intersection(node.partitions)
            and node.size.memory_gb >= least_gb
            and (not types or node.gpu in types)
            and any(each.issubset(node.features) for each in choices)
        )
