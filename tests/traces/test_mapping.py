"""A table's columns are checked against each other, and its names are kept."""

import json
import shutil
from pathlib import Path

import pytest

import gpuyard
from tests.traces.importing import essence, read, warned, with_files

T = 1_772_442_000


def table(head, *rows):
    return "".join(",".join(map(str, row)) + "\n" for row in (head.split(), *rows))


@pytest.mark.parametrize(
    ("unset", "at"),
    [
        *((unset, lambda s: T + s) for unset in (0, "0.0", 4294967294, r"\N")),
        (0, lambda s: (T + s) * 1000),
        (25569, lambda s: 46083.375 + s / 86400),
        *(
            (unset, lambda s: f"2026-03-02 {9 + s // 3600}:00:00")
            for unset in (
                *(0, "1970-01-01 00:00:00", "1969-12-31T19:00:00", "0000-00-00 00:00:00"),
                *("0001-01-01T00:00:00Z", "1/1/1970 1:00", "9999-12-31 23:59:59"),
            )
        ),
    ],
)
def test_the_zero_of_a_clock_is_no_time(tmp_path, unset, at):
    rows = [(at(0), at(0), at(3600), 2), (at(0), unset, at(7200), 2), (at(0), at(3600), unset, 1)]
    done, jobs = read(tmp_path, table("submit start end gpus", *rows))
    assert essence(jobs) == [(0, 3600, 2)]
    assert done.dropped == {"never started": 1, "still running": 1}


def test_zero_is_a_time_in_a_log_that_counts_from_its_start(tmp_path):
    """A job from before such a log has only an end, and was not seen waiting."""
    rows = [(1, "", "", 600), (0, "", "", 900), (1, 0, 0, 7200), (2, 1970, 1970, 5570)]
    done, jobs = read(tmp_path, table("gpus submit start end", *rows))
    assert essence(jobs) == [(0, 7200, 1), (1970, 3600, 2)]
    assert done.dropped == {"no submit time": 1, "no GPUs": 1} and not warned(done, "started")


def test_zero_is_a_time_among_milliseconds_that_would_be_dates_as_seconds(tmp_path):
    log = table("submit_ms duration gpus", (0, 9, 1), (T, 9, 1))
    assert read(tmp_path, log)[1]["submit"].to_list() == [0, T // 1000]


def test_a_zero_after_a_later_time_is_no_time_either(tmp_path):
    log = table("submit start end gpus", (0, 0, 60, 1), (900, 0, 1000, 1), (900, 900, 0, 1))
    assert read(tmp_path, log)[0].dropped == {"never started": 1, "still running": 1}


def test_each_column_of_unix_times_has_its_own_unit(tmp_path):
    log = table("submit start end gpus", (T, (T + 5) * 1000, (T + 65) * 10**9, 1))
    assert read(tmp_path, log)[1].select("recorded_wait", "duration").rows() == [(5, 60)]


@pytest.mark.parametrize(
    ("head", "row", "message"),
    [
        ("submit start end", (500, T, T + 60), "start: .* over ten years from its submit"),
        ("submit start end", (T, T - 7100, T), "before its submit, .* different time zones"),
        ("submit start end", (T, T + 7200, T + 60), "end: .* is before its start"),
        ("submit start end duration", (0, 0, 7200, 120), "7,200 s apart; .* duration=duration:min"),
        ("submit start duration recorded_wait", (0, 6, 9, 6000), "recorded_wait: .* 6 s apart"),
        ("submit duration estimate", (0, 7200, 240), "far less .* --map estimate=estimate:min"),
        ("submit duration time_limit", (0, 3600, 2880), "time_limit: .* far less"),
        ("submit duration estimate", (0, 7200, 14_400_000), "a thousand times"),
        ("submit duration", (0, T), "a run time of over ten years: 3"),
        ("submit duration priority", (0, 9, "high"), "leave it out with --map priority=$"),
    ],
)
def test_a_column_that_the_others_contradict_is_refused(tmp_path, head, row, message):
    with pytest.raises(gpuyard.InputError, match=message):
        read(tmp_path, table(f"{head} gpus", *[(*row, 1)] * 3))


def test_the_map_gives_a_unit_or_leaves_a_column_out(tmp_path):
    log = table("submit start end duration time_limit gpus", (0, 0, 7200, 2, 240, 1))
    _, jobs = read(tmp_path, log, map={"duration": "", "estimate": "Time Limit:minutes"})
    assert jobs.select("duration", "estimate").rows() == [(7200, 14400)]
    with pytest.raises(gpuyard.InputError, match="'moons' is not a unit of time"):
        read(tmp_path, log, map={"duration": "duration:moons"})


def test_what_may_be_wrong_in_a_few_rows_is_warned_of(tmp_path):
    rows = [(9000, 9000, 9600, 3600, 1)] * 6 + [(9000, 5400, 6000, 3600, 1), (0, 0, 900, 600, 1)]
    done, _ = read(tmp_path, table("submit start end estimate gpus", *rows, (0, 900, 5, 9, 1)))
    assert warned(done, "1 job started before") and warned(done, "1 job of 8 ran for longer")
    assert done.dropped == {"an end before its start": 1}
    done, _ = read(tmp_path, table("submit start duration gpus", (0, 7205, 9, 1), (0, 9000, 9, 1)))
    assert warned(done, "same time zone")


HELIOS = """\
job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration,queue
501,ua1,vcA,8,32,1,COMPLETED,2020-05-01 00:00:00,2020-05-01 00:10:00,2020-05-01 02:10:00,7200,600
502,ub2,vcB,16,64,2,FAILED,2020-05-01 01:00:00,2020-05-01 03:00:00,2020-05-01 04:00:00,3600,7200
503,ub2,vcB,0,4,0,COMPLETED,2020-05-01 01:00:00,2020-05-01 01:00:00,2020-05-01 04:00:00,10800,0
504,uc3,vcA,2,8,1,CANCELLED,2020-05-01 05:00:00,2020-05-01 05:00:00,2020-05-01 06:00:00,3600,0
"""
BY_HAND = {"submit": "submit_time", "start": "start_time", "gpus": "gpu_num", "team": "vc"}


@pytest.mark.parametrize("options", [{}, {"format": "helios"}, {"map": BY_HAND}])
def test_helios_as_published_has_waits_and_no_queues(tmp_path, options):
    done, jobs = read(tmp_path, HELIOS, **options)
    assert (done.jobs, done.gpu_hours, done.teams) == (3, 34, 2)
    assert (jobs["recorded_wait"].to_list(), jobs["queue"].count()) == ([600, 7200, 0], 0)


def test_queues_with_numbers_for_names_are_read_once_they_are_mapped(tmp_path):
    log = table("submit duration gpus queue site", (0, 9, 1, 2, "x"))
    done, _ = read(tmp_path, log)
    assert warned(done, "--map queue=queue") and "names them: queue, site." in done.assumptions[1]
    assert read(tmp_path, log, map={"queue": "queue"})[1]["queue"].to_list() == ["2"]


def test_philly_as_published_joins_a_jobs_attempts(tmp_path):
    def attempt(start, end):
        times = [time and f"2017-10-07 {time}:00" for time in (start, end)]
        return {"start_time": times[0], "end_time": times[1], "detail": [{"gpus": ["a", "b"]}]}

    job = {"vc": "v", "user": "u", "submitted_time": "2017-10-07 01:00:00"}
    attempts = [attempt("01:05", "01:06"), attempt("01:07", None), attempt("02:00", "03:00")]
    log = [job | {"jobid": "a", "attempts": attempts}, job | {"jobid": "b", "attempts": []}]
    done, jobs = read(tmp_path, json.dumps(log))
    assert jobs.select("duration", "gpus", "team", "recorded_wait").rows() == [(3660, 2, "v", 300)]
    assert (done.format, done.dropped) == ("philly", {"never started": 1})


def test_lines_of_json_are_a_table(tmp_path):
    log = '{"job_id": 7, "at": 0, "duration": 60, "gpus": 2}\n'
    assert essence(read(tmp_path, log, map={"submit": "at"})[1]) == [(0, 60, 2)]


@pytest.mark.parametrize(
    "log",
    [
        HELIOS,
        table("u_id user gpu_num interval run_time", (0, 1, 1, 0, 7200)),
        table("run_time wait_time submit_time gpu_num", (60, 0, 0, 1)),
        "1 100 60 3600 16 -1 -1 16 86400 -1 1 1 1 -1 1 -1 -1 -1\n",
    ],
    ids=["helios-log", "helios", "philly", "swf"],
)
def test_a_layout_gives_nobody_the_credit_for_a_log(tmp_path, log):
    text = read(tmp_path, log)[0].scenario.read_text()
    assert not any(word in text for word in ("Helios", "SenseTime", "Philly", "et al.", "CC BY"))


def test_swf_says_whose_it_is_and_may_have_only_the_processors_asked_for(tmp_path):
    line = "{} 0 {} {} -1 -1.00 -1 4 -1.00 -1 {} 1 1 -1 1 -1 -1 -1\n".format
    log = "; Installation: Our Lab\n" + line(1, 0, 60, 1) + line(2, -1, -1, 5)
    done, jobs = read(tmp_path, log)
    assert (essence(jobs), done.dropped) == ([(0, 60, 4)], {"never started": 1})
    assert "Our Lab" in done.scenario.read_text()
    assert "Our Lab" not in read(tmp_path, log, anonymize=True)[0].scenario.read_text()


def teams(*names):
    return table("submit duration gpus team", *((0, 9, 1, name) for name in names))


@pytest.mark.parametrize("shares", [{}, {"shares": "Account|User|RawShares\nlab||1\n"}])
def test_teams_that_differ_stay_apart_and_twins_are_refused(tmp_path, shares):
    files = with_files(tmp_path, **shares)
    assert read(tmp_path, teams("a/b", "a_b", "a/b/c", "a_b/c"), **files)[0].teams == 4
    with pytest.raises(gpuyard.InputError, match=r"'nlp.*' and 'NLP.*' differ only in letter"):
        read(tmp_path, teams("nlp", "NLP"), **files)


def test_two_files_of_one_name_in_an_archive_are_two_queues(tmp_path):
    for cluster in ("earth", "venus"):
        (folder := tmp_path / "data" / cluster).mkdir(parents=True)
        (folder / "log.csv").write_text(teams("a"))
    archive = Path(shutil.make_archive(tmp_path / "logs", "tar", tmp_path / "data"))
    assert sorted(read(tmp_path, archive)[1]["queue"]) == ["earth/log", "venus/log"]


def test_a_reused_id_does_not_become_another_jobs(tmp_path):
    log = table("id submit duration gpus", (1, 0, 5, 1), (1, 50, 5, 1), ("1#2", 70, 5, 1))
    assert read(tmp_path, log)[1]["id"].to_list() == ["1", "1##2", "1#2"]


def test_a_list_of_gpus_is_no_number_of_them(tmp_path):
    with pytest.raises(gpuyard.InputError, match="line 3: gpus: '2,3' must be whole"):
        read(tmp_path, 'submit,duration,gpus\n0,9,"0,1"\n0,9,"2,3"\n')


def test_jobs_with_no_team_do_not_join_a_team_called_default(tmp_path):
    assert read(tmp_path, teams("", "default"))[1]["team"].to_list() == ["default (2)", "default"]
