"""Where a policy departs from fair share, on the states that it reaches itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from gpuyard.envs import transitions
from gpuyard.envs.cluster import episode_of
from gpuyard.explain.attribution import contributions, deciding
from gpuyard.explain.kinds import cost_by_kind
from gpuyard.policies import PolicyLike, load_policy
from gpuyard.policies.policy import ALWAYS_ON_OFFER, Baseline, is_learned
from gpuyard.scenarios import ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TEST_SEEDS, parse_seeds
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records
from gpuyard.sim.tables.state import State

MOST_KINDS, EXAMPLES = 10, 50
JOBS = ("a debug job", "a small job", "a large job", "an unallocated job")


def explain_policy(
    policy: PolicyLike,
    scenario: ScenarioLike = "ai2-256",
    *,
    seed: int = 0,
    seeds: str | Sequence[int] = TEST_SEEDS[:5],
) -> str:
    """The commonest kinds of departure on `seed`, and for a learned policy the features behind
    each. Then its cost on `seeds` when fair share makes each kind of move instead."""
    player, loaded = load_policy(policy), load_scenario(scenario)
    table, run = cost_by_kind(player, loaded, parse_seeds(seeds)), Run.start(loaded, seed)
    player.take_charge(run)
    episode, decisions = episode_of(run), 0
    counts: Counter[str] = Counter()
    reasons = defaultdict(list)
    while not episode.status & transitions.DONE:
        seen = episode.observation
        ours = episode.legal(player.nearest_action(seen, episode.view))
        theirs = int(not run.state.world["fair_share_waits"])  # its move is the first offer
        decisions += 1
        if ours != theirs:
            counts[kind := _departure(run.state, ours, theirs)] += 1
            # Examples from all through the run, and not only from its empty beginning.
            if is_learned(player) and (counts[kind] <= 5 or counts[kind] % EXAMPLES == 0):
                reasons[kind].append(contributions(player, seen, episode.view, ours, theirs))
        episode.step(ours)
    lines = [
        f"On {run.scenario.name}, seed {seed}, {player.name} made {decisions:,} decisions. "
        f"Fair share would have chosen otherwise in {counts.total():,}."
    ]
    if isinstance(player, Baseline) and player.name not in ALWAYS_ON_OFFER:
        lines.append("Where its own move is not among the candidates, it played the nearest one.")
    for kind, count in counts.most_common(MOST_KINDS):
        lines += ["", f"{count / decisions:6.1%}  It {kind}."]
        if reasons[kind]:
            lines.append(
                f"        Features that decided: {deciding(np.mean(reasons[kind], axis=0))}"
            )
    return "\n".join([*lines, "", *table])


def _departure(state: State, ours: int, theirs: int) -> str:
    mine, other = state.candidates[ours - 1], state.candidates[theirs - 1]
    does, instead = _in_words(state, ours), _in_words(state, theirs)
    if ours and theirs and does == instead:
        speed, reference = state.pools["speed"][[mine["pool"], other["pool"]]]
        if mine["job"] != other["job"]:
            return f"{does}, but another one"
        if mine["pool"] == other["pool"]:
            return f"{does}, with other victims"
        pace = "a faster" if speed > reference else "a slower" if speed < reference else "another"
        return f"{does}, in {pace} pool"
    return f"{does}, where fair share {instead}"


def _in_words(state: State, action: int) -> str:
    if action == 0:
        return "waits"
    candidate = state.candidates[action - 1]
    verb = {records.START: "starts", records.TAKE_OVER: "ends a hold to start"}
    job = JOBS[state.jobs["job_class"][candidate["job"]]]
    return f"{verb.get(candidate['verb'], 'holds hosts for')} {job}"
