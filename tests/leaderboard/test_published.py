"""The suites and the result files that the repository publishes."""

import pytest

import gpuyard
from gpuyard.eval.workers import Workers
from gpuyard.leaderboard.entries import read_entry, record_of
from gpuyard.leaderboard.runner import verify
from gpuyard.leaderboard.suite import current_suite, make_case, suites
from gpuyard.policies.loader import SHIPPED
from tests.building import ROOT
from tests.command import gpuyard_in

PUBLISHED = ROOT / "leaderboard"


def test_a_published_suite_never_changes():
    hashes = {version: suite.hash for version, suite in suites().items()}
    assert hashes == {2: "d938275ced73b73d", 3: "0b79b10a340b7556", 4: "32a9f058f268bf01"}


@pytest.mark.parametrize("name", current_suite().scenarios)
def test_the_published_suite_is_what_the_engine_plays_today(name):
    """If this fails, a change moved fair share or the jobs: see docs/leaderboard.md."""
    then = current_suite().scenarios[name]
    now = make_case(current_suite().load(name), then.track, then.seeds[:1], Workers(1))
    assert (now.inputs, now.windows) == (then.inputs[:1], then.windows[:1])
    assert then.fair_share[0].difference(now.fair_share[0]) is None


def test_the_shipped_policies_entries_are_of_the_files_that_are_shipped():
    entries = {entry.name: entry for entry in map(read_entry, PUBLISHED.glob("results/*.json"))}
    for name in SHIPPED:
        assert entries[name].policy == record_of(gpuyard.load_policy(name))


def test_a_result_of_suite_3_still_verifies_with_the_draws_that_random_made():
    """They begin afresh whenever the log grows, so they change if it grows at another point."""
    assert verify(ROOT / "tests/formats/2/leaderboard-random.json", seeds=[1000017]) > 0


def test_the_command_builds_the_published_leaderboard(tmp_path):
    gpuyard_in(ROOT, f"leaderboard build --out {tmp_path}")
    assert (tmp_path / "leaderboard.md").read_text() == (PUBLISHED / "leaderboard.md").read_text()
