"""An agent written outside gpuyard: its own observation, reward, network and training loop.

    python examples/own_agent.py ai2-88
    gpuyard eval ai2-88 --policy examples/own_agent.py:policy --seeds 1000000:1000002 --out runs/own

It learns for under a minute by plain policy gradients. It shows where the parts plug in, and is
not meant to win; `ppo.py` is.
"""

import functools
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from safetensors.torch import load_file, save_file

import gpuyard

WEIGHTS = Path("own_agent.safetensors")  # in the working folder
PLACES, FEATURES = 128, 6
UPDATES, STEPS = 40, 500


def observe(view: gpuyard.View) -> np.ndarray:
    """A row for each candidate, from the view's tables."""
    offers, jobs = view.candidates, view.jobs
    job = jobs[np.searchsorted(jobs["job"], offers["job"])]
    rows = np.zeros((PLACES, FEATURES), np.float32)
    rows[: len(offers)] = np.column_stack(
        [
            offers["verb"] == "hold",
            offers["fair_share"],
            job["funded"],
            job["job_class"] == "debug",
            np.log2(job["gpus"]) / 6,
            np.log1p((view.now - job["queued_since"]) / 3600),
        ]
    )
    return rows


def reward(view: gpuyard.View) -> float:
    """Minus the GPU-hours wasted, with an hour of a debug job's wait priced at 50 of them."""
    return -view.losses["waste"] - 50 * view.losses["debug_queue"]


def make_network() -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.Linear(FEATURES, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1)
    )


def logits(network: torch.nn.Module, rows: np.ndarray, mask: np.ndarray) -> torch.Tensor:
    """Waiting scores 0. The network corrects a fixed lean towards fair share's move."""
    features = torch.from_numpy(rows)
    scores = network(features)[..., 0] + 8 * features[..., 1] - 4
    return torch.nn.functional.pad(scores, (1, 0)).masked_fill(torch.from_numpy(mask == 0), -1e9)


def train(scenario: str, updates: int) -> None:
    torch.manual_seed(0)
    env = gym.make(
        "gpuyard/Cluster-v0",
        scenario=scenario,
        observation=observe,
        reward=reward,
        warm_up_with="fair-share",
    )
    network = make_network()
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    rows, info = env.reset(seed=0)
    for update in range(updates):
        steps = []
        for _ in range(STEPS):
            mask = info["action_mask"]
            with torch.no_grad():
                action = int(logits(network, rows, mask).softmax(0).multinomial(1))
            following, gained, terminated, truncated, info = env.step(action)
            steps.append((rows, mask, action, gained, np.exp(-info["dt"] / 1800)))
            rows, info = env.reset() if terminated or truncated else (following, info)
        seen, masks, actions, returns, discounts = map(np.array, zip(*steps, strict=True))
        print(f"update {update}: mean reward {returns.mean():.3f}")
        for step in reversed(range(STEPS - 1)):
            returns[step] += discounts[step] * returns[step + 1]
        advantages = torch.from_numpy((returns - returns.mean()) / (returns.std() + 1e-8))
        chosen = logits(network, seen, masks).log_softmax(1)[np.arange(STEPS), actions]
        optimiser.zero_grad()
        (-(chosen * advantages).mean()).backward()
        optimiser.step()
    save_file(network.state_dict(), WEIGHTS)


@functools.cache
def trained_network() -> torch.nn.Module:
    network = make_network()
    network.load_state_dict(load_file(WEIGHTS))
    return network.requires_grad_(False)


def policy(obs: dict[str, np.ndarray], view: gpuyard.View) -> int:
    return int(logits(trained_network(), observe(view), obs["action_mask"]).argmax())


if __name__ == "__main__":
    train(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else UPDATES)
