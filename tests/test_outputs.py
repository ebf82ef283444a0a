"""A command replaces only a file that it wrote, and that nobody has changed."""

import shutil
from pathlib import Path

import pytest

import gpuyard
from gpuyard.leaderboard.site import build_site
from gpuyard.outputs import MANIFEST, claimed
from gpuyard.studies.runner import run_study
from tests.building import ROOT, funded, scenario

SMALL = scenario([funded(1, 60)])


def write(folder, text, command="one", name="a.txt"):
    with claimed(folder, command, [name]) as put:
        put({name: text})


def imported(out):
    rows = "".join(f"{at},{at + 5},60,1\n" for at in range(200))
    (log := out.with_name("log.csv")).write_text("submit,start,duration,gpus\n" + rows)
    return gpuyard.import_log(log, out).scenario.parent


def site(out):
    shutil.copy(ROOT / "leaderboard/results/fair-share.json", out.parent)
    build_site(out.parent, out)


COMMANDS = {
    "outcomes.csv": lambda out: gpuyard.simulate(SMALL, out=out),
    "results.tex": lambda out: gpuyard.evaluate(SMALL, "fifo", out=out),
    "compare.json": lambda out: gpuyard.compare(SMALL, SMALL, out=out),
    "sweep.json": lambda out: gpuyard.sweep(SMALL, "tick", [60], out=out),
    "slurm.conf": lambda out: gpuyard.export_config(SMALL, "slurm", out),
    "study.json": lambda out: run_study("ai2", out, "0:1"),
    "scenario.yaml": imported,
    "today.yaml": lambda out: gpuyard.calibrate(imported(out.with_name("imported")), out),
    "index.html": site,
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_leaves_a_users_file_alone(tmp_path, name):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("mine")
    with pytest.raises(gpuyard.InputError, match=f"{name} is already there"):
        COMMANDS[name](out)
    assert {path.name: path.read_text() for path in out.iterdir()} == {name: "mine"}


def test_a_command_replaces_its_own_file_wherever_the_folder_has_gone(tmp_path):
    write(tmp_path / "first", "old")
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    write(folder, "other", "two", "b.txt")
    write(folder, "new")
    assert (folder / "a.txt").read_text() == "new"
    assert sorted(path.name for path in folder.iterdir()) == [MANIFEST, "a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("change", "command", "message"),
    [
        (lambda file: None, "two", "was written by `gpuyard one`"),
        (lambda file: file.write_text("edited"), "one", "has been changed since"),
        (lambda file: file.symlink_to(file.rename(file.with_name("b"))), "one", "changed since"),
        (lambda file: file.with_name(MANIFEST).write_text("[1]"), "one", "no record"),
    ],
)
def test_any_other_file_stops_it_before_it_works(tmp_path, change, command, message):
    write(tmp_path, "old")
    change(tmp_path / "a.txt")
    with pytest.raises(gpuyard.InputError, match=message), claimed(tmp_path, command, ["a.txt"]):
        pytest.fail("the work was begun")


def test_of_two_commands_at_once_the_second_stops_unless_its_files_are_others(tmp_path):
    with claimed(tmp_path, "one", ["a.txt"]) as put:
        with pytest.raises(gpuyard.InputError, match="another command is writing it"):
            write(tmp_path, "second")
        write(tmp_path, "beside it", name="b.txt")
        put({"a.txt": "first"})
    write(tmp_path, "again", name="b.txt")
    assert (tmp_path / "a.txt").read_text() == "first"


def test_an_edit_during_the_work_is_kept(tmp_path):
    with claimed(tmp_path, "one", ["a.txt", "b.txt"]) as put:
        (tmp_path / "b.txt").write_text("mine")
        with pytest.raises(gpuyard.InputError, match="was changed while this command ran"):
            put({"a.txt": "ours", "b.txt": "ours"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b.txt": "mine"}


def test_a_command_that_died_between_two_files_can_be_run_again(tmp_path, monkeypatch):
    def dying(draft, target):
        if target.name != MANIFEST:
            raise SystemExit
        draft.rename(target)

    write(tmp_path, "old")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        write(tmp_path, "lost")
    write(tmp_path, "new")
    assert (tmp_path / "a.txt").read_text() == "new"
