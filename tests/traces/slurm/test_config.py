"""Slurm's configuration, QOS and accounts: each setting is used, or is named as left out."""

import re

import pytest

import gpuyard
from tests.traces.importing import read, shares, warned, with_files

LOG = "JobID|User|Account|Partition|QOS|Submit|ElapsedRaw|AllocTRES\n" + "".join(
    f"{n}|{labels}|0|60|gres/gpu=1\n"
    for n, labels in enumerate(["ann|nlp|main|normal", "bob|lab|main|high", "cy|CV|fast|normal"])
)
CONFIG = """\
ClusterName=x PriorityType=priority/multifactor  # PriorityWeightAge=5
PriorityWeightQOS=1000
PriorityWeightPartition=200
AccountingStorageEnforce=limits
"""
PARTITIONS = """\
PartitionName=main
   QoS=caps PriorityJobFactor=1 PriorityTier=1
PartitionName=fast
   QoS=N/A PriorityJobFactor=4 PriorityTier=1
"""
QOS = """\
Name|Priority|Preempt|PreemptExemptTime|UsageFactor|GrpTRES|GrpWall|MaxWall|MaxTRESPU|MaxJobsPU
normal|10|||1.000000|||1-00:00:00||
high|40|normal|01:00:00|2.000000|cpu=9,gres/gpu=16|10:00|||
caps|0|||1.000000||||gres/gpu=8|3
"""


def today(folder, **texts):
    done, jobs = read(folder, LOG, **with_files(folder, **texts))
    return done, jobs, gpuyard.load_scenario(done.today).spec


def test_weights_that_need_more_files_are_named(tmp_path):
    done, _, spec = today(tmp_path, config=CONFIG)
    assert spec.policy == "slurm:age_weight=0,fair_share_weight=0,size_weight=0"
    for setting in ("PriorityWeightQOS=1000", "PriorityWeightPartition=200", "enforces limits"):
        assert warned(done, setting) and setting in done.today.read_text()


def test_qos_and_partitions_give_priorities_and_limits(tmp_path):
    done, jobs, spec = today(tmp_path, config=CONFIG + PARTITIONS, qos=QOS)
    # 1000 x (40 - 10) / 40 for the QOS, and 200 x (4 - 1) / 4 for the partition.
    assert jobs["priority"].to_list() == [0, 750, 150] and "priority_weight=1" in spec.policy
    assert [limit.model_dump(exclude_defaults=True) for limit in spec.limits] == [
        {"when": {"qos": ("high",)}, "max_gpus": 16},
        {"when": {"queue": ("main",)}, "per": "user", "max_gpus": 8, "max_jobs": 3},
    ]
    assert warned(done, "usagefactor=2 of high, grptres=cpu=9 of high, grpwall=10:00 of high.")
    assert not warned(done, "PriorityWeight")


def test_a_higher_tier_outweighs_any_priority(tmp_path):
    tiers = PARTITIONS.replace("4 PriorityTier=1", "1 PriorityTier=2")
    _, jobs, _ = today(tmp_path, config=CONFIG + tiers, qos=QOS)
    assert jobs["priority"][2] > jobs["priority"][1] > 0


def test_preemption_by_qos(tmp_path):
    config = CONFIG + "PreemptType=preempt/qos\nPreemptMode=REQUEUE\n"
    _, _, spec = today(tmp_path, config=config, qos=QOS)
    assert (spec.rules.evictable, spec.rules.max_min_runtime) == ("priority", 3600)
    assert spec.policy.endswith("preempt=true")
    assert warned(today(tmp_path, config=config)[0], "who preempts whom")


@pytest.mark.parametrize(
    "line",
    [
        "PriorityWeightAssoc=7",
        "PriorityWeightTRES=cpu=5",
        "PriorityFlags=no_fair_tree",
        "PriorityUsageResetPeriod=monthly",
        "PreemptMode=suspend,gang",
        "SchedulerParameters=bf_window=60",
        "SelectType=select/linear",
    ],
)
def test_a_setting_that_is_not_simulated_is_named(tmp_path, line):
    assert warned(today(tmp_path, config=f"ClusterName=x\n{line}\n")[0], line)


def test_a_weight_on_gpus_is_one_on_size_and_no_half_life_is_no_decay(tmp_path):
    config = (
        "ClusterName = x\nPriorityWeightTRES = GRES/gpu=300\nPriorityDecayHalfLife = 00:00:00\n"
    )
    done, _, spec = today(tmp_path, config=config)
    assert spec.policy.endswith("size_weight=300,half_life=3153600000")
    assert not warned(done, "not simulated")


TREE = """\
Account|User|RawShares
root||
 lab||30
  nlp||3
  old||parent
   older||parent
    far||1
 cv||10
  cv|cy|1
"""


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        TREE + TREE,
        TREE + "Total||45\n",
        "Shares, May, 2026\n" + TREE.replace("|", ",").replace("parent", "Parent"),
        "Account|User|Share|Par Name\nnlp||3|lab\nfar||1|older\ncv||10|root\ncv|cy|1|\n"
        "older||parent|old\nold||parent|lab\nlab||30|root\nroot||1|\n",
    ],
    ids=["sshare", "joined", "a total", "spreadsheet", "sacctmgr"],
)
def test_a_tree_of_accounts(tmp_path, text):
    """Nobody is listed in `lab`, but it has jobs; `old` and `older` are only headings."""
    done, jobs, _ = today(tmp_path, shares=text)
    assert shares(done) == {
        "cv": 0.25,
        "lab/nlp": 0.28125,
        "lab/far": 0.09375,
        "lab/(own users)": 0.375,
    }
    assert jobs["team"].to_list() == ["lab/nlp", "lab/(own users)", "cv"]


def test_the_users_of_a_heading_compete_beside_it_and_each_counts_once(tmp_path):
    text = "root||\n nlp||parent\n  nlp|ann|3\n  nlp|ann|3\n lab||1\n cv||0\n"
    assert shares(today(tmp_path, shares=text)[0]) == {"nlp": 0.75, "lab": 0.25, "cv": 0}


def test_the_limits_of_associations(tmp_path):
    text = (
        "Account|User|Share|GrpJobs|GrpTRES|MaxJobs|GrpTRESMins\nroot||1||||\n"
        " lab||1|5|gres/gpu=4||cpu=9\n  lab|bob|1|||2|\n  nlp||1||||\n"
    )
    done, _, spec = today(tmp_path, shares=text)
    assert spec.budgets["lab"].max_gpus == 4 and warned(done, "grptresmins")
    assert [limit.model_dump(exclude_defaults=True) for limit in spec.limits] == [
        {"when": {"user": ("bob",)}, "per": "user", "max_jobs": 2},
        {"when": {"team": ("lab/nlp", "lab/(own users)")}, "max_jobs": 5},
    ]
    files = with_files(tmp_path, shares=text, config=CONFIG + PARTITIONS, qos=QOS)
    done, _ = read(tmp_path, LOG, anonymize=True, **files)
    assert not re.search(r"\b(bob|lab|nlp|high|caps)\b|\[main", done.today.read_text())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Account   User RawShares\n--------- ---- ---------\n verylon+              1\n",
            "cut off",
        ),
        ("CLUSTER: x\n" + TREE + "CLUSTER: y\n" + TREE, "several clusters"),
        ("Account|User|Share|Par Name\na||1|b\nb||1|a\n", "nested deeper"),
    ],
)
def test_a_tree_that_cannot_be_trusted_is_refused(tmp_path, text, message):
    with pytest.raises(gpuyard.InputError, match=message):
        today(tmp_path, shares=text)
