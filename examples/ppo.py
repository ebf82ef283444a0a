"""PPO from random weights, in one file, in the style of CleanRL. It uses only the public API.

    python examples/ppo.py --out runs/ppo
    gpuyard eval ai2-88 --policy runs/ppo/policy.onnx --out runs/ppo-report

Three things differ from PPO on Atari. One small network scores each candidate, so the number of
actions may vary. Steps take uneven time, so discounts go by the simulated hour. And the critic has
a head for each of the five losses, since a move changes some for minutes and others for days.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import gpuyard

LOSSES = ["owed", "waste", "debug_queue", "small_queue", "large_queue"]
GAMMA_HOURS = torch.tensor([24, 2, 3, 3, 48.0])  # gamma = exp(-hours / this), for each loss
LAMBDA_HOURS = torch.tensor([2, 0.15, 0.4, 0.4, 4])
WEIGHTS = {"large_queue": 2.5}  # or the policy learns to starve large jobs, and fails a gate
REWARD_SCALE = 4000  # makes an hour of one loss worth about 1
NUM_ENVS, NUM_STEPS, NUM_MINIBATCHES = 64, 1024, 16
LEARNING_RATE, CLIP_COEF, MAX_GRAD_NORM = 3e-3, 0.2, 1.0
CANDIDATE, CLUSTER = len(gpuyard.CANDIDATE_FEATURES), len(gpuyard.CLUSTER_FEATURES)


class Actor(nn.Module):
    """A score for each candidate. Waiting scores 0."""

    def __init__(self):
        super().__init__()
        self.candidate, self.cluster = nn.Linear(CANDIDATE, 32), nn.Linear(CLUSTER, 32)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
        self.linear = nn.Linear(CANDIDATE, 1, bias=False)
        for layer in (self.head[-1], self.linear):
            nn.init.orthogonal_(layer.weight, 0.01)

    def forward(self, candidates, cluster):
        hidden = self.candidate(candidates) + self.cluster(cluster)
        return (self.head(hidden) + 5 * self.linear(candidates))[:, 0]


def logits_of(actor, candidates, cluster, mask):
    """From packed candidates to a row of logits for each decision."""
    counts = mask[:, 1:].sum(1)
    mask = mask[:, : 1 + int(counts.max())]
    scores = actor(candidates, cluster.repeat_interleave(counts, 0))
    padded = torch.zeros(mask[:, 1:].shape).masked_scatter(mask[:, 1:], scores)
    return nn.functional.pad(padded, (1, 0)).masked_fill(~mask, -1e9)


def tensors(obs):
    candidates, cluster = torch.from_numpy(obs["candidates"]), torch.from_numpy(obs["cluster"])
    return candidates, cluster, torch.from_numpy(obs["action_mask"].view(bool))


@torch.no_grad()
def sample(actor, obs):
    logits = logits_of(actor, *tensors(obs)).numpy()
    return (logits + np.random.gumbel(size=logits.shape)).argmax(axis=1)


def collect(envs, actor, obs):
    """One rollout. Its candidates are packed, and the rest is decisions x ..., oldest first."""
    steps = []
    for _ in range(NUM_STEPS):
        actions = sample(actor, obs)
        next_obs, _, terminated, truncated, info = envs.step(actions)
        losses = np.stack([info["losses"][name] for name in LOSSES], axis=1)
        seen = obs["candidates"], obs["cluster"], obs["action_mask"].view(bool)
        steps.append((*seen, actions, losses, info["dt"] / 3600, terminated | truncated))
        obs = next_obs
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*steps, strict=True)], obs


def advantages_of(rewards, values, hours, dones):
    """GAE for each loss. The last step of an episode or a rollout bootstraps from itself."""
    rewards, values = (each.view(NUM_STEPS, NUM_ENVS, -1) for each in (rewards, values))
    hours, dones = hours.view(NUM_STEPS, NUM_ENVS, 1).float(), dones.view(NUM_STEPS, NUM_ENVS, 1)
    gamma, lam = torch.exp(-hours / GAMMA_HOURS), torch.exp(-hours / LAMBDA_HOURS)
    next_values = torch.where(dones, values, torch.cat([values[1:], values[-1:]]))
    advantages, decay = rewards + gamma * next_values - values, gamma * lam * ~dones
    for step in reversed(range(NUM_STEPS - 1)):
        advantages[step] += decay[step] * advantages[step + 1]
    return advantages.flatten(0, 1)


def update(actor, critic, optimizer, rollout, prices):
    candidates, cluster, mask, actions, losses, hours, dones = rollout
    owners = torch.repeat_interleave(mask[:, 1:].sum(1))
    # The critic sees the cluster, and the sum of the candidates for a sense of the queue.
    queue = torch.zeros(len(cluster), CANDIDATE).index_add(0, owners, candidates)
    states = torch.cat([cluster, (queue / 4).tanh()], dim=1)
    minibatch_of = torch.randperm(len(actions)) % NUM_MINIBATCHES

    def logprobs(chosen):
        logits = logits_of(actor, candidates[chosen[owners]], cluster[chosen], mask[chosen])
        return logits.log_softmax(1).gather(1, actions[chosen, None])[:, 0]

    with torch.no_grad():
        old_logprobs = [logprobs(minibatch_of == index) for index in range(NUM_MINIBATCHES)]
        values = critic(states) * GAMMA_HOURS
        by_loss = advantages_of(-losses.float() * prices, values, hours, dones)
        returns, advantages = by_loss + values, by_loss.sum(1)
        advantages = ((advantages - advantages.mean()) / advantages.std()).clamp(-8, 8)
    for index in range(NUM_MINIBATCHES):
        chosen = minibatch_of == index
        ratio = (logprobs(chosen) - old_logprobs[index]).exp()
        clipped = ratio.clamp(1 - CLIP_COEF, 1 + CLIP_COEF)
        pg_loss = -torch.min(ratio * advantages[chosen], clipped * advantages[chosen]).mean()
        v_loss = nn.functional.mse_loss(critic(states[chosen]), returns[chosen] / GAMMA_HOURS)
        optimizer.zero_grad()
        (pg_loss + v_loss).backward()
        for network in (actor, critic):
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRAD_NORM)
        optimizer.step()


def evaluate(actor, scenario, seeds):
    """The policy samples, as it did in training, and plays all the seeds together."""
    policy = gpuyard.batched(lambda obs, views: sample(actor, obs), observation="packed")
    return gpuyard.evaluate(scenario, {"ppo": policy}, seeds=seeds)["results"][0]


def train(scenario, out, seed, updates, validate_every):
    torch.manual_seed(seed)
    np.random.seed(seed)
    envs = gym.make_vec(
        "gpuyard/Cluster-v0",
        NUM_ENVS,
        scenario=scenario,
        observation="packed",
        warm_up_with="fair-share",
        weights=WEIGHTS,
    )
    obs, _ = envs.reset(seed=seed * NUM_ENVS)
    prices = REWARD_SCALE * torch.tensor([envs.get_attr("prices")[0][name] for name in LOSSES])
    actor, width = Actor(), CLUSTER + CANDIDATE
    critic = nn.Sequential(
        nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, len(LOSSES))
    )
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], eps=1e-5)
    curve = ["steps,cost,passes_gates"]
    for done in range(updates + 1):
        if done % validate_every == 0 or done == updates:
            result = evaluate(actor, scenario, "2000000:2000008")
            steps = done * NUM_ENVS * NUM_STEPS
            curve.append(f"{steps},{result['cost']:.4f},{result['passes_gates']}")
            print(f"step {steps:>10,}: validation cost {result['cost']:.3f}", flush=True)
            (out / "curve.csv").write_text("\n".join(curve) + "\n")
        if done < updates:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - 0.9 * done / updates)
            rollout, obs = collect(envs, actor, obs)
            update(actor, critic, optimizer, rollout, prices)
    return actor


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenario", default="ai2-88")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--updates", type=int, default=100)
    parser.add_argument("--validate-every", type=int, default=20)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    scenario = gpuyard.load_scenario(args.scenario)
    actor = train(scenario, args.out, args.seed, args.updates, args.validate_every)
    gpuyard.export_onnx(actor, args.out / "policy.onnx", sample=True)
