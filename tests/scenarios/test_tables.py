"""A table as people really save it reads like a clean one."""

import contextlib

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuyard import InputError
from gpuyard.scenarios.jobs import COLUMNS, complete, parse_jobs
from gpuyard.scenarios.rules import Rules
from gpuyard.scenarios.table_files import read_table
from gpuyard.scenarios.tables import to_csv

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
