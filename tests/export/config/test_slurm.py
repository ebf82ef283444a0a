"""Slurm's files, loaded into a real Slurm and imported back."""

import re
import subprocess

import pytest

import gpuyard
from gpuyard.baselines import parse_baseline
from gpuyard.traces.slurm.sacct import COMMAND
from tests.export.config.exporting import exported, gap_texts
from tests.servers import slurm as servers
from tests.servers import until
from tests.traces.importing import read, shares, with_files

POLICY = (
    "slurm:age_weight=700,fair_share_weight=9000,size_weight=300,priority_weight=50,"
    "debug_weight=4000,half_life=3d,max_age=36h,period=2m,preempt=true"
)
LIMITS = [
    {"per": "user", "max_jobs": 2},
    {"when": {"team": ["lab/nlp", "lab/cv"]}, "max_jobs": 9},
    {"when": {"qos": ["debug"]}, "per": "user", "max_gpus": 8},
    {"when": {"qos": ["priority-2"]}, "per": "user", "max_jobs": 1},
]
CANCELS_THE_CAP = {"when": {"queue": ["main"]}, "max_gpus": 16}
JOB = {"submit": 0, "duration": 1, "gpus": 1, "team": "lab/a"}
ONE_TEAM = {
    "budgets": {"lab": {"share": 7, "children": {"a": {"share": 3, "max_gpus": 12}}}},
    "workload": {"jobs": [JOB | {"id": 1}, JOB | {"id": 2, "min_runtime": 0}]},
}
on_slurm = pytest.mark.xdist_group("slurm-export")


@pytest.fixture(scope="module")
def slurm():
    """A server of its own, since the last test changes its configuration."""
    if missing := servers.missing_programs():
        pytest.skip(f"Slurm is not installed: there is no {missing[0]}")
    with servers.local_slurm(2) as server:
        yield server


def script(folder, *arguments):
    """It writes its undo in the folder."""
    command = ["sh", "sacctmgr.sh", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def database(slurm):
    tables = ("associations", "qos")
    return {
        row for table in tables for row in slurm.run("sacctmgr", "-nP", "show", table).split("\n")
    }


def undo(slurm, folder):
    (file,) = folder.glob("undo-local-*.sh")
    slurm.run("sh", file)


@on_slurm
def test_the_script_shows_its_changes_first_and_can_undo_them(tmp_path, slurm):
    """Account a is there already, and moves. The user ann is not there."""
    user = re.search(r"SlurmUser=(\S+)", (slurm.folder / "slurm.conf").read_text())[1]
    limits = [{"when": {"user": [user, "ann"]}, "per": "user", "max_jobs": 3}]
    exported(tmp_path, "slurm", POLICY, limits=limits, rules={"grace_period": 90}, **ONE_TEAM)
    before = database(slurm)
    for wrong in ((), ("elsewhere", "--apply"), ("local", "--aply")):
        assert "The clusters are: local" in script(tmp_path, *wrong).stderr
    shown = script(tmp_path, "local").stdout
    assert "account a: Fairshare 1 -> 3" in shown and "b (1), c (1)" in shown
    assert database(slurm) == before

    applied = script(tmp_path, "local", "--apply")
    assert applied.returncode == 1 and "limits are NOT set: ann." in applied.stdout
    assert f"user {user} in b: GrpJobs none -> 3" in applied.stdout
    assert "There is nothing to change" in script(tmp_path, "local", "--apply").stdout
    undo(slurm, tmp_path)
    assert database(slurm) == before


@on_slurm
def test_another_cluster_in_the_database_is_left_as_it_is(tmp_path, slurm):
    slurm.run("sacctmgr", "-i", "add", "cluster", "two")
    slurm.run("sacctmgr", "-i", "add", "account", "a", "cluster=two", "Fairshare=7")
    before = database(slurm)
    limits = [{"when": {"qos": ["site"]}, "max_jobs": 1}]
    exported(tmp_path, "slurm", POLICY, limits=limits, **ONE_TEAM)
    assert "QOS normal-local: new" in script(tmp_path, "local", "--apply").stdout
    after = database(slurm)
    assert all(row.startswith("local|") for row in before - after)
    assert not any(row.startswith("two|") for row in after - before)
    slurm.run("sacctmgr", "-i", "modify", "account", "a", "cluster=two", "set", "QOS+=site")
    assert "another cluster uses the QOS site" in script(tmp_path, "local").stderr
    slurm.run("sacctmgr", "-i", "modify", "account", "a", "cluster=two", "set", "QOS=normal")
    undo(slurm, tmp_path)
    assert database(slurm) == before
    slurm.run("sacctmgr", "-i", "delete", "cluster", "two")


def install(slurm, folder, steps):
    assert script(folder, "local", "--apply").returncode == 0
    configuration = slurm.folder / "slurm.conf"
    ours = (folder / "slurm.conf").read_text()
    text = configuration.read_text().replace("PartitionName=", ours + "PartitionName=", 1)
    for qos, name in re.findall(r"Add (QOS=\S+) to the line of the partition (\w+)", str(steps)):
        text = text.replace(f"PartitionName={name}", f"PartitionName={name} {qos}")
    configuration.write_text(text)
    user = re.search(r"SlurmUser=(\S+)", text)[1]
    slurm.run("sacctmgr", "-i", "add", "user", user, "account=nlp,cv,ops-tools")
    slurm.run("sacctmgr", "-i", "modify", "account", "name=a,b,c", "set", "Fairshare=0")
    slurm.restart()


@on_slurm
def test_slurm_enforces_the_files_and_they_import_back(tmp_path, slurm):
    """The site has a QOS of a far higher priority, which must not shrink the points of ours."""
    slurm.run("sacctmgr", "-i", "add", "qos", "site", "Priority=1000000")
    done = exported(tmp_path, "slurm", POLICY, limits=[*LIMITS, CANCELS_THE_CAP])
    assert "left out: {when: {queue: (main)}" in done["gaps"][-1]["text"]
    install(slurm, tmp_path, done["steps"])

    first, second = (slurm.submit(1, "--qos=priority-2", account="cv") for _ in range(2))
    until(lambda: slurm.jobs()[second].reason == "QOSMaxJobsPerUserLimit")
    assert int(slurm.run("sprio", "-h", "-j", second, "-o", "%Q")) == 10_101
    slurm.run("scancel", second, first)
    spare = slurm.submit(16, "--qos=unallocated", account="ops-tools")
    until(lambda: spare in slurm.running())
    funded = slurm.submit(8, account="nlp")
    until(lambda: set(slurm.running()) == {funded})
    over_the_cap = slurm.submit(8, account="nlp")
    until(lambda: slurm.jobs()[over_the_cap].reason == "AssocGrpGRES")
    urgent = slurm.submit(4, "--qos=priority-2", account="cv")
    until(lambda: urgent in slurm.running())
    third = slurm.submit(1, "--qos=debug", account="cv")
    until(lambda: slurm.jobs()[third].reason == "QOSMaxJobsPerUserLimit")

    sacct = COMMAND.replace("YYYY-MM-DD", "now-1hour").split()
    until(lambda: re.search(rf"(?m)^{urgent}\|.*RUNNING.*\|(?!00:00:00)\d\d:", slurm.run(*sacct)))
    files = with_files(
        tmp_path,
        nodes=(slurm.folder / "slurm.conf").read_text(),
        config=slurm.run("scontrol", "show", "config") + slurm.run("scontrol", "show", "partition"),
        qos=slurm.run("sacctmgr", "--parsable2", "show", "qos"),
        shares=slurm.run("sacctmgr", "--parsable2", "show", "associations", "tree"),
    )
    done, jobs = read(tmp_path, slurm.run(*sacct), running=True, **files)
    today = gpuyard.load_scenario(done.today).spec
    assert done.gpus == 16
    assert {team: share for team, share in shares(done).items() if share} == {
        "lab/nlp": 0.46875,
        "lab/cv": 0.15625,
        "ops-tools": 0.375,
    }
    assert today.budgets["lab"].children["nlp"].max_gpus == 12
    # The two weights come back as the points of each job's QOS.
    asked, back = (parse_baseline(name)[1].model_dump() for name in (POLICY, today.policy))
    assert back == asked | {"priority_weight": 1, "debug_weight": 0}
    priorities = dict(jobs.select("id", "priority").rows())
    assert (priorities[funded], priorities[urgent]) == (0, 100)
    assert (today.rules.preemption, today.rules.max_min_runtime) == (True, 7200)
    limits = gpuyard.load_scenario(done.today).document.data["limits"]
    for limit in limits:
        limit.get("when", {}).get("team", []).sort(reverse=True)
    assert sorted(map(str, limits)) == sorted(map(str, LIMITS))


def lines(folder):
    return [*(folder / "slurm.conf").read_text().splitlines(), *commands(folder)]


def commands(folder):
    listed = (folder / "sacctmgr.sh").read_text().rpartition("\n\n")[2]
    return listed.replace("${own}", "").splitlines()


def test_what_slurm_can_run_as_it_is_has_no_gap(tmp_path):
    done = exported(tmp_path, "slurm", "slurm:favour_small=true", rules={"preemption": False})
    assert done["gaps"] == [] and done["exported"] == done["asked"]
    expected = {"PreemptMode=OFF", "PriorityWeightJobSize=1000", "PriorityFavorSmall=YES"}
    assert expected <= set(lines(tmp_path))


def test_the_cost_of_losing_eviction_by_budgets(tmp_path):
    """Fair share evicts the long job after its hour. Slurm lets it run for all ten."""
    long = {"id": "a", "submit": 0, "duration": "10h", "team": "lab/cv", "min_runtime": "1h"}
    jobs = [long, {"id": "b", "submit": 0.5, "duration": "1h", "team": "lab/nlp"}]
    budgets = {"lab": {"share": 1, "children": {"nlp": 3, "cv": 1}}}
    workload = {"jobs": [job | {"gpus": 16} for job in jobs]}
    done = exported(tmp_path, "slurm", "fair-share", workload=workload, budgets=budgets)
    waits = [done[side]["metrics"]["wait_max"] for side in ("asked", "exported")]
    assert waits == [3600, 35999] and done["exported"]["cost"] > 1
    assert "cannot run fair-share" in gap_texts(done) and "over its budget" in gap_texts(done)


def test_limits_go_where_slurm_counts_them_alike_or_are_listed(tmp_path):
    limits = [
        {"max_gpus": 15},
        {"per": "team", "max_jobs": 7},
        {"per": "team", "max_jobs": 5},
        {"when": {"user": ["ann"]}, "per": "user", "max_gpus": 8},
        {"when": {"queue": ["short"]}, "per": "user", "max_jobs": 3},
        {"when": {"gpus_at_least": 4}, "max_jobs": 1},
        {"when": {"user": ["x; reboot"]}, "max_jobs": 1},
    ]
    done = exported(tmp_path, "slurm", "slurm", limits=limits, rules={"preemption": False})
    assert {
        "account_setting root GrpTRES 15",
        "qos_setting limits MaxJobsPerAccount 5",
        "user_setting ann GrpTRES 8",
        "qos_setting limits-short MaxJobsPerUser 3",
        "qos_setting limits-short MaxJobsPerAccount 5",
    } <= set(commands(tmp_path))
    order = ("Run sacctmgr.sh", "Add each user", "Apply sacctmgr.sh again", "Only then")
    assert all(map(str.startswith, done["steps"], order))
    assert "Add QOS=limits-short to the line of the partition short." in done["steps"]
    (gap,) = done["gaps"]
    assert "2 of the limits" in gap["text"] and gap["cost"] < 1


def test_a_limit_of_a_qos_that_a_partitions_would_cancel_is_listed(tmp_path):
    limits = [
        {"when": {"qos": ["long"]}, "per": "user", "max_jobs": 1, "max_gpus": 8},
        {"when": {"queue": ["main"]}, "per": "user", "max_jobs": 9},
    ]
    done = exported(tmp_path, "slurm", "slurm", limits=limits, rules={"preemption": False})
    own = [each for each in commands(tmp_path) if each.startswith("qos_setting long")]
    assert own == ["qos_setting long MaxTRESPerUser 8"]
    assert "left out: {when: {qos: (long)}, per: user, max_jobs: 1}." in done["gaps"][0]["text"]


def test_backfill_plans_further_in_longer_steps(tmp_path):
    job = {"id": 1, "submit": 0, "duration": 1, "gpus": 1, "team": "lab/cv", "estimate": "10d"}
    done = exported(tmp_path, "slurm", "slurm", workload={"jobs": [job]})
    assert "bf_window=14400,bf_resolution=600 " in " ".join(done["steps"])


def test_any_name_and_share_becomes_one_that_slurm_and_the_shell_take(tmp_path):
    same = {"share": 1e-7, "children": {"evals": 1 / 3, "$(id)": 0, "(own users)": 2 / 3}}
    budgets = {"a": same, "b": same | {"share": 1e18}}
    workload = {"jobs": [{"id": 1, "submit": 0, "duration": 1, "gpus": 1, "team": "a/evals"}]}
    done = exported(tmp_path, "slurm", "fifo", budgets=budgets, workload=workload)
    assert sorted(done["names"].values()) == ["a", "a-evals", "a-id", "b", "b-evals", "b-id"]
    found = dict(re.findall(r"(\S+) Fairshare (\d+)", "\n".join(commands(tmp_path))))
    assert [found[name] for name in ("a", "b", "a-evals", "a-id")] == [
        "1",
        "1000",
        "500",
        "0",
    ]
    assert "Under root, no share is less than 1/1000" in gap_texts(done)
    assert "SchedulerType=sched/builtin" in lines(tmp_path)
    subprocess.run(["sh", "-n", tmp_path / "sacctmgr.sh"], check=True)


def test_a_share_for_each_pool_becomes_their_mean(tmp_path):
    cluster = [{"name": name, "gpu": "H100", "hosts": 1, "gpus_per_host": 8} for name in "pq"]
    budgets = {"x": {"share": 1, "pools": {"q": 3}}, "y": 1}
    workload = {"jobs": [{"id": 1, "submit": 0, "duration": 1, "gpus": 1, "team": "x"}]}
    done = exported(tmp_path, "slurm", "slurm", cluster=cluster, budgets=budgets, workload=workload)
    assert "account_setting x Fairshare 625" in commands(tmp_path)
    assert "not one in each pool" in gap_texts(done)
