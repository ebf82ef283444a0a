"""`graph`: messages pass from jobs to their hosts and teams, and from those to the candidates."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gpuyard.agents.networks.mlp import MLP, Inputs, sum_by, zeroed

MESSAGE = 8  # the width of what a node tells its neighbours


class GraphNetwork(MLP):
    """A candidate hears from the hosts that it would take, its victims, and its job's team."""

    reads = (
        *("job", "host", "team", "job__on__host", "job__of__team"),
        *("candidate__for__job", "candidate__takes__host", "candidate__evicts__job"),
    )

    def __init__(self, sizes: Mapping[str, int], width: int) -> None:
        super().__init__(sizes, width)
        self.embed_job = nn.Sequential(nn.Linear(sizes["job"], MESSAGE), nn.ReLU())
        self.embed_host = nn.Sequential(nn.Linear(sizes["host"] + MESSAGE, MESSAGE), nn.ReLU())
        self.embed_team = nn.Sequential(nn.Linear(sizes["team"] + MESSAGE, MESSAGE), nn.ReLU())
        self.project = zeroed(3 * MESSAGE, width)

    def with_context(self, candidates: Tensor, obs: Inputs) -> Tensor:
        jobs = self.embed_job(obs["job"])
        job, host = obs["job__on__host"]
        on_host = _heard(jobs, job, host, obs["host"])
        hosts = self.embed_host(torch.cat([obs["host"], on_host], 1))
        job, team = obs["job__of__team"]
        team_of = team.new_zeros(jobs.shape[0]).scatter_reduce(0, job, team, "amax")
        of_team = _summed(jobs, team_of, obs["team"])
        teams = self.embed_team(torch.cat([obs["team"], of_team], 1))
        candidate, job = obs["candidate__for__job"]
        heard = [_heard(teams, team_of.index_select(0, job), candidate, candidates)]
        for senders, edges in ((hosts, "candidate__takes__host"), (jobs, "candidate__evicts__job")):
            heard.append(_heard(senders, obs[edges][1], obs[edges][0], candidates))
        return candidates + self.project(torch.cat(heard, 1))


def _heard(messages: Tensor, sender: Tensor, receiver: Tensor, receivers: Tensor) -> Tensor:
    return _summed(messages.index_select(0, sender), receiver, receivers)


def _summed(messages: Tensor, receiver: Tensor, receivers: Tensor) -> Tensor:
    """Each receiver's sum of messages, on a log scale, so that a long queue does not swamp it."""
    return (1 + sum_by(messages, receiver, receivers.shape[0])).log()
