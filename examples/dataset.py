"""A dataset of fair share's transitions, for offline learning or imitation.

python examples/dataset.py transitions.npz [STEPS]
"""

import sys

import gymnasium as gym
import numpy as np

import gpuyard


def transitions(steps):
    env = gym.make("gpuyard/Cluster-v0", scenario="ai2-88", max_candidates=16)
    policy, (obs, _) = gpuyard.load_policy("fair-share"), env.reset(seed=0)
    for _ in range(steps):
        view = env.unwrapped.view()
        action = policy(obs, view)
        after, reward, terminated, truncated, info = env.step(action)
        yield (
            obs
            | {f"next_{key}": value for key, value in after.items()}
            | {"action": action, "reward": reward, "dt": info["dt"], "episode": view.episode}
            | {"terminated": terminated, "truncated": truncated}
        )
        obs = env.reset()[0] if terminated or truncated else after


if __name__ == "__main__":
    rows = list(transitions(int(sys.argv[2]) if sys.argv[2:] else 20_000))
    np.savez_compressed(sys.argv[1], **{key: [row[key] for row in rows] for key in rows[0]})
