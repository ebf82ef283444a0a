"""A table as people really save it reads like a clean one."""

import contextlib

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuyard import InputError
from gpuyard.errors import InputWarning
from gpuyard.scenarios.jobs import COLUMNS, complete, parse_jobs
from gpuyard.scenarios.reading.table_files import read_table
from gpuyard.scenarios.reading.tables import to_csv
from gpuyard.scenarios.rules import Rules

pytestmark = pytest.mark.filterwarnings("ignore::gpuyard.errors.InputWarning")

CLEAN = "id,submit,duration,gpus,min_runtime,resumable\na,0,1.5h,0.5,,true\nb,60,30,8,0,false\n"


def read(path):
    return complete(parse_jobs(read_table(path, COLUMNS), None, []), Rules(max_min_runtime=100))


def read_csv(folder, text):
    (folder / "jobs.csv").write_bytes(text.encode())
    return read(folder / "jobs.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Jobs of May; exported by hand\n\n" + CLEAN,
        CLEAN.replace("id,", "ID,").replace("min_runtime", "Min Runtime").replace("true", "TRUE"),
        CLEAN.replace("resumable", "resumable,comment").replace("1.5h", '"90 M"'),
        CLEAN.strip(),
    ],
)
def test_a_variant_reads_like_the_clean_file(tmp_path, text):
    clean = read_csv(tmp_path, CLEAN)
    assert clean["duration"].to_list() == [5400, 30]
    assert read_csv(tmp_path, text).equals(clean)


def test_parquet_reads_like_csv(tmp_path):
    clean = read_csv(tmp_path, CLEAN)
    clean.write_parquet(tmp_path / "jobs.parquet")
    assert read(tmp_path / "jobs.parquet").equals(clean)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.csv", "not UTF-8"), ("a.parquet", "not a readable")]
)
def test_bytes_that_are_no_table_are_named(tmp_path, name, cause):
    (tmp_path / name).write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path / name)


def test_a_formula_is_written_as_text_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "@x", "-a", "'=b", "'c", "plain"]
    text = to_csv(pl.DataFrame({"id": names, "submit": 0, "duration": 1, "gpus": 1}))
    assert not any(line[0] in "=@-+" for line in text.splitlines())
    assert read_csv(tmp_path, text)["id"].to_list() == names


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(",;\"\n\r\t\0 -.e9hé'=|", max_size=6))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, at, cut, junk):
    with contextlib.suppress(InputError):
        assert read_csv(tmp_path, CLEAN[:at] + junk + CLEAN[at + cut :])["duration"].min() > 0


def durations(folder, *cells, mark=";", heading="duration"):
    text = f"id{mark}{heading}\n" + "".join(f'{n}{mark}"{cell}"\n' for n, cell in enumerate(cells))
    (folder / "t.csv").write_text(text)
    table = read_table(folder / "t.csv", COLUMNS)
    return table.seconds(table.columns[1]).to_list()


@pytest.mark.parametrize("mark", ",;\t")
def test_every_way_to_write_a_length_of_time(tmp_path, mark):
    same = ["93 600", "93\u202f600", "93'600", "93,600.00", "93.600,00", "9.36E+04", "26 Hours"]
    same += ["1d 2h", "P1DT2H", "1 day, 2:00:00", "1-02:00:00", "1.02:00:00", "25:59:59.5"]
    assert durations(tmp_path, *same, mark=mark) == [93600] * len(same)
    assert durations(tmp_path, "12:30:00 AM", "12,09,600", mark=mark) == [1800, 1209600]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("1,500", "2,5"), [2, 3]),
        (("1,500", "2.5"), [1500, 3]),
        (("1.500", "1.209.600"), [1500, 1209600]),
        (("1.500", "2.25"), [2, 3]),
    ],
)
def test_other_numbers_settle_what_a_mark_means(tmp_path, cells, expected):
    assert durations(tmp_path, *cells) == expected


@pytest.mark.parametrize(
    ("cells", "mark", "message"),
    [
        (("1,500", "7"), ",", "decimal or thousands"),
        (("1.500", "7"), ";", "decimal or thousands"),
        (("86.400", "450"), "\t", "decimal or thousands"),
        (("2:30",), ",", "hours or minutes"),
        (("1M",), ",", "minutes or months"),
        (("P1M",), ",", "minutes or months"),
    ],
)
def test_a_number_that_could_mean_two_things_is_refused(tmp_path, cells, mark, message):
    with pytest.raises(InputError, match=f"line 2: duration: .*{message}"):
        durations(tmp_path, *cells, mark=mark)


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Run time (h)", "1.5"),
        ("RuntimeHours", "1.5"),
        ("minutes_run", "90"),
        ("duration_us", "5400000000"),
        ("d", "5400"),
    ],
)
def test_a_heading_can_give_the_unit(tmp_path, heading, cell):
    assert durations(tmp_path, cell, "90s", heading=heading) == [5400, 90]


def test_our_columns_may_name_a_unit_and_the_others_are_warned_of(tmp_path):
    head = "id,submit,Duration (min),gpus,min_runtime_hours,estimate_minutes,GpuTypes,account\n"
    with pytest.warns(InputWarning, match="jobs.csv: these columns are not used: account$"):
        jobs = read_csv(tmp_path, head + "a,1,2,1,0,20,h100,nlp\n")
    columns = ("duration", "min_runtime", "estimate", "gpu_types")
    assert jobs.select(columns).row(0) == (120, 0, 1200, "H100")
    with pytest.raises(InputError, match="both 'estimate_h' and 'estimate_min' are the column"):
        read_csv(tmp_path, "id,submit,duration,gpus,estimate_h,estimate_min\na,0,1,1,1,2\n")


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("a,0,1h,16,0,x\nb,10,1h,1", 3),
        ("b,10,1h,1\na,0,1h,16,0,x\n", 2),
        ('"a,b",0,1h,16,0,"x,y"\n"c,d,e",0,1h,1\n', 3),
        ("a,0,1h,16,0,x\nb,10,1h,1,36", 3),
    ],
)
def test_a_row_that_is_cut_short_gets_no_defaults(tmp_path, rows, line):
    with pytest.raises(InputError, match=f"line {line}: fewer cells than the header's 6"):
        read_csv(tmp_path, "id,submit,duration,gpus,min_runtime,note\n" + rows)


def submitted(folder, *cells):
    rows = "".join(f"{n},{cell},1,1\n" for n, cell in enumerate(cells))
    return read_csv(folder, "id,submit,duration,gpus\n" + rows)["submit"].to_list()


def test_numbers_that_stand_for_dates(tmp_path):
    assert submitted(tmp_path, 1772438400000, 1772438460000) == [1772438400, 1772438460]
    assert submitted(tmp_path, "45292.5s", "45293s") == [45293, 45293]
    with pytest.raises(InputError, match="submit looks like a spreadsheet's dates"):
        submitted(tmp_path, 45292.5, 45293)
    with pytest.raises(InputError, match="was rounded by a spreadsheet"):
        submitted(tmp_path, "1.77E+09")


@pytest.mark.parametrize(
    "cells",
    [
        ("13/02/26 09:00", "14/02/26 09:00"),
        ("13-Feb-26 09:00", "14-Feb-26 09:00"),
        ("99-02-13 09:00", "99-02-14 09:00"),
        ("20260228090000", "20260301090000"),
        ("20260228T0900Z", "20260301T1000+0100"),
        ("2026-02-13 09:00:00 +0000 UTC", "2026-02-14 10:00:00 +0100 CET"),
    ],
)
def test_dates_that_are_a_day_apart(tmp_path, cells):
    assert submitted(tmp_path, *cells) == [0, 86400]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("26-02-13 09:00", "26-02-14 09:00"), "ambiguous order: .* its day or its year first"),
        (("13-02-26T09:00:00", "14-02-26T09:00:00"), "its day or its year first"),
        (("26/02/13 09:00", "26/02/14 09:00"), "its day or its year first"),
        (("25.12.31", "26.01.01"), "its day or its year first"),
        (("2026-02-13 09:00", "2026-02-14 09:00Z"), "line 2: .* has no time zone"),
        (("2026-02-13 09:00:00 CST",), "names its zone"),
        (("20260213", "20260214"), "looks like dates, as YYYYMMDD"),
        ((1772438400, 0, 1772438460), "line 3: submit: '0' is decades before"),
    ],
)
def test_a_date_that_could_mean_two_things_is_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        submitted(tmp_path, *cells)


@pytest.mark.parametrize(
    ("row", "jobs"),
    [
        ("Total,60,5430,8.5,0,true", 2),
        ("Grand total:,,,,,", 2),
        (",,Sum,8.5,,", 2),
        ("total,7,7,7,7,true", 3),
        ("mean teacher,30,7,7,,", 3),
    ],
)
def test_a_spreadsheets_total_is_no_job(tmp_path, row, jobs):
    assert len(read_csv(tmp_path, f"{CLEAN}{row}\n")) == jobs
