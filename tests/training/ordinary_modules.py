"""Networks that do what ordinary PyTorch modules do."""

import torch
from torch import nn


class Normed(nn.Module):
    """It behaves differently in training."""

    def __init__(self, sizes, width):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(sizes["candidate"], width),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(width, 1),
        )

    def forward(self, obs):
        return self.layers(obs["candidate"])


class Everything(nn.Module):
    """It keeps buffers and activations, freezes, shares and ignores weights, and masks holds."""

    def __init__(self, sizes, width):
        super().__init__()
        self.frozen = nn.Linear(sizes["candidate"], width).requires_grad_(False)
        self.first, self.twin = nn.Linear(width, width), nn.Linear(width, width)
        self.twin.weight = self.first.weight
        self.out, self.unused = nn.Linear(width, 1), nn.Linear(2, 2)
        self.register_buffer("mean", torch.zeros(sizes["candidate"]))
        self.register_buffer("batches", torch.zeros((), dtype=torch.long))
        self.register_buffer("shift", torch.zeros(width), persistent=False)

    def forward(self, obs):
        rows, is_hold = obs["candidate"], obs["candidate"][:, 2] > 0.5
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * rows.mean(0)
            self.batches += 1
            self.shift += 0.01
        rows -= self.mean
        self.hidden = self.twin(self.first(self.frozen(rows) + self.shift).relu()).relu()
        return self.out(self.hidden).squeeze(1).masked_fill(is_hold, float("-inf"))
