"""Jobs that Slurm's accounting spreads over several records, and the ways it writes GPUs."""

import re

import pytest

import gpuyard
from gpuyard.traces.slurm.notation import gpus_in
from tests.traces.importing import essence, pools, read, warned, with_files
from tests.traces.samples import SACCT, SACCT_FIELDS

HEAD = "JobID|User|State|Submit|Eligible|Start|End|ElapsedRaw|AllocTRES\n"


def sacct(*rows):
    """A row is its cells, with spaces between them. Its last is its GPUs."""
    cells = (row.rpartition(" ") for row in rows)
    return HEAD + "".join(f"{a.replace(' ', '|')}|gres/gpu={gpus}\n" for a, _, gpus in cells)


RECORDS = {
    # As Slurm 22.05 prints it: the second record's start and elapsed time cover the first's.
    "resized": (
        ["1 a RESIZING 0 0 0 400 400 16", "1 a COMPLETED 400 400 0 1400 1400 8"],
        [(0, 900, 16)],
    ),
    "requeued twice, newest first": (
        [
            "1 a COMPLETED 500 620 700 800 100 2",
            "1 a NODE_FAIL 110 230 300 500 200 2",
            "1 a PREEMPTED 0 0 10 110 100 2",
        ],
        [(0, 400, 2)],
    ),
    "an id used again after a job that was preempted for good": (
        ["1 a PREEMPTED 0 0 0 100 100 2", "1 a COMPLETED 900000 900000 900000 900050 50 1"],
        [(0, 100, 2), (900000, 50, 1)],
    ),
    "an id that another user has": (
        ["1 a REQUEUED 0 0 0 100 100 2", "1 b COMPLETED 100 100 100 150 50 1"],
        [(0, 100, 2), (100, 50, 1)],
    ),
    "scrontab": (
        ["1 a REQUEUED 0 0 0 100 100 1", "1 a REQUEUED 100 86400 86400 86500 100 1"],
        [(0, 100, 1), (86400, 100, 1)],
    ),
    "a heterogeneous job whose id is used again": (
        [f"1+{part} a COMPLETED {t} {t} {t} {t + 9} 9 4" for t in (0, 500) for part in (0, 1)],
        [(0, 9, 8), (500, 9, 8)],
    ),
    "waiting, then running, then done": (
        [
            "1 a PENDING 0 0 Unknown Unknown 0 2",
            "1 a COMPLETED 0 0 10 510 500 2",
            "1 a RUNNING 0 0 10 Unknown 90 2",
        ],
        [(0, 500, 2)],
    ),
    "cut in two by --truncate": (
        ["1 a RUNNING 0 0 0 300 300 2", "1 a COMPLETED 0 0 200 500 300 2"],
        [(0, 500, 2)],
    ),
    "a sibling in a federation": (
        ["1 a REVOKED 0 0 5 10 5 2", "1 a COMPLETED 0 0 10 60 50 2"],
        [(0, 50, 2)],
    ),
    "a step whose id a spreadsheet made a number": (
        ["1 a COMPLETED 0 0 0 60 60 2", "1  COMPLETED 5 5 5 60 55 2"],
        [(0, 60, 2)],
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_become_the_jobs_that_ran(tmp_path, name):
    rows, expected = RECORDS[name]
    done, jobs = read(tmp_path, sacct(*rows))
    assert (essence(jobs), done.rows) == (expected, len(rows))


def test_a_job_is_unfinished_while_its_last_run_is(tmp_path):
    log = sacct(
        "1 a REQUEUED 0 0 0 100 100 2",
        "1 a RUNNING 100 100 100 Unknown 50 2",
        "2 a COMPLETED 0 0 0 100 100 1",
    )
    done, _ = read(tmp_path, log)
    assert done.dropped == {"still running": 2} and warned(done, "75% of the GPU-hours; --running")
    done, jobs = read(tmp_path, log, running=True)
    assert (0, 150, 2) in essence(jobs) and warned(done, "unfinished when the log ended")


def test_two_clusters_number_their_jobs_apart(tmp_path):
    rows = sacct("1 a REQUEUED 0 0 0 100 100 2", "1 a COMPLETED 0 0 0 100 100 2").splitlines()
    done, jobs = read(tmp_path, "".join(map("{}|{}\n".format, rows, ("Cluster", "x", "y"))))
    assert jobs["id"].to_list() == ["1", "1#2"] and warned(done, "2 clusters")


def test_overlapping_exports_with_other_columns_and_titles(tmp_path):
    first = sacct("1 a COMPLETED 0 0 0 60 60 1", "2 a RUNNING 5 5 5 Unknown 70 2")
    second = (
        "Comment|JobID|User|Submit|Start|End|State|AllocTRES|Account\n"
        "|2|a|5|5|105|COMPLETED|gres/gpu=2|x\n|3|a|9|9|19|COMPLETED|gres/gpu=4|x\n"
    )
    done, jobs = read(tmp_path, f"March\n{first}\ufeffApril\n{second}")
    assert essence(jobs) == [(0, 60, 1), (5, 100, 2), (9, 10, 4)]
    assert (done.rows, done.dropped) == (4, {"listed twice": 1})
    with pytest.raises(gpuyard.InputError, match="line 6: submit: 'x' is not"):
        read(tmp_path, first + second.replace("|9|9|", "|x|9|"))


@pytest.mark.parametrize("comment", ["a\nb", "a\n\nb|c\nd", "\n", "a|b\nc\n"])
@pytest.mark.parametrize("end", ["\n", "|\n"])
def test_any_line_break_in_a_comment(tmp_path, comment, end):
    rows = sacct("1 a FAILED 0 0 0 60 60 1", "2 a FAILED 5 5 5 15 10 2").splitlines()
    cells = ("Comment", f"kind=debug {comment}", comment)
    _, jobs = read(tmp_path, "".join(f"{a}|{b}{end}" for a, b in zip(rows, cells, strict=True)))
    assert jobs.select("duration", "kind").rows() == [(60, "debug"), (10, "batch")]


def test_a_row_that_is_cut_short_is_no_part_of_a_comment(tmp_path):
    with pytest.raises(gpuyard.InputError, match="line 3: fewer cells"):
        read(tmp_path, HEAD[:-1] + "|Comment\n1|a|FAILED|0|0|0|6|6|gres/gpu=1|\n2|a|FAIL")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu:a100:2(S:0),gpu:a100:2(S:1)", (4, ["a100"])),
        ("gpu:2(S:0),gpu:2(S:1),nic:1", (4, [])),
        ("gpu:(null):3(IDX:0-1,3)", (3, [])),
        ("gpu:3090:2,gpu:t4:1,shard:8", (3, ["3090", "t4"])),
        ("gpu:a100:no_consume:2", (2, ["a100"])),
        ("gres:gpu", (1, [])),
        ("gres/gpu:a100", (1, ["a100"])),
        ("gres/gpu=3,gres/gpu:a100=2,gres/gpumem=80G,gres/gpuutil=90", (3, ["a100"])),
        ("gres/gpu=2K", (2048, [])),
    ],
)
def test_gres_notation(text, expected):
    assert gpus_in(text) == expected


def requests(columns, *cells):
    rows = (f"{n}|0|100|{cell}\n" for n, cell in enumerate(cells))
    return f"JobID|Submit|ElapsedRaw|{columns}\n" + "".join(rows)


def test_the_old_gres_columns_count_by_the_node_or_by_the_job(tmp_path):
    cells = ("2|gpu:4|", "2|PER_NODE:gpu:4|", "2|PER_JOB:gpu:4|", "2|gpu:1|7696487:6")
    _, jobs = read(tmp_path, requests("NNodes|ReqGRES|AllocGRES", *cells))
    assert jobs["gpus"].to_list() == [8, 8, 4, 6]


def test_a_node_with_two_models_is_in_both_pools(tmp_path):
    nodes = with_files(tmp_path, nodes="NODELIST GRES\nn[0-2] gpu:a100:2,gpu:t4:1\n")
    done, jobs = read(tmp_path, requests("ReqTRES", "gres/gpu:t4=1,gres/gpu=1"), **nodes)
    assert pools(done) == [("A100", 3, 2, None), ("T4", 3, 1, None)]
    assert jobs["gpu_types"].to_list() == ["T4"]


def test_an_untyped_gpu_is_what_its_host_has(tmp_path):
    nodes = "NODELIST GRES\nm[01-02] gpu:a30_1g.6gb:8\nw1 gpu:h100:4\nx1 gpu:a100_3g.40gb:3\n"
    log = requests("NodeList|AllocTRES", "m[01-02]|gres/gpu=1", "w1|gres/gpu=1", "x1|gres/gpu=1")
    done, jobs = read(tmp_path, log, **with_files(tmp_path, nodes=nodes))
    assert jobs.select("gpus", "gpu_types").rows() == [
        (1 / 7, "A30_1G.6GB"),
        (1, None),
        (3 / 7, "A100_3G.40GB"),
    ]
    assert [pool[1:] for pool in pools(done)] == [(2, 2, "1g.6gb"), (1, 4, None), (2, 1, "3g.40gb")]


def test_hosts_with_mps_are_divided_as_the_gpu_time_was(tmp_path):
    log = requests("AllocTRES", "gres/gpu=3", "gres/mps=100", "gres/mps=100")
    nodes = with_files(tmp_path, nodes="NODELIST GRES\nn[1-4] gpu:l4:4,mps:800\n")
    done, jobs = read(tmp_path, log, **nodes)
    assert pools(done) == [("L4", 3, 4, None), ("L4-SHARED", 1, 4, 2)]
    assert jobs.select("gpus", "gpu_types").rows() == [(3, None), *[(0.5, "L4-SHARED")] * 2]


def test_without_nodes_the_size_of_a_shard_is_a_stated_guess(tmp_path):
    done, jobs = read(tmp_path, requests("AllocTRES", "gres/shard=2", "gres/gpu:2g.20gb=1"))
    assert jobs["gpus"].to_list() == [0.25, 2 / 7]
    assert warned(done, "shards") and warned(done, "will take a whole one")


def test_a_list_of_gres_that_sinfo_cut_off_is_refused(tmp_path):
    nodes = with_files(tmp_path, nodes="NODELIST GRES\nn1 gpu:nvidia_a100-sxm\n")
    with pytest.raises(gpuyard.InputError, match=r"line 2: GRES: .* is cut off"):
        read(tmp_path, requests("AllocTRES", "gres/gpu=1"), **nodes)


def test_a_log_in_local_time_is_warned_of_when_the_clocks_go_back(tmp_path):
    done, jobs = read(tmp_path, sacct("1 a FAILED 0 0 0 3600 7200 1"))
    assert essence(jobs) == [(0, 7200, 1)] and warned(done, "TZ=UTC")


@pytest.mark.parametrize("mark", ["|", "^", "@@", "||", ";"])
@pytest.mark.parametrize("spelling", ["AllocTRES", "Alloc Tres", "alloc_tres"])
def test_any_delimiter_and_any_spelling_of_a_heading(tmp_path, mark, spelling):
    log = SACCT.replace("AllocTRES", spelling).replace("|", mark)
    assert essence(read(tmp_path, log, map={"team": "User"})[1]) == [(0, 3600, 16), (120, 1800, 4)]


def test_an_elapsed_time_that_lost_its_seconds_is_refused_and_can_be_left_out(tmp_path):
    log = "JobID|Submit|Start|End|Elapsed|AllocTRES\n1|0|0|21600|06:00|gres/gpu=1\n"
    with pytest.raises(gpuyard.InputError, match=r"reads as 360 s, .* --map duration=$"):
        read(tmp_path, log)
    assert essence(read(tmp_path, log, map={"duration": ""})[1]) == [(0, 21600, 1)]


def test_a_name_that_its_column_cut_off_is_not_merged_with_another(tmp_path):
    def fixed(account):
        rows = ["JobID Account User Submit Elapsed AllocTRES", " ".join(["-" * 10] * 6)]
        rows.append(f"1 {account} christoph+ 0 00:01:00 gres/gpu=1")
        return "".join(" ".join(cell.rjust(10) for cell in row.split()) + "\n" for row in rows)

    assert warned(read(tmp_path, fixed("nlp"))[0], "column user are cut off")
    with pytest.raises(gpuyard.InputError, match=r"line 3: account: 'chemistry\+' is cut off"):
        read(tmp_path, fixed("chemistry+"))
    with pytest.raises(gpuyard.InputError, match="line 3: the file ends in mid-row"):
        read(tmp_path, fixed("nlp")[:-14])


SAVED = {
    "with a bar after each row": lambda text: text.replace("\n", "|\n"),
    "with a line break in the first name": lambda text: text.replace("train", "tr\nain"),
    "with both": lambda text: text.replace("\n", "|\n").replace("train", "tr\nain"),
    "with every cell quoted": lambda text: re.sub(r"[^|\n]+", r'"\g<0>"', text),
    "with a quote in a name": lambda text: text.replace("train", '"train'),
}


@pytest.mark.parametrize("header", [True, False], ids=["header", "no header"])
@pytest.mark.parametrize("saved", SAVED)
def test_rows_with_free_text_read_the_same_however_they_are_saved(tmp_path, saved, header):
    text, fields = (SACCT, None) if header else (SACCT.partition("\n")[2], SACCT_FIELDS)
    _, jobs = read(tmp_path, SAVED[saved](text), fields=fields)
    assert essence(jobs) == [(0, 3600, 16), (120, 1800, 4)]
    assert jobs["user"].to_list() == ["ann", "bob"] and jobs["estimate"][0] == 86400
