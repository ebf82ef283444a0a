"""The folder that `simulate` wrote, read back."""

import json
import operator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gpuyard.baselines import settings_of
from gpuyard.envs.guards import impose
from gpuyard.errors import InputError
from gpuyard.eval.simulation import FORMAT, PLAYED_POLICY
from gpuyard.files import read_text
from gpuyard.policies.loader import is_baseline
from gpuyard.policies.policy import Learned
from gpuyard.policies.storage import read_policy
from gpuyard.scenarios.documents import Document
from gpuyard.scenarios.loading import load_document
from gpuyard.scenarios.reading.table_files import read_table
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import AS_LISTED, AS_NAMED, HOLD, NONE, VERBS, VICTIM_RULES

COLUMNS = ("step", "time", "verb", "job", "pool", "victims")
EVENT_COLUMNS = ("event", "job", "hosts")


@dataclass(frozen=True)
class Recording:
    """`run` is at time 0, and `moves` take it to its end. `network` is for a learned policy."""

    run: Run
    moves: np.ndarray
    named: np.ndarray  # the hosts and victims of the moves that name their own
    policy: str
    network: Learned | None


def read_recording(folder: Path) -> Recording:
    path = folder / "run.json"
    try:
        described = json.loads(read_text(path, 64))
        if described["format"] != FORMAT:
            raise InputError(f"{path}: this version of gpuyard reads format {FORMAT} only")
        spec, policy, learned = described["spec"], str(described["policy"]), described["learned"]
        teams, seed = described["teams"], abs(operator.index(described["seed"]))
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path}: not a file that `gpuyard simulate` wrote") from None
    scenario = load_document(str(folder), Document(str(path), spec), path, teams)
    run = Run.start(scenario, seed)
    network = read_policy(folder / PLAYED_POLICY, policy) if learned else None
    run.state.world["placement"] = settings_of(policy)["placement"][0] if is_baseline(policy) else 0
    impose(run.state, network.guards if network else (), bool(described.get("predicts")))
    table = read_table(folder / "moves.csv", COLUMNS)
    table.require(COLUMNS)
    columns = [table.whole("step", high=1e15), table.seconds("time")]
    pools = [pool.name for pool in scenario.spec.cluster]
    names = (VERBS, run.jobs["id"].to_list(), pools, VICTIM_RULES)
    for column, known in zip(COLUMNS[2:], names, strict=True):
        numbers = {name: number for number, name in enumerate(known)}
        columns.append(table.text(column).replace_strict(numbers, default=None).cast(pl.Int64))
        table.refuse(columns[-1].is_null(), column, "is not in this run")
    moves = np.column_stack([column.to_numpy() for column in columns])
    if AS_LISTED in moves[:, -1] and not is_baseline(policy):
        raise InputError(f"{table.source}: victims: only a baseline lists its own")
    firsts, named = (
        _named(folder, run, moves) if AS_NAMED in moves[:, -1] else (0 * moves[:, 0], [])
    )
    moves = np.ascontiguousarray(np.column_stack([moves, firsts]), np.int64)
    return Recording(run, moves, np.array(named, np.int64), policy, network)


def _named(folder: Path, run: Run, moves: np.ndarray) -> tuple[list[int], list[int]]:
    """Each move left a hold or a dispatch in `events.csv`, after its evictions. A take-over left
    both."""
    table = read_table(folder / "events.csv", EVENT_COLUMNS)
    if not set(EVENT_COLUMNS) <= set(table.columns):
        raise InputError(f"{table.source}: not a file that `gpuyard simulate` wrote")
    jobs = {name: at for at, name in enumerate(run.jobs["id"])}
    hosts = {name: at for at, name in enumerate(run.scenario.spec.host_names)}
    events = zip(*map(table.text, EVENT_COLUMNS), strict=True)
    firsts, named = [], list[int]()
    for verb in moves[:, 2]:
        victims, chosen = [], []
        for event, job, names in events:
            if event == "evict":
                victims.append(jobs.get(job, NONE))
            elif event == ("hold" if verb == HOLD else "dispatch"):
                chosen = [hosts.get(name, NONE) for name in (names or "").split("|")]
                break
        firsts.append(len(named))
        named += [len(chosen), len(victims), *chosen, *victims]
    return firsts, named
