"""What a log does not say about its teams and jobs, assumed and written as rules to edit."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from gpuyard.scenarios.budgets import Budget, team_finder
from gpuyard.scenarios.durations import HOUR
from gpuyard.scenarios.jobs import DEFAULT_TEAM
from gpuyard.scenarios.windows import Split

Budgets = dict[str, Any]
GPU_HOURS = (pl.col("gpus") * pl.col("duration")).sum() / HOUR
# What a queue's or a QOS's name suggests.
NAMES: dict[str, dict[str, Any]] = {
    r"scaveng|preempt|spot|best.?effort|^be$|^low|standby|killable|unallocated": {"min_runtime": 0},
    r"debug|^dev|^test": {"kind": "debug", "min_runtime": "15m"},
    r"interactive|notebook|jupyter": {"kind": "interactive", "resumable": False},
}
SHORT = {"estimate_at_most": "15m", "gpus_at_most": 8}


def budgets_by_use(
    jobs: pl.DataFrame, split: bool
) -> tuple[pl.DataFrame, Budgets | None, list[str]]:
    """Where the log is `split`, its later parts are for testing, so no budget comes from them."""
    if not jobs["team"].count():
        return jobs, None, ["The log has no teams, so all jobs are one team's."]
    names = _budget_names(jobs["team"].unique(maintain_order=True))
    jobs = jobs.with_columns(pl.col("team").replace_strict(names))
    known = Split().training_part(jobs) if split else jobs
    used = known.group_by("team").agg(hours=GPU_HOURS)
    used = used.sort("hours", "team", descending=[True, False])
    budgets = {team: float(f"{hours:.4g}") for team, hours in used.rows()}
    later = [team for team in jobs["team"].unique(maintain_order=True) if team not in budgets]
    part = "training part" if split else "whole log"
    notes = [f"Each team's budget is the GPU-hours that it used in the {part}."]
    notes += [f"{len(later):,} teams that first appear later have a zero share."] * bool(later)
    if renamed := [f"{old!r} is {new!r}" for old, new in names.items() if old not in (new, None)]:
        notes.append(f"A budget's name has no slash or odd space, so {', '.join(renamed):.300}.")
    return jobs, budgets | dict.fromkeys(later, 0), notes


def _budget_names(teams: Iterable[str | None]) -> dict[str | None, str]:
    """A slash would nest a budget, and a scenario file may read an odd space as a plain one. Where
    that makes two names alike, the changed one gets a number. None stands for no team."""
    plain = {team: re.sub(r"\s", " ", (team or DEFAULT_TEAM).replace("/", "_")) for team in teams}
    taken = {name for team, name in plain.items() if team == name}
    for team, name in plain.items():
        if team != name:
            numbered = (f"{name} ({number})" for number in itertools.count(2))
            plain[team] = next(n for n in itertools.chain([name], numbered) if n not in taken)
            taken.add(plain[team])
    return plain


def budgets_by_shares(
    jobs: pl.DataFrame, shares: Budgets
) -> tuple[pl.DataFrame, Budgets, list[str]]:
    find = team_finder({name: Budget.model_validate(budget) for name, budget in shares.items()})
    teams = jobs["team"].fill_null(DEFAULT_TEAM)
    spaced = {team: re.sub(r"\s", " ", team) for team in teams.unique(maintain_order=True)}
    paths: dict[str | None, str | None] = {
        team: find(name) or find(name.lower()) for team, name in spaced.items()
    }
    names = _budget_names(team for team in paths if not paths[team])
    strangers = {team: f"{name} (no budget)" for team, name in names.items()}
    notes = ["The budgets are the accounts' shares; those of users within them are left out."]
    if lowered := [team for team, name in spaced.items() if paths[team] and not find(name)]:
        notes.append(f"As in Slurm, letter case is ignored in {', '.join(lowered):.300}.")
    if strangers:
        notes.append(f"{len(strangers):,} teams are not in sshare's list, and have a zero share.")
    jobs = jobs.with_columns(team=teams.replace_strict(paths | strangers))
    return jobs, shares | dict.fromkeys(strangers.values(), 0), notes


def classifications(jobs: pl.DataFrame) -> tuple[list[dict[str, Any]], list[str]]:
    """From names and time limits, never from how long a job ran."""
    rules: list[dict[str, Any]] = []
    for pattern, terms in NAMES.items():
        for column in ("queue", "qos"):
            names = [n for n in jobs[column].drop_nulls().unique() if re.search(pattern, n.lower())]
            rules += [{"when": {column: sorted(names)}, "set": dict(terms)}] * bool(names)
    notes = ["Some queues or QOS are taken as unallocated, debug or interactive, by their names."]
    notes *= bool(rules)
    if jobs["estimate"].count():
        rules += [{"when": SHORT, "set": {"kind": "debug"}}, {"set": {"min_runtime": "estimate"}}]
        notes.append("A time limit is the job's estimate, and its min runtime up to the cap.")
        notes.append("A job of at most 8 GPUs with a limit of at most 15 minutes is a debug job.")
    else:
        notes.append("The log has no estimates, so no policy knows when a job will end.")
    rules.append({"set": {"kind": "batch", "min_runtime": "8h", "resumable": True}})
    notes.append("Any other job is funded and resumable, and asks to be protected for 8 h.")
    return rules, notes


def anonymized(
    jobs: pl.DataFrame, budgets: Budgets | None, rules: list[dict[str, Any]]
) -> tuple[pl.DataFrame, Budgets | None]:
    """Names become numbers in order of first appearance. No key to them is kept. `rules` are all
    that have a `when`, and are changed in place."""
    new: dict[str, Mapping[str, str]] = {}
    for column in ("user", "queue", "qos", "workload"):
        names = jobs[column].drop_nulls().unique(maintain_order=True)
        new[column] = {name: f"{column}{number}" for number, name in enumerate(names, 1)}
    teams: dict[str, str] = {}
    budgets = budgets and dict(_renamed(budgets, "", "", teams))
    new["team"] = teams
    jobs = jobs.with_columns(
        *(pl.col(column).replace(names) for column, names in new.items()),
        id=pl.int_range(pl.len()).cast(pl.String),
    )
    for rule in (rule for rule in rules if "when" in rule):
        when = rule["when"]
        renamed = {k: [new[k][n] for n in when[k] if n in new[k]] for k in when.keys() & new}
        rule["when"] = when | renamed
    return jobs, budgets


def _renamed(
    family: Budgets, old: str, new: str, paths: dict[str, str]
) -> Iterator[tuple[str, Any]]:
    for name, budget in family.items():
        own = f"team{len(paths) + 1}"
        paths[old + name] = new + own
        if isinstance(budget, dict) and "children" in budget:
            children = dict(_renamed(budget["children"], f"{old}{name}/", f"{new}{own}/", paths))
            budget = budget | {"children": children}
        yield own, budget
