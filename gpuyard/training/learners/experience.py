"""PPO's batch: the forks' decisions on the device, with their advantages and returns."""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gpuyard.agents.devices import upload
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.observation.features import CLUSTER_COLUMNS
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.advantages import Fork, estimate_advantages
from gpuyard.training.options import PPOOptions
from gpuyard.training.rollouts.batches import Buffer, Choices, Decisions
from gpuyard.training.rollouts.env_pool import ForkGroup
from gpuyard.training.rollouts.heads import CREDIT, DISCOUNT, HEADS, SHOWS_LATE, head_prices
from gpuyard.training.rollouts.tables import PackedRows, join
from gpuyard.training.rollouts.tape import STATE_COLUMNS

CRITIC_INPUTS = STATE_COLUMNS + len(LOSSES)
SPREAD_MEMORY, MAX_ADVANTAGE = 100, 25  # updates, and spreads


class Experience(NamedTuple):
    choices: Choices
    critic_inputs: Tensor
    logprobs: Tensor
    advantages: Tensor
    returns: Tensor
    metrics: dict[str, float]


class _Estimates(NamedTuple):
    """For each decision of some forks. Values and returns are in the critic's units."""

    advantages: np.ndarray
    returns: np.ndarray
    values: np.ndarray


class Spreads:
    """The root mean square of each scenario's advantages, since a move matters less on a larger
    cluster. It is over many updates: a few bad days make up most of a loss, and each update's own
    would make them count no more than the calm ones."""

    def __init__(self, scenarios: int) -> None:
        self.sums = np.zeros((scenarios, 2))  # of the squares, and of their number

    def normalised(self, scenario: int, advantages: np.ndarray) -> np.ndarray:
        sums = self.sums[scenario]
        sums *= 1 - 1 / SPREAD_MEMORY
        sums += np.square(advantages).sum(), len(advantages)
        spread = float(np.sqrt(sums[0] / sums[1])) + 1e-8
        return (advantages / spread).clip(-MAX_ADVANTAGE, MAX_ADVANTAGE)


class Gatherer:
    """Each group is worked on by a thread, which writes to its own part of the buffers."""

    def __init__(self, context: LearnerContext[PPOOptions], critic: nn.Module) -> None:
        self.context, self.critic = context, critic
        self._rows, self._inputs = Buffer(context.device), Buffer(context.device)
        self.spreads = Spreads(len(context.curriculum.scenarios))

    def gather(self, groups: list[ForkGroup]) -> Experience | None:
        """None if there is too little to learn from."""
        device = self.context.device
        groups = [
            group._replace(trajectories=own)
            for group in groups
            if (own := [each for each in group.trajectories if len(each.steps) > 1])
        ]
        played = [each for group in groups for each in group.trajectories]
        sizes = [sum(len(each.steps) - 1 for each in group.trajectories) for group in groups]
        if sum(sizes) < 2:
            return None
        lengths = [sum(len(t.tables["candidate"].rows) for t in g.trajectories) for g in groups]
        rows = self._rows.take(sum(lengths), played[0].tables["candidate"].rows.shape[1])
        inputs = self._inputs.take(sum(sizes), CRITIC_INPUTS)
        tasks = zip(groups, rows.split(lengths), inputs.split(sizes), strict=True)
        estimates = zip(*self.context.threads.map(self._estimate, tasks), strict=True)
        advantages, returns, values = map(np.concatenate, estimates)
        scenarios = np.repeat([group.scenario for group in groups], sizes)
        for number in {group.scenario for group in groups}:
            own = scenarios == number
            advantages[own] = self.spreads.normalised(number, advantages[own])

        def column(name: str) -> np.ndarray:
            return np.concatenate([each.steps[name][:-1] for each in played])

        others = join([dict(itertools.islice(each.tables.items(), 1, None)) for each in played])
        tables = {"candidate": PackedRows(np.zeros(0), column("count"))} | others
        decisions = Decisions(tables, inputs[:, :CLUSTER_COLUMNS], device, candidate=rows)
        explained = 1 - (returns - values).var(axis=0) / (returns.var(axis=0) + 1e-12)
        return Experience(
            Choices(decisions, column("can_wait"), column("action")),
            inputs,
            upload(column("logprob"), device),
            upload(advantages, device),
            upload(returns, device),
            {
                f"explained_variance_{name}": x
                for name, x in zip(HEADS, explained.tolist(), strict=True)
            }
            | {"return": self._hourly_return(groups)},
        )

    @torch.no_grad()
    def _estimate(self, group: ForkGroup, rows: Tensor, inputs: Tensor) -> _Estimates:
        options, curriculum = self.context.options, self.context.curriculum
        scenario, played = curriculum.scenarios[group.scenario], group.trajectories
        discount = options.discount_hours * scenario.time_scale * DISCOUNT
        credit = options.credit_hours * scenario.time_scale * CREDIT
        # A head's value is about this under fair share.
        scale = discount / np.count_nonzero(options.goal.vector)
        by_critic = SHOWS_LATE | (len(played) == 1)
        prices = head_prices(scenario.prices, scenario.large_arrivals)
        forks, values = [], []
        for each in played:
            # What Ray returns is read-only, which PyTorch warns of.
            steps, own = each.steps, np.require(each.tables["candidate"].rows, requirements="W")
            # The critic is also told the scenario's prices, which set the scale of its rewards.
            seen = np.empty((len(steps), CRITIC_INPUTS), np.float32)
            seen[:, :STATE_COLUMNS] = steps["state"]
            seen[:, STATE_COLUMNS:] = curriculum.relative_prices[group.scenario]
            on_device = upload(seen, self.context.device)
            rows[: len(own)], inputs[: len(steps) - 1] = torch.from_numpy(own), on_device[:-1]
            rows, inputs = rows[len(own) :], inputs[len(steps) - 1 :]
            values.append(self.critic(on_device).cpu().numpy())
            to_come = values[-1] * scale * by_critic
            to_come[-1] *= not each.terminated
            forks.append(Fork(steps["hours"], steps["losses"] * prices, to_come))
        advantages, returns = estimate_advantages(forks, discount, credit)
        return _Estimates(
            np.concatenate(advantages, dtype=np.float32),
            np.concatenate([each / scale for each in returns], dtype=np.float32),
            np.concatenate([each[:-1] for each in values]),
        )

    def _hourly_return(self, groups: list[ForkGroup]) -> float:
        """Fair share's is about -1."""
        cost = hours = 0.0
        for group in groups:
            prices = self.context.curriculum.scenarios[group.scenario].prices
            for first, last in (each.steps[[0, -1]] for each in group.trajectories):
                cost += prices @ (last["losses"] - first["losses"])[: len(LOSSES)]
                hours += last["hours"] - first["hours"]
        return -float(cost) / max(float(hours), 1e-9)
