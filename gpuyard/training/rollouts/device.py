"""Rollouts scored on the training device: all lanes take each step together.

Every step is a round trip to the device, so this pays only with many lanes or a wide network.
"""

from typing import NamedTuple

import numpy as np
import torch

from gpuyard.agents.devices import upload
from gpuyard.agents.networks import Actor, Decisions, log_softmax
from gpuyard.envs.transitions import MAX_CANDIDATES, act, reach_decision
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import state_at
from gpuyard.training.learner import Setting
from gpuyard.training.rollouts.critic_features import OUTLOOK
from gpuyard.training.rollouts.env_pool import (
    TOTALS,
    Lanes,
    Rollout,
    Stretch,
    has_terminated,
    record_state,
)

LANES_PER_THREAD = 32  # with fewer, handing the work over costs more than it saves


class Step(NamedTuple):
    """Every lane at one step. A lane that has stopped has a count of 0."""

    counts: np.ndarray
    can_wait: np.ndarray
    cluster: np.ndarray
    outlook: np.ndarray
    totals: np.ndarray


def collect_on_device(
    lanes: Lanes, actor: Actor, setting: Setting, rng: np.random.Generator
) -> list[Rollout]:
    count, steps = setting.options.envs, setting.options.rollout
    playing = [lanes.run_in(lane, rng) for lane in range(count)]
    for _, run in playing:
        run.state.grow_log()
    addresses = np.array([run.state.address for _, run in playing])
    threads = max(1, min(setting.workers.count, count // LANES_PER_THREAD))
    shares = [slice(count * k // threads, count * (k + 1) // threads) for k in range(threads)]
    scratch = np.empty(
        (threads, (count // threads + 1) * MAX_CANDIDATES, CANDIDATE_COLUMNS), np.float32
    )
    seen = Step(
        np.zeros((steps + 1, count), np.int64),
        np.ones((steps + 1, count), bool),
        np.zeros((steps + 1, count, CLUSTER_COLUMNS), np.float32),
        np.zeros((steps + 1, count, OUTLOOK), np.float32),
        np.zeros((steps + 1, count, TOTALS)),
    )
    actions = np.full((steps + 1, count), -1)  # the last row serves as "no action yet"
    log_probabilities = np.zeros((steps, count), np.float32)
    rows = []
    for step in range(steps + 1):
        tasks = [
            (
                addresses[share],
                actions[step - 1, share],
                room,
                Step(*(a[step, share] for a in seen)),
            )
            for share, room in zip(shares, scratch, strict=True)
        ]
        used = setting.workers.map(_step, tasks) if threads > 1 else [_step(*tasks[0])]
        live = np.concatenate([room[:n] for room, n in zip(scratch, used, strict=True)])
        if step == steps or not len(live):
            break
        rows.append(live)
        drawn = _sample(actor, live, Step(*(a[step] for a in seen)), rng)
        actions[step] = np.where(seen.counts[step] > 0, drawn[0], -1)
        log_probabilities[step] = drawn[1]

    # From step by step to lane by lane.
    counts = seen.counts[: len(rows)]
    owner = np.repeat(np.tile(np.arange(count), len(rows)), counts.ravel())
    by_lane = np.concatenate([*rows, scratch[0, :0]])[np.argsort(owner, kind="stable")]
    rollouts = []
    for lane, own in enumerate(np.split(by_lane, counts.sum(axis=0).cumsum()[:-1])):
        own_counts, can_wait, *states = (array[:, lane] for array in seen)
        whole = Stretch(
            own, own_counts, can_wait, actions[:, lane], log_probabilities[:, lane], *states
        )
        stretch = whole.cut(int(np.count_nonzero(counts[:, lane])))
        rollouts.append(Rollout(stretch, playing[lane][0], has_terminated(playing[lane][1])))
    return rollouts


@torch.no_grad()
def _sample(actor: Actor, rows: np.ndarray, step: Step, rng: np.random.Generator) -> np.ndarray:
    """The actions and their log probabilities, drawn on the device by the Gumbel trick."""
    lanes, device = len(step.counts), actor.linear.device
    owner = np.repeat(np.arange(lanes), step.counts)
    column = 1 + np.arange(len(owner)) - (step.counts.cumsum() - step.counts)[owner]
    noise = rng.gumbel(size=(lanes, 1 + step.counts.max())).astype(np.float32)
    decisions = Decisions(*(upload(a, device) for a in (rows, owner, step.cluster, step.can_wait)))
    table = torch.full(noise.shape, -1e9, device=device)
    waits, candidates = log_softmax(actor(decisions), decisions)
    table[:, 0], table[decisions.owner, upload(column, device)] = waits, candidates
    actions = (table + upload(noise, device)).argmax(dim=1, keepdim=True)
    return torch.cat([actions.float(), table.gather(1, actions)], dim=1).T.cpu().numpy()


@entry
def _step(addresses: np.ndarray, actions: np.ndarray, rows: np.ndarray, out: Step) -> int:
    """Act where there is an action, and describe the next decisions. Returns the rows used."""
    used = 0
    for lane in range(len(addresses)):
        s = state_at(addresses[lane])
        if actions[lane] >= 0:
            act(s, actions[lane], MAX_CANDIDATES)
        else:
            reach_decision(s, MAX_CANDIDATES)
        record_state(s, rows[used:], out.cluster[lane], out.outlook[lane], out.totals[lane])
        if not (s.world.done or log_is_full(s)):
            out.counts[lane], out.can_wait[lane] = s.world.candidate_count, s.world.can_wait
            used += s.world.candidate_count
    return used
