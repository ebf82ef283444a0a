"""Slurm's output in the form of releases other than the installed one."""

import re

import pytest

from gpuyard.serve.cluster import RefusedError
from gpuyard.serve.slurm import squeue
from gpuyard.serve.slurm.commands import KNOWN_VERSIONS, job_list, version_in
from gpuyard.serve.slurm.limits import Limits
from gpuyard.serve.slurm.placement import Placement
from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.nodes import read_scontrol_nodes

NODES = {name: Node(name, "h100", Load(8, 64, 500), partitions=("main",)) for name in ("n0", "n1")}
PLAIN = dict(
    each.split("=", 1)
    for each in """JobArrayID=7 JobID=7 State=PENDING Reason=None Account=nlp UserID=1000 QOS=normal
    Partition=main SubmitTime=100 Nice=0 TimeLimit=1:00:00 NumNodes=1 NumTasks=1 NumCPUs=4 ReqNodes=
    tres-alloc=cpu=4,mem=16G,node=1,billing=4 PriorityLong=9 NTPerNode=0 BatchFlag=1 Requeue=1
    MinMemory=16G
    """.split()  # noqa: SIM905
)


def printed(version, exclusive):
    """A job that asks for two GPUs on a node."""
    fields = {"tres-per-node": "gres:gpu:h100:2" if version < (23, 11) else "gres/gpu:h100:2"}
    if version >= (26, 5):
        return PLAIN | fields | {"OverSubscribe": "NO", "Exclusive": exclusive}
    return PLAIN | fields | {"OverSubscribe": {"NO": "OK", "NODE": "NO"}.get(exclusive, exclusive)}


@pytest.fixture
def read(monkeypatch):
    def read(version, fields):
        def run(*command):
            if "-o" in command:
                return "7 \n"
            asked = re.findall(r"([\w-]+):([^,]+)", command[-1])
            # Slurm 22.05 prints nothing for a field that it lacks, not even the separator.
            known = [(name, mark) for name, mark in asked if name != "Exclusive" or name in fields]
            return "".join(fields.get(name, "N/A") + mark for name, mark in known) + "\n"

        monkeypatch.setattr(squeue, "run", run)
        return squeue.read_queue(version)["7"]

    return read


def placed(row):
    job = squeue.job_of(row, NODES, 8)
    if not job.on:
        Placement(NODES, [row], [], 0).constrain(job, row, "")
    return job


@pytest.mark.parametrize("version", KNOWN_VERSIONS)
def test_only_an_exclusive_job_takes_a_whole_node(read, version):
    loads = {
        how: placed(read(version, printed(version, how))).load for how in ("NO", "NODE", "USER")
    }
    assert loads == {"NO": Load(2, 4, 16), "NODE": Load(8, 64, 16), "USER": Load(8, 64, 16)}


def test_a_missing_field_is_not_guessed(read):
    with pytest.raises(RefusedError, match="did not print the fields"):
        read((26, 5), printed((25, 11), "NO"))


@pytest.mark.parametrize(
    ("fields", "width", "load"),
    [
        ({"tres-per-task": "gres:gpu:1", "NumTasks": "4"}, 1, Load(4, 4, 16)),
        ({"tres-per-task": "cpu=1,gres/gpu=1", "NumTasks": "4"}, 1, Load(4, 4, 16)),
        ({"tres-per-job": "gres/gpu:16", "NumNodes": "1-1"}, 2, Load(8, 2, 8)),
        ({"tres-per-node": "gres/gpu", "cpus-per-tres": "gres/gpu:6"}, 1, Load(1, 6, 16)),
        ({"tres-per-node": "gres/gpu:4", "NumNodes": "2-2"}, 2, Load(4, 2, 8)),
    ],
)
def test_each_way_of_asking_for_gpus(read, fields, width, load):
    job = placed(read((25, 5), PLAIN | fields))
    assert (job.width, job.load, job.allowed) == (width, load, {"n0", "n1"})


def test_a_job_whose_gpus_may_be_uneven_is_not_evicted(read):
    on = PLAIN | {"State": "RUNNING", "NumNodes": "2", "NodeList": "n[0-1]"}
    jobs = [placed(read((25, 5), on | {"tres-per-job": f"gres/gpu:{n}"})) for n in (10, 16)]
    assert [bool(job.spared) for job in jobs] == [True, False]


def test_a_job_that_was_requeued_after_a_failure_waits_and_can_be_evicted(read):
    gpus = PLAIN | {"tres-per-node": "gres/gpu:2", "BatchFlag": "2"}
    assert placed(read((25, 11), gpus | {"State": "EXPEDITING"})).allowed == {"n0", "n1"}
    assert not placed(read((25, 11), gpus | {"State": "RUNNING", "NodeList": "n0"})).spared


def test_a_dynamic_node_takes_work():
    listed = "".join(f"NodeName=n State=IDLE+{flag}\n" for flag in ("DYNAMIC_FUTURE", "DRAIN"))
    assert [node.is_up for node in read_scontrol_nodes(listed)] == [True, False]


def test_nobody_is_evicted_for_an_exclusive_job_while_another_stays(read):
    row = read((26, 5), printed((26, 5), "NODE"))
    other = row | {"JobArrayID": "3", "State": "RUNNING", "NodeList": "n0", "Exclusive": "NO"}
    placement = Placement(NODES, [row, other], [], 0)
    assert "with job 3" in placement.obstacle(row, ["n0"], victims=[], by=0)
    assert not placement.obstacle(row, ["n0"], victims=["3"], by=0)


@pytest.mark.parametrize("user", ["1000", "ann(1000)"])
def test_the_limits_of_parents_users_and_a_partitions_qos(read, user):
    text = (
        "ClusterName=c Account=lab UserName= ParentAccount=root(1) MaxJobs=1(1)"
        " GrpTRES=cpu=9(8),mem=20000(4000),gres/gpu=8(6) GrpTRESRunMins=gres/gpu=100(0)\n"
        "ClusterName=c Account=nlp UserName= ParentAccount=lab(2) GrpJobs=N(1)\n"
        "ClusterName=c Account=nlp UserName=ann(1000) ParentAccount= MaxJobs=2(1)\n"
        "QOS=gpu(2) GrpJobs=N(1) GrpTRES=cpu=99(8) MaxTRESPJ=cpu=4,gres/gpu=1"
        " Account Limits= nlp={MaxJobsPA=N(1) MaxTRESPA=cpu=N(1)}"
        f" User Limits= {user}={{MaxJobsPU=1(1) MaxTRESPU=gres/gpu=N(6)}}\n"
    )
    limits = Limits(text, [{"PartitionName": "main", "QoS": "gpu"}])
    assert set(limits.exceeded(limits.demands(read((25, 5), printed((25, 5), "NO"))))) == {
        ("account lab", "GrpTRES", "mem"),
        ("account lab", "GrpTRESRunMins", "gres/gpu"),
        ("QOS gpu", "MaxTRESPJ", "gres/gpu"),
        ("user 1000 in QOS gpu", "MaxJobsPU", ""),
    }


def test_versions_and_lists_of_jobs():
    assert [*map(version_in, ("slurm-wlm 22.05.8", "slurm 26.05.0-0rc1"))] == [(22, 5), (26, 5)]
    assert job_list(["4_3", "5", "4_1", "4_2", "4_9", "6_1"]) == "5,4_[1-3,9],6_1"
