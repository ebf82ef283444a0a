"""Importing logs: small invented ones, and the real ones where they are at hand."""

import polars as pl
import pytest

import gpuyard
from benchmarks import lublin
from tests.building import trace
from tests.traces.importing import essence, read, shares, warned

VENUS = """\
u_id,user,gpu_num,cpu_num,node_num,interval,run_time,wall_time,new_status
0,7,0,1,1,10,50,0,Pass
1,7,16,1,2,10,3600,0,Pass
2,8,0,1,1,100,5,0,Pass
3,8,4,1,1,20,1800,0,Killed
4,8,4,1,1,1,0,0,Failed
"""


def test_every_row_is_kept_or_dropped_with_a_reason(tmp_path):
    """The intervals of dropped rows still count towards later submit times."""
    (tmp_path / "log.csv").write_text(VENUS)
    done = gpuyard.import_log(tmp_path / "log.csv", tmp_path)
    assert (done.rows, done.jobs, done.dropped) == (5, 2, {"no GPUs": 2, "no run time": 1})
    assert (done.gpu_hours, done.gpus) == (18, 24)
    jobs = gpuyard.load_scenario(done.scenario).jobs().select("id", "submit", "team", "estimate")
    assert jobs.rows() == [("1", 0, "user7", None), ("3", 120, "user8", None)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,2\n", {}, "log.csv: not a log that can be recognised"),
        (VENUS, {"format": "philly"}, "philly also needs the columns wait_time, submit_time"),
        (VENUS, {"format": "filly"}, "did you mean 'philly'"),
        (VENUS.replace("1800", "long"), {}, "log.csv, line 5: run_time: 'long' is not a number"),
        (VENUS.replace("3,8,4", "1,8,4"), {}, "log.csv, line 5: u_id: '1' is a duplicate"),
        (VENUS, {"gpus": 20}, "20 is no multiple of 8"),
        (VENUS, {"gpus": 0}, "gpus: 0 is not from 1"),
        (VENUS, {"gpus_per_host": 0}, "gpus-per-host: 0 is less than 1"),
        (VENUS.splitlines()[0], {}, "no row is a job"),
    ],
)
def test_a_wrong_log_or_option_writes_nothing(tmp_path, text, options, message):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.import_log(tmp_path / "log.csv", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_log_is_never_overwritten(tmp_path):
    (tmp_path / "jobs.csv").write_text(VENUS)
    with pytest.raises(gpuyard.InputError, match="is an input"):
        gpuyard.import_log(tmp_path / "jobs.csv", tmp_path)
    assert (tmp_path / "jobs.csv").read_text() == VENUS


@pytest.mark.parametrize(
    ("name", "jobs", "gpu_hours", "teams"),
    [
        ("helios/helios_data_training.csv", 10_796, 358_607.77, 95),
        ("helios/helios_venus_2vc_sept.csv", 1_867, 118_317.81, 2),
        ("helios/helios_trace.csv", 125_303, 2_423_406.545, 1),
        ("philly/philly_df_schedule.csv", 151_816, 3_238_876.19, 1),
        ("itp/raw-traces.tar.gz", 69_351, 1_632_719.74, 10),
        ("alibaba2023/openb_pod_list_default.csv", 6_203, 51_470.67, 1),
        ("swf/lublin_256.swf", 10_000, 581_328.10, 1),
        ("swf/RICC-2010-2.swf.gz", 447_784, 26_227_305.84, 121),
    ],
)
def test_a_real_log_has_its_known_totals(tmp_path, name, jobs, gpu_hours, teams):
    done = gpuyard.import_log(trace(name), tmp_path)
    table = gpuyard.load_scenario(done.scenario).jobs()
    assert (len(table), table["team"].n_unique()) == (jobs, teams)
    assert (table["gpus"] * table["duration"]).sum() / 3600 == pytest.approx(gpu_hours, abs=0.006)
    assert table["estimate"].is_null().all() != ("RICC" in name)
    assert ("et al." in done.scenario.read_text()) != ("swf" in name)


def test_alibabas_nodes_and_type_constraints(tmp_path):
    log, nodes = (
        trace(f"alibaba2023/openb_{n}.csv") for n in ("pod_list_gpuspec33", "node_list_gpu_node")
    )
    done = gpuyard.import_log(log, tmp_path, nodes=nodes)
    loaded = gpuyard.load_scenario(done.scenario)
    cluster = loaded.spec.cluster
    assert (done.gpus, done.dropped["never started"]) == (6_212, 897)
    assert (sum(pool.hosts for pool in cluster), len({pool.gpu for pool in cluster})) == (1_213, 7)
    assert "V100M16|V100M32" in loaded.jobs()["gpu_types"] and "cannot fill" in done.warnings[-1]


def test_fifo_gives_the_published_slowdown_on_lublins_ten_windows(tmp_path):
    assert lublin.slowdown(
        lublin.windows(trace("swf/lublin_256.swf"), tmp_path), "fifo"
    ) == pytest.approx(7273.77, abs=0.005)


def test_fifo_gives_every_reference_wait_of_the_philly_log(tmp_path):
    log = trace("philly/philly_df_schedule.csv")
    done = gpuyard.import_log(log, tmp_path, gpus=2490, preemption=False)
    measures = gpuyard.simulate(done.scenario, "fifo", out=tmp_path)
    outcomes = pl.read_csv(tmp_path / "outcomes.csv").sort("id")
    waits = (outcomes["first_start"] - outcomes["submit"]).to_list()
    assert len(waits) == 151_816
    assert waits == pl.read_csv(log)["wait_time"].to_list()
    assert measures["wait_mean"] == pytest.approx(738.871, abs=5e-4)


def table(*rows, head="id,submit,duration,gpus"):
    return "".join(f"{row}\n" for row in (head, *rows))


def test_a_tables_rows_become_the_jobs_that_ran(tmp_path):
    """Job a ran twice, b's id was used again, c was held, and d is in both exports."""
    head = "id,submit,eligible,start,end,gpus"
    first = table("a,0,,0,10,1", "a,0,,30,50,1", "b,1,,1,6,2", "d,3,,3,,8", head=head)
    second = table("b,90,,90,97,2", "c,2,40,45,50,4", "d,3,,3,9,8", "Total,,,,,14", head=head)
    done, jobs = read(tmp_path, first + second)
    assert jobs.select("id", "submit", "duration", "recorded_wait").rows() == [
        ("a", 0, 30, 0),
        ("b", 1, 5, 0),
        ("d", 3, 6, 0),
        ("c", 40, 5, 5),
        ("b#2", 90, 7, 0),
    ]
    assert (done.rows, done.dropped) == (8, {"listed twice": 1, "a total, not a job": 1})


def test_rows_that_are_alike_are_one_job_only_across_exports(tmp_path):
    export = table("0,60,1", "0,60,1", head="submit,duration,gpus")
    assert read(tmp_path, export + export + "5,9,2\n")[0].jobs == 3
    with pytest.raises(gpuyard.InputError, match="line 3: id: 'a' is a duplicate"):
        read(tmp_path, table("a,0,60,1", "a,0,60,2"))


def test_a_swapped_job_in_swf_counts_once(tmp_path):
    line = "{} 0 {} {} 4 -1 -1 4 -1 -1 {} 1 1 -1 1 -1 -1 -1\n".format
    log = line(1, 0, 30, 1) + line(1, 0, 10, 2) + line(1, 50, 20, 3)
    log += line(2, 0, 10, 2) + line(2, 50, 5, 3)
    assert essence(read(tmp_path, log)[1]) == [(0, 30, 4), (0, 15, 4)]


def test_strays_are_warned_of_and_trimmed(tmp_path):
    log = table("x,0,60,1", "y,1d,60,1", *(f"{n},{2400 + n}h,60,1" for n in range(40)))
    assert warned(read(tmp_path, log)[0], "2 jobs put 100 nearly empty days before")
    done, jobs = read(tmp_path, log, trim=True)
    assert (done.jobs, jobs["submit"].max(), warned(done, "empty days")) == (40, 39 * 3600, False)


def test_the_real_logs_distortions_are_named(tmp_path):
    theta = gpuyard.import_log(trace("thetagpu/data_thetagpu.csv"), tmp_path)
    assert warned(theta, "2 jobs put 100 nearly empty days before")
    alibaba = gpuyard.import_log(trace("alibaba2023/openb_pod_list_default.csv"), tmp_path)
    assert warned(alibaba, "32 jobs, unfinished when the log ended, used 56%")


def test_a_split_log_takes_its_budgets_and_its_size_from_the_training_part(tmp_path):
    rows = (f"{n},{n}h,1h,{gpus},{team}" for n, (gpus, team) in enumerate(["1a", "3b", "1a", "4b"]))
    log = table(*rows, "9,3h,1h,4,c", head="id,submit,duration,gpus,team")
    done, _ = read(tmp_path, log, split=True)
    assert (shares(done), done.gpus) == ({"a": 0.4, "b": 0.6, "c": 0}, 4)


def test_progress_is_told_step_by_step(tmp_path):
    steps = []
    read(tmp_path, VENUS, progress=lambda *step: steps.append(step))
    assert steps == sorted(steps) and "reading 5 rows" in [name for _, name in steps]
