"""`serve slurm` against a real slurmctld, two slurmd and slurmdbd. Hosts have 8 GPUs."""

import contextlib
import time

import pytest

import gpuyard
from gpuyard.serve.cluster import FatalError
from gpuyard.serve.consent import Evict
from gpuyard.serve.shadow_report import ShadowReport
from gpuyard.serve.wait_reasons import UNALLOCATED
from gpuyard.traces.slurm.sacct import COMMAND
from tests.command import gpuyard_in
from tests.servers import logged, serve, until
from tests.servers.slurm import AS_USER, is_watched, stop_watcher

pytestmark = pytest.mark.xdist_group("slurm")
SPARE = "min_runtime=0"


def run_until_running(slurm, daemon, *jobs):
    until(lambda: slurm.running().keys() >= set(jobs), daemon.one_pass)


@contextlib.contextmanager
def limited(slurm, account, limit):
    slurm.run("sacctmgr", "-i", "modify", "account", account, "set", limit)
    try:
        shown = ("scontrol", "show", "assoc_mgr", "flags=assoc")
        until(lambda: f"{limit.removeprefix('GrpTRES=')}(" in slurm.run(*shown))
        yield
    finally:
        lifted = limit.rpartition("=")[0] + "=-1"
        slurm.run("sacctmgr", "-i", "modify", "account", account, "set", lifted)


def test_order_placement_and_requeueing_follow_the_policy(slurm, start_daemon, tmp_path):
    """The gang evicts both unallocated jobs, one a minute at most, and then they come back."""
    daemon = start_daemon(evictions_per_minute=1)
    spare = [slurm.submit(gpus, comment=SPARE) for gpus in (8, 2)]
    run_until_running(slurm, daemon, *spare)
    assert slurm.running() == {spare[0]: "n0", spare[1]: "n1"}
    gang = slurm.submit(16, account="b", comment="x|y\n1|RUNNING min_runtime=1h")
    until(lambda: logged(tmp_path, "evict"), daemon.one_pass)
    for _ in range(3):
        daemon.one_pass()
    assert len(logged(tmp_path, "evict")) == 1
    daemon = start_daemon(evictions_per_minute=2)
    run_until_running(slurm, daemon, gang)
    until(lambda: not any(slurm.jobs()[job].wanted for job in spare), daemon.one_pass)
    assert slurm.running() == {gang: "n[0-1]"}
    assert [slurm.jobs()[job].restarts for job in spare] == ["1", "1"]
    slurm.run("scancel", gang)
    run_until_running(slurm, daemon, *spare)
    daemon.one_pass()
    assert len(logged(tmp_path, "start")) == 5
    assert [slurm.jobs()[job].nice for job in spare] == ["0", "0"]


def test_jobs_that_share_a_node_and_its_victims_all_start(slurm, start_daemon, tmp_path):
    """The first two each evict a job, and the third takes the room that the first leaves over."""
    daemon = start_daemon(grace=2)
    spare = [slurm.submit(4, "--nodelist=n0", comment=SPARE) for _ in range(2)]
    run_until_running(slurm, daemon, *spare)
    jobs = [slurm.submit(gpus, "--nodelist=n0") for gpus in (3, 4, 1)]
    run_until_running(slurm, daemon, *jobs)
    warned, evicted = logged(tmp_path, "warn"), logged(tmp_path, "evict")
    assert warned[1]["time"] < evicted[0]["time"] and logged(tmp_path, "give_up") == []


def test_a_start_that_moves_within_a_pass_leaves_the_jobs_own_settings(slurm, start_daemon):
    daemon = start_daemon()
    run_until_running(slurm, daemon, slurm.submit(16, comment=SPARE))
    job = slurm.submit(8, "--nice=7")
    daemon.one_pass()
    first = slurm.jobs()[job].wanted
    daemon.starts.crowded_out.add(job)
    daemon.one_pass()
    assert first and slurm.jobs()[job].wanted
    daemon.release()
    assert (slurm.jobs()[job].wanted, slurm.jobs()[job].nice) == ("", "7")


def test_only_jobs_that_opted_in_or_that_the_flag_covers_are_evicted(slurm, start_daemon, tmp_path):
    daemon = start_daemon()
    protected = slurm.submit(8, "--time=30", comment="min_runtime=1h")
    fixed = slurm.submit(4, "--no-requeue", comment=SPARE)
    refuses = slurm.submit(4, comment=f"{SPARE} resumable=false")
    run_until_running(slurm, daemon, protected, fixed, refuses)
    daemon.one_pass()
    slurm.run("scontrol", "update", f"JobId={protected}", f"Comment={SPARE}")
    waiting = slurm.submit(4, account="b")
    for evict in (Evict.OPTED_IN, Evict.RESUMABLE):
        start_daemon(evict=evict).one_pass()
    assert [each["job"] for each in logged(tmp_path, "start")].count(waiting) == 0
    assert "held for it" in slurm.jobs()[waiting].told
    assert {each["job"]: each["reason"] for each in logged(tmp_path, "spare")} == {
        fixed: "Slurm cannot requeue it",
        refuses: "it is not resumable",
    }


def test_a_victim_is_warned_and_has_its_grace(slurm, start_daemon, tmp_path):
    """The first job expects no signal and survives it. The second names the one it wants."""
    daemon = start_daemon(grace=4)
    saves = "trap 'date +%s >saved' USR1; touch ready; while :; do sleep 0.2; done"
    victims = [slurm.submit(8, comment=SPARE)]
    victims += [slurm.submit(8, comment=f"{SPARE} signal=B:USR1", work=saves)]
    run_until_running(slurm, daemon, *victims)
    until((slurm.folder / "ready").exists)
    gang = slurm.submit(16, account="b")
    until(lambda: logged(tmp_path, "warn"), daemon.one_pass)
    until((slurm.folder / "saved").exists)
    run_until_running(slurm, start_daemon(grace=4), gang)
    warned, evicted = logged(tmp_path, "warn"), logged(tmp_path, "evict")
    assert [each["job"] for each in warned] == [each["job"] for each in evicted]
    assert evicted[0]["time"] >= warned[0]["evict_at"] > warned[0]["time"]
    assert [slurm.jobs()[job].restarts for job in victims] == ["1", "1"]


def test_a_victim_that_finishes_just_before_its_eviction_is_not_run_again(slurm, start_daemon):
    daemon = start_daemon()
    victim = slurm.submit(16, comment=SPARE, work="until [ -e finish ]; do sleep 0.2; done")
    run_until_running(slurm, daemon, victim)
    evict, gang = daemon.cluster.evict, slurm.submit(16, account="b")

    def too_late(*arguments):
        (slurm.folder / "finish").touch()
        until(lambda: victim not in slurm.jobs())
        evict(*arguments)

    daemon.cluster.evict = too_late
    run_until_running(slurm, daemon, gang)
    assert list(slurm.jobs()) == [gang]


def test_waiting_costs_no_request_keeps_ages_and_says_why(slurm, start_daemon):
    """The jobs came before the daemon did, and an array stays one record."""
    blocker = slurm.submit(16)
    until(lambda: blocker in slurm.running())
    waiting = [slurm.submit(8, comment=comment) for comment in (SPARE, "min_runtime=soon")]
    array = slurm.submit(1, "--array=1-50", comment=SPARE)
    until(lambda: all(job.accrued.isdecimal() for job in slurm.jobs().values()))
    before = slurm.jobs()
    time.sleep(1)  # so that a time that was reset would differ
    daemon = start_daemon()
    daemon.one_pass()
    requests = slurm.requests()
    daemon.one_pass()
    assert not any("UPDATE" in kind for kind in slurm.requests() - requests)
    assert slurm.run("squeue", "-h", "-t", "PD", "-o", "%i").count("\n") == 3
    jobs = slurm.jobs()
    assert jobs[waiting[0]].told == jobs[f"{array}_50"].told == f"gpuyard: {UNALLOCATED}"
    assert "its comment is ignored: min_runtime" in jobs[waiting[1]].told
    slurm.run("scancel", blocker, array)
    run_until_running(slurm, daemon, *waiting)
    jobs = slurm.jobs()
    for job in waiting:
        assert (jobs[job].eligible, jobs[job].accrued) == (
            before[job].eligible,
            before[job].accrued,
        )
        assert jobs[job].told in ("", "(null)")


def test_jobs_that_slurm_blocks_do_not_jump_the_queue_once_they_are_free(
    slurm, start_daemon, tmp_path
):
    daemon = start_daemon(partition="main")
    theirs = slurm.submit(8, "--partition=other", comment=SPARE)
    until(lambda: theirs in slurm.running())
    reservation = ("Reservation=later", "StartTime=now+1day", "Duration=5", "Nodes=n0")
    slurm.run("scontrol", "create", *reservation, "Accounts=a", "Flags=ignore_jobs")
    dependent, delayed, held, reserved = blocked = {
        slurm.submit(1, "--time=10", f"--dependency=afterany:{theirs}"): "dependency",
        slurm.submit(1, "--time=10", "--begin=now+1hour"): "begin time",
        slurm.submit(1, "--time=10", "--hold"): "held",
        slurm.submit(1, "--reservation=later"): "eservation",
    }
    no_gpus = slurm.submit(0, "--begin=now+1hour")
    daemon.one_pass()
    reasons = {line["job"]: line["reason"] for line in logged(tmp_path, "leave")}
    assert reasons.keys() == blocked.keys() and all(blocked[j] in reasons[j] for j in blocked)
    assert {slurm.jobs()[job].licenses for job in (theirs, reserved, no_gpus)} == {"(null)"}
    slurm.run("scancel", theirs)
    slurm.run("scontrol", "release", held)
    slurm.run("scontrol", "update", f"JobId={delayed}", "StartTime=now")
    until(lambda: {slurm.jobs()[j].reason for j in (dependent, delayed, held)} == {"Licenses"})
    run_until_running(slurm, daemon, dependent, delayed, held)


@pytest.mark.parametrize("limit", ["MaxJobs=0", "GrpTRES=gres/gpu=4"])
def test_nobody_is_evicted_for_a_job_that_a_limit_stops(slurm, start_daemon, tmp_path, limit):
    daemon = start_daemon()
    run_until_running(slurm, daemon, slurm.submit(16, comment=SPARE))
    with limited(slurm, "c", limit):
        job = slurm.submit(8, account="c")
        until(lambda: any(limit[:3] in e["reason"] for e in refusals(tmp_path)), daemon.one_pass)
    assert logged(tmp_path, "evict") == []
    assert (slurm.jobs()[job].wanted, slurm.jobs()[job].nice) == ("", "0")


def refusals(state):
    return logged(state, "give_up") + logged(state, "leave")


def test_nobody_is_evicted_for_the_second_of_two_jobs_that_share_a_limit(
    slurm, start_daemon, tmp_path
):
    daemon = start_daemon()
    run_until_running(slurm, daemon, *(slurm.submit(8, comment=SPARE) for _ in range(2)))
    with limited(slurm, "c", "GrpTRES=gres/gpu=8"):
        first, second = (slurm.submit(8, account="c") for _ in range(2))
        run_until_running(slurm, daemon, first)
    assert [each["by"] for each in logged(tmp_path, "evict")] == [first]
    (refused, *_) = logged(tmp_path, "give_up")
    assert refused["job"] == second and "GrpTRES of account c" in refused["reason"]


def test_a_limited_users_other_jobs_are_not_tried_in_turn(slurm, start_daemon, tmp_path):
    daemon = start_daemon()
    with limited(slurm, "c", "GrpTRES=gres/gpu=4"):
        for _ in range(4):
            slurm.submit(16, account="c")
        run_until_running(slurm, daemon, slurm.submit(16, comment=SPARE))
    assert len(logged(tmp_path, "give_up")) == 1


def test_nobody_is_evicted_for_a_job_that_would_run_into_a_reservation(
    slurm, start_daemon, tmp_path
):
    """The second job would fit if it started now, but not after the victim's grace."""
    daemon = start_daemon(grace=600)
    run_until_running(slurm, daemon, slurm.submit(16, comment=SPARE))
    reservation = ("Reservation=repairs", "StartTime=now+1hour", "Duration=60", "Nodes=ALL")
    slurm.run("scontrol", "create", *reservation, "Users=root", "Flags=maint,ignore_jobs")
    long, marginal = slurm.submit(8, "--time=90"), slurm.submit(8, "--time=55")
    daemon.one_pass()
    reasons = {each["job"]: each["reason"] for each in refusals(tmp_path)}
    assert "reserved" in reasons[long] and "repairs" in reasons[marginal]
    short = slurm.submit(8, "--time=10")
    until(lambda: logged(tmp_path, "warn"), daemon.one_pass)
    assert [each["by"] for each in logged(tmp_path, "warn")] == [short]


def test_requests_of_every_shape_start(slurm, start_daemon):
    daemon = start_daemon()
    array = slurm.submit(1, "--array=1-2", "--exclude=n0", "--constraint=rack0")
    named = slurm.submit(2, "--nodelist=n0")
    counted = slurm.submit(1, "--constraint=[rack0*1]")
    run_until_running(slurm, daemon, f"{array}_1", f"{array}_2", named, counted)
    run_until_running(slurm, daemon, slurm.submit(0, "--gpus=10"))
    running = slurm.running()
    assert [running[job] for job in (f"{array}_1", f"{array}_2", named)] == ["n1", "n1", "n0"]


def test_only_one_job_is_evicted_for_an_array_that_runs_one_task_at_a_time(
    slurm, start_daemon, tmp_path
):
    daemon = start_daemon()
    run_until_running(slurm, daemon, *(slurm.submit(8, comment=SPARE) for _ in range(2)))
    array = slurm.submit(8, "--array=0-1%1", account="b")
    until(lambda: any(job.startswith(f"{array}_") for job in slurm.running()), daemon.one_pass)
    assert len(logged(tmp_path, "evict")) == 1


def test_a_range_of_nodes_needs_only_its_least(slurm, start_daemon):
    """Slurm's own guess at a job's nodes is its most, once it has found them all busy."""
    blockers = [slurm.submit(8) for _ in range(2)]
    until(lambda: len(slurm.running()) == 2)
    elastic = slurm.submit(8, "--nodes=1-2")
    by_tasks = [
        slurm.submit(0, "--gres=gpu:1", "-n2", each) for each in ("--tasks-per-node=1", "-c40")
    ]
    until(lambda: slurm.run("squeue", "-h", "-j", elastic, "-o", "%D").strip() == "2")
    daemon = start_daemon()
    jobs = daemon.cluster.read({}).jobs
    assert [jobs[job].width for job in (elastic, *by_tasks)] == [1, 2, 2]
    slurm.run("scancel", blockers[0])
    run_until_running(slurm, daemon, elastic)


def test_new_jobs_wait_at_the_gate_however_they_ask_for_gpus(slurm, start_daemon):
    """But for the later parts of a heterogeneous job: from 23.02, Slurm refuses a license there."""
    daemon = start_daemon()
    by_socket = slurm.submit(0, "--gpus-per-socket=2", "--sockets-per-node=2")
    parts = slurm.submit(1, ":", "--gres=gpu:1")
    assert "gpuyard" in slurm.jobs()[by_socket].licenses
    licenses = slurm.run("squeue", "-h", "-j", parts, "-O", "HetJobOffset:|,Licenses:").split()
    assert sorted(licenses) == ["0|gpuyard@local", "1|(null)"]
    run_until_running(slurm, daemon, by_socket, f"{parts}+0")
    assert daemon.cluster.read({}).jobs[by_socket].load.gpus == 4


def test_the_gate_closes_again_if_a_job_comes_while_it_is_made_anew(slurm, start_daemon, stand_in):
    daemon = start_daemon(lease=4)
    until(lambda: not daemon.cluster.gate.is_closed())
    time.sleep(1)  # until it is too near its end to be extended
    submit = " ".join([*AS_USER, "sbatch -A a -H --gres=gpu:1 --wrap=true"])
    stand_in("scontrol", f'[ "$1" = delete ] && $real "$@" && {submit} && exit')
    daemon.one_pass()
    job = slurm.submit(1)
    assert "gpuyard" in slurm.jobs()[job].licenses and len(slurm.jobs()) == 2


def test_jobs_share_a_node_where_slurm_does_not_count_memory(slurm, start_daemon, tmp_path):
    with slurm.configured(
        "SelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=100", "SelectTypeParameters=CR_CPU"
    ):
        daemon = start_daemon()
        for _ in range(4):
            slurm.submit(1)
        daemon.one_pass()
    assert len(logged(tmp_path, "start")) == 4 and logged(tmp_path, "hold") == []


def test_a_vanished_job_and_a_failed_request_hold_up_no_other(
    slurm, start_daemon, stand_in, tmp_path
):
    daemon = start_daemon()
    gone, unlucky, other = (slurm.submit(4) for _ in range(3))
    read = daemon.cluster.read
    daemon.cluster.read = lambda starting: (read(starting), slurm.run("scancel", gone))[0]
    stand_in("scontrol", f'[ "$2" = JobId={unlucky} ] && echo Socket timed out >&2 && exit 1')
    daemon.one_pass()
    until(lambda: other in slurm.running())
    assert [line["job"] for line in logged(tmp_path, "give_up")] == [gone]
    assert [line["job"] for line in logged(tmp_path, "retry")] == [unlucky]
    daemon.cluster.read = read
    stand_in("scontrol", "")
    run_until_running(slurm, daemon, unlucky)


def test_no_job_stays_tied_to_its_nodes_once_the_daemon_is_gone(slurm, start_daemon, tmp_path):
    """One job waits for its victim's grace, and one is later requeued off a drained node. A third
    names that node itself, and keeps it though another's comment says that the daemon did."""
    daemon = start_daemon(lease=4, grace=600)
    long = slurm.submit(4, "--nodelist=n1")
    array, victim = slurm.submit(1, "--exclude=n1", "-a", "0-1"), slurm.submit(6, comment=SPARE)
    requeued = f"{array}_1"
    run_until_running(slurm, daemon, long, f"{array}_0", requeued, victim)
    waiting = slurm.submit(6, account="b")
    until(lambda: logged(tmp_path, "warn"), daemon.one_pass)
    assert slurm.jobs()[waiting].wanted == slurm.running()[requeued] == "n0"
    slurm.run("scancel", long)
    until(lambda: slurm.running().get(waiting) == "n1")

    own = slurm.submit(8, "--nodelist=n0")
    forged = f"\nJobId={own} x JobState=PENDING Partition=main ReqNodeList=n0,, "
    forger = slurm.submit(0, "--hold", comment=forged)
    slurm.run("scontrol", "update", "NodeName=n0", "State=drain", "Reason=repairs")
    try:
        slurm.run("scontrol", "requeue", requeued)
        until(lambda: slurm.jobs()[requeued].state == "PENDING")
        slurm.run("scontrol", "update", f"JobId={requeued}", "ExcNodeList=", "StartTime=now")
        until(lambda: slurm.running().get(requeued) == "n1")
        assert slurm.jobs()[own].wanted == "n0"
    finally:
        slurm.run("scontrol", "update", "NodeName=n0", "State=resume")
        slurm.run("scontrol", "update", f"JobId={forger}", "Comment=")


def test_a_start_goes_on_after_the_watcher_has_freed_its_job(slurm, start_daemon, tmp_path):
    """The watcher ends once it has nothing left to do."""
    daemon = start_daemon(lease=6, grace=600)
    run_until_running(slurm, daemon, slurm.submit(16, comment=SPARE))
    job = slurm.submit(8, account="b")
    daemon.one_pass()
    slurm.run("scontrol", "update", f"JobId={job}", "ReqNodeList=")
    daemon.one_pass()
    assert slurm.jobs()[job].wanted and is_watched(tmp_path)
    slurm.clear()
    until(lambda: not is_watched(tmp_path))


def test_with_no_license_it_refuses_to_apply(slurm, start_daemon, stand_in, tmp_path):
    stand_in("sacctmgr", "echo Access/permission denied >&2; exit 1")
    slurm.submit(1, "--partition=other", "--hold")
    with pytest.raises(FatalError, match=r"denied.*Add Licenses=gpuyard-other:1000000 to slurm"):
        start_daemon(partition="other")
    assert logged(tmp_path, "scontrol") == []


def test_it_applies_only_on_a_version_that_it_knows(slurm, start_daemon, stand_in, tmp_path):
    stand_in("squeue", '[ "$1" = --version ] && echo slurm 21.08.5 && exit')
    with pytest.raises(FatalError, match=r"Slurm 21\.08; gpuyard knows .* 22\.05 to 26\.05"):
        start_daemon()
    start_daemon(apply=False)
    assert logged(tmp_path, "scontrol") == logged(tmp_path, "sacctmgr") == []


def test_a_daemon_stops_when_another_takes_its_reservation(slurm, start_daemon):
    daemon = start_daemon()
    slurm.run("scontrol", "update", "ReservationName=gpuyard", "EndTime=now+1hour")
    with pytest.raises(FatalError, match="another gpuyard"):
        daemon.one_pass()


def test_usage_is_read_from_accounting_and_survives_a_restart(slurm, start_daemon):
    earlier = slurm.submit(8, account="c", work="sleep 2")
    until(lambda: f"{earlier}|COMPLETED" in slurm.run("sacct", "-aXP", "-o", "JobID,State"))
    used = start_daemon().ledger.usage(0)
    assert used["c"] >= 16
    assert start_daemon().ledger.usage(0) == used


def test_shadow_mode_changes_nothing_and_reports_what_would_differ(slurm, start_daemon, tmp_path):
    """Slurm starts the unallocated job, which came first. Fair share would take the funded one."""
    blocker = slurm.submit(16, account="c")
    until(lambda: blocker in slurm.running())
    spare = slurm.submit(16, comment=SPARE)
    slurm.submit(16, account="b")
    requests = slurm.requests()
    daemon = start_daemon(apply=False)
    slurm.run("scancel", blocker)
    until(lambda: spare in slurm.running())
    for _ in range(2):
        daemon.one_pass()
    assert not any("UPDATE" in kind or "CREATE" in kind for kind in slurm.requests() - requests)
    teams, evictions, left_alone = ShadowReport(tmp_path).tables()
    assert teams.rows == [
        ["a", "0", "0", "-", "1", "0", "1", "0"],
        ["b", "0", "0", "-", "0", "1", "0", "1"],
    ]
    assert evictions.rows[0][:3] == [spare, "a", "16"]
    assert left_alone.rows == [["evict", "1", "c 1", blocker, "it has not opted in to eviction"]]


@pytest.mark.parametrize(("limit", "fit"), [("MaxTRESPerUser", 1), ("MaxTRESPerJob", 2)])
def test_shadow_mode_starts_no_job_that_a_qos_would_stop(slurm, start_daemon, tmp_path, limit, fit):
    """While the nodes are busy, Slurm's reason does not show the limit."""
    slurm.run("sacctmgr", "-i", "add", "qos", limit, f"{limit}=gres/gpu=4")
    slurm.run("sacctmgr", "-i", "modify", "account", "b", "set", f"QOS+={limit}")
    spare = slurm.submit(16, comment=SPARE)
    until(lambda: spare in slurm.running())
    until(lambda: limit.lower() in slurm.run("scontrol", "show", "assoc_mgr", "flags=qos"))
    jobs = [slurm.submit(gpus, f"--qos={limit}", account="b") for gpus in (8, 4, 4)]
    start_daemon(apply=False)
    assert [each["job"] for each in logged(tmp_path, "would_start")] == jobs[1 : 1 + fit]


def test_the_command_through_a_restart_of_slurm_a_kill_and_a_release(slurm, tmp_path):
    state = tmp_path / "gpuyard-slurm"
    daemon = serve(tmp_path, "slurm --interval 0.5 --apply --lease 8")
    try:
        until(lambda: logged(state, "scontrol"), seconds=300)
        first = slurm.submit(16)
        until(lambda: first in slurm.running())
        assert "another gpuyard" in gpuyard_in(tmp_path, "serve slurm", 1).stderr
        slurm.restart()
        second, third = slurm.submit(16), slurm.submit(16)
        until(lambda: all("gpuyard" in slurm.jobs()[job].told for job in (second, third)))
        assert daemon.poll() is None
    finally:
        daemon.kill()
        daemon.wait()
    slurm.run("scancel", first)
    until(lambda: second in slurm.running())

    gpuyard_in(tmp_path, "serve slurm --apply --passes 1 --lease 3000")
    gpuyard_in(tmp_path, "serve slurm --release")
    assert "gpuyard" not in slurm.run("scontrol", "show", "job", third).replace(
        str(slurm.folder), ""
    )
    assert "gpuyard" not in slurm.run("scontrol", "show", "reservations")
    stop_watcher(state)
    assert "has no nodes" in gpuyard_in(tmp_path, "serve slurm --partition none", 1).stderr


def test_the_accounting_imports_as_the_jobs_that_ran(slurm, tmp_path):
    asked = {slurm.submit(n, account="b", work="sleep 2"): n for n in (1, 4, 16)}
    array = slurm.submit(2, "--array=1-2", "-J", "a|b", account="b", work="sleep 2")
    asked |= {f"{array}_{task}": 2 for task in (1, 2)}
    sacct = ["sacct", "--allusers", "--duplicates", f"--jobs={','.join(asked)}"]
    until(lambda: slurm.run(*sacct, "-X").count("COMPLETED") == len(asked))
    fields = "JobID%20,JobName,Account,State,Submit,Start,End,Elapsed,Timelimit%20,AllocTRES%99"
    commands = {
        "nodes": "scontrol show nodes",
        "shares": "sshare -a",
        "config": "scontrol show config",
    }
    for name, command in commands.items():
        (tmp_path / name).write_text(slurm.run(*command.split()))
    documented = COMMAND.replace("YYYY-MM-DD", "now-1hour").split()[1:]
    for flags in (documented, ["-p", "-o", fields], ["-o", fields]):
        (tmp_path / "log").write_text(slurm.run(*sacct, *flags))
        files = {name: tmp_path / name for name in commands}
        done = gpuyard.import_log(tmp_path / "log", tmp_path / "out", **files)
        jobs = gpuyard.load_scenario(done.today).jobs()
        assert (dict(jobs.select("id", "gpus").rows()), done.gpus) == (asked, 16)
        assert set(jobs["team"]) == {"b"} and jobs["duration"].min() >= 2
