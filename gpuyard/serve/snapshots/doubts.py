"""What a snapshot's author should hear, although the snapshot can be answered."""

from collections.abc import Iterator

from gpuyard.errors import suggest
from gpuyard.policies.policy import Baseline, Policy
from gpuyard.serve.snapshots.teams import NO_BUDGET
from gpuyard.serve.snapshots.to_state import Restored


def lacking(restored: Restored, policy: Policy) -> Iterator[str]:
    """What is given as empty is taken at its word. With one team, usage ranks nobody."""
    snapshot, given = restored.snapshot, restored.snapshot.model_fields_set
    needed = ["used"] if restored.run.state.world["teams"] > 1 and policy.name != "fifo" else []
    needed += [] if isinstance(policy, Baseline) else ["week_owed", "week_delivered"]
    accounts = snapshot.usage.values() if "usage" in given else [{}]
    absent = [f"usage.{key}" for key in needed if any(key not in each for each in accounts)]
    if policy.predicts and "history" not in given:
        absent.append("history")
    if absent:
        yield (
            f"The snapshot lacks {', '.join(absent)}, so {policy.name} decides as if there were "
            "none. Give what is missing, or have gpuyard.Scheduler (POST /schedule) keep it."
        )


def strangers(restored: Restored) -> Iterator[str]:
    run = restored.run
    teams = sorted(team for team in run.jobs["team"].unique() if team.endswith(NO_BUDGET))
    if names := [team.removesuffix(NO_BUDGET) for team in teams]:
        known = (b.name for b in run.scenario.branches if b.is_team and NO_BUDGET not in b.name)
        yield (
            f"The budgets lack {', '.join(map(repr, names)):.200}, whose jobs therefore rank last. "
            f"For {names[0]!r:.100}, {suggest(names[0], known)}"
        )
