"""What each kind of move is worth: a policy's cost when fair share makes that kind instead."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuyard.envs.delegation import KINDS
from gpuyard.eval.assessment import assess
from gpuyard.eval.plan import Plan, Trial
from gpuyard.eval.samples import Samples, made_fair
from gpuyard.eval.statistics import difference
from gpuyard.eval.workers import open_workers
from gpuyard.metrics import Objective
from gpuyard.policies import Policy, load_policy
from gpuyard.policies.policy import Baseline, Function
from gpuyard.reports.verdict import SEEN, mean_of
from gpuyard.scenarios import Scenario
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER


@dataclass(eq=False)
class _Delegating(Policy):
    policy: Policy
    kind: int

    def __post_init__(self) -> None:
        for trait in ("repeatable", "stateless", "takes_batch", "training"):
            setattr(self, trait, getattr(self.policy, trait, None))

    def play(self, run: Run, until: int = NEVER) -> None:
        self.play_together([run])

    def play_together(self, runs: Sequence[Run]) -> None:
        for run in runs:
            run.state.world["delegated"] = self.kind
        self.policy.play_together(runs)


def cost_by_kind(policy: Policy, scenario: Scenario, seeds: Sequence[int]) -> list[str]:
    """The lines of a table."""
    if isinstance(policy, Baseline):
        policy = Function(policy.name, policy.nearest_action, predicts=policy.predicts)
    (samples,), plan = Samples.alike(made_fair([scenario], [policy], seeds), seeds), Plan()
    players = [load_policy("fair-share")]
    players += [_Delegating(name, policy, kind) for kind, name in enumerate(KINDS)]
    reference, *trials = (Trial(plan.add(samples, player)) for player in players)
    with open_workers(None, None) as workers:
        plan.play(workers)
    assessed = [assess([trial], reference, Objective()) for trial in trials]
    played = mean_of(len(samples.seeds), samples.described.sample_kind)
    has_interval = "few_samples" not in assessed[0].doubts
    lines = [f"Fair share makes     Cost  Change{', 95% interval' * has_interval} ({played})"]
    for name, own in zip(KINDS, assessed, strict=True):
        change = f"{own.cost.value - assessed[0].cost.value:+.2f}"
        change += (
            " ({:+.2f} to {:+.2f})".format(*difference(own.cost, assessed[0].cost)) * has_interval
        )
        lines.append(
            f"{name:19}{own.cost.value:6.2f}  {change * (own is not assessed[0])}".rstrip()
        )
    return lines + [f"These costs may flatter it: {SEEN}."] * assessed[0].is_seen
