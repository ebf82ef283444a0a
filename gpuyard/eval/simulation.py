"""One policy on one scenario, and the files that record the run."""

import os
from collections.abc import Callable

import numpy as np

from gpuyard.errors import InputError, suggest
from gpuyard.eval.progress import Status, watching
from gpuyard.eval.provenance import data_hash, versions
from gpuyard.eval.samples import is_seen
from gpuyard.files import as_json
from gpuyard.metrics import Measures, Outcome, measure, outcome_of
from gpuyard.outputs import claimed
from gpuyard.policies import Policy, PolicyLike, load_policy, policy_names
from gpuyard.policies.loader import is_ours
from gpuyard.policies.policy import is_learned
from gpuyard.policies.storage import policy_bytes
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.reading.tables import to_csv
from gpuyard.sim.run import Run

FORMAT = 1
TABLES = ("events.csv", "outcomes.csv", "runs.csv", "moves.csv", "job_table.csv")
PLAYED_POLICY = "played_policy.safetensors"
FILES = ("run.json", "metrics.json", *TABLES, PLAYED_POLICY)
TABLE_BYTES_PER_ENTRY = 300  # of the log, at the peak of turning it into those tables


def play(scenario: Scenario, policy: Policy, seed: int) -> Outcome:
    run = Run.start(scenario, seed)
    policy.play(run)
    return outcome_of(run)


def policy_for(scenario: Scenario, policy: PolicyLike | None) -> Policy:
    """A scenario may come from anyone, so it can name only a policy of ours, and never code."""
    named = scenario.spec.policy
    if policy is None and not is_ours(named):
        cause = f"no policy of ours is called {named!r}; {suggest(named, policy_names())}"
        raise scenario.document.error(("policy",), cause)
    return load_policy(named if policy is None else policy)


def simulate(
    scenario: ScenarioLike,
    policy: PolicyLike | None = None,
    *,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[Status], None] | None = None,
) -> Measures:
    """Play one run and return its measures. With `out`, write its record in that folder.

    The policy is by default the scenario's own, which unless it names another is fair share.
    `progress` is called from another thread, a few times a second while the run is played.
    """
    if seed < 0:
        raise InputError(f"seed: {seed} is negative")
    loaded = load_scenario(scenario)
    player = policy_for(loaded, policy)
    with claimed(out, "simulate", FILES, loaded.inputs + player.inputs) as write:
        run = Run.start(loaded, seed)
        with watching(run, progress):
            player.play(run)
        measures = measure(run)
        if out is not None:
            write(run_files(run, player, measures, is_seen(player, loaded, [seed])))
    return measures


def run_files(
    run: Run, policy: Policy, measures: Measures, seen: bool = False
) -> dict[str, str | bytes]:
    spec = run.scenario.spec.model_dump(mode="json", exclude={"workload": {"jobs"}})
    hosts = run.scenario.spec.host_names
    outages = run.scenario.outages(run.seed, run.jobs["submit"][-1])
    description = {
        "format": FORMAT,
        "versions": versions(),
        "scenario": run.scenario.name,
        "data_hash": data_hash(run.scenario.spec, run.jobs),
        "policy": policy.name,
        "policy_sha256": policy.sha256,
        "learned": is_learned(policy),
        "guards": list(policy.guards),
        "predicts": policy.predicts,
        "seed": run.seed,
        "seen": seen,
        "estimates": run.scenario.spec.rules.estimates,
        "teams": [branch.name for branch in run.scenario.branches if branch.is_team],
        "end": int(run.state.world["now"]),
        "spec": spec | {"workload": {"jobs": "job_table.csv"}},
        "generate": spec["workload"]["generate"],
        "outages": [outage._asdict() | {"host": hosts[outage.host]} for outage in outages],
    }
    # Where NumPy raises MemoryError, Polars would abort the process. So ask NumPy first.
    np.empty((run.state.world["log_count"], TABLE_BYTES_PER_ENTRY), np.uint8)
    tables = (run.events(), run.outcomes(), run.stays(), run.moves(), run.jobs)
    files: dict[str, str | bytes] = dict(zip(TABLES, map(to_csv, tables), strict=True))
    if is_learned(policy):
        files[PLAYED_POLICY] = policy_bytes(policy)
    return files | {"metrics.json": as_json(measures), "run.json": as_json(description)}
