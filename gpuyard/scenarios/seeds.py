"""The sets of seeds, which never overlap, and the `A:B` way to write a range of them."""

import re
from collections.abc import Sequence

from gpuyard.errors import InputError

TRAINING_SEEDS = 500_000  # training draws those below it
TEST_SEEDS = range(1_000_000, 1_000_020)
VALIDATION_SEEDS = range(2_000_000, 2_000_020)
DIVISOR_SEEDS = range(3_000_000, 3_000_004)
MAX_SEEDS = 10_000
SEEDS_IN_A_SET, RESERVED_SEEDS = 1_000_000, 1_000
PARTS = ("train", "validation", "test")


def part_of(seed: int) -> str:
    """The part of a log that a seed plays. Beyond its first 20 seeds, each of the two sets has more
    for a log with many windows, or for a second opinion. All others play the training part."""
    first = seed - seed % RESERVED_SEEDS
    return {VALIDATION_SEEDS[0]: "validation", TEST_SEEDS[0]: "test"}.get(first, "train")


def parse_seeds(seeds: str | Sequence[int]) -> Sequence[int]:
    """`A:B` excludes B. A single number is that seed."""
    if isinstance(seeds, str):
        if not (match := re.fullmatch(r"(\d{1,15})(?::(\d{1,15}))?", seeds.strip())):
            raise InputError(f"seeds: {seeds!r} is not a range; write A:B, as in 0:20")
        seeds = range(int(match[1]), int(match[2] or int(match[1]) + 1))
    if not 0 < len(seeds) <= MAX_SEEDS:
        raise InputError(f"seeds: {len(seeds):,} given (A:B excludes B); give 1 to {MAX_SEEDS:,}")
    if min(seeds) < 0 or len(set(seeds)) < len(seeds):
        raise InputError("seeds: none may be negative, or given twice")
    return seeds
