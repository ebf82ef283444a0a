"""Slurm's ways of writing hosts, resources and times."""

import itertools
import re

from gpuyard.scenarios.durations import DAY, HOUR, MINUTE

MAX_HOSTS = 100_000
MB_IN = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}
NOTHING = ("", "(null)", "N/A", "None", "NONE", "Unknown")
# `gpu:a100:4(S:0-1)` of a node, `gres:gpu:2` or `gres/gpu:2` of a request, `gres/gpu=2` of a TRES.
_GPUS = re.compile(
    r"(?:gres[:/])?gpu(?::(?![0-9]+$)([^:=]+))?(?::no_consume)?(?:[:=]([0-9]{1,9}))?"
)


def expand_hosts(text: str) -> list[str]:
    """`n[01-02],x` is n01, n02 and x."""
    hosts: list[str] = []
    for name in re.findall(r"(?:[^,\[]|\[[^\[\]]*\])+", "" if text in NOTHING else text):
        parts = re.split(r"\[([^\[\]]*)\]", name)
        choices = [_numbers(part) if at % 2 else [part] for at, part in enumerate(parts)]
        hosts += map("".join, itertools.islice(itertools.product(*choices), MAX_HOSTS + 1))
        if len(hosts) > MAX_HOSTS:
            raise ValueError(f"more than the limit of {MAX_HOSTS:,} hosts")
    return hosts


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        if not (match := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", span)):
            raise ValueError(f"[{ranges[:40]}] is not a range of hosts")
        first, last = int(match[1]), int(match[2] or match[1])
        if len(numbers) + last - first > MAX_HOSTS:
            raise ValueError(f"more than the limit of {MAX_HOSTS:,} hosts")
        numbers += (str(number).zfill(len(match[1])) for number in range(first, last + 1))
    return numbers


def gpus_in(text: str) -> tuple[int, list[str]]:
    """The GPUs in a list of GRES or TRES, and their types. A TRES list gives them twice: with
    their type, and without."""
    typed, untyped = {}, 0
    for item in re.sub(r"\([^()]*\)", "", text).split(","):
        if match := _GPUS.fullmatch(item.strip()):
            if match[1]:
                typed[match[1]] = int(match[2] or 1)
            else:
                untyped = int(match[2] or 1)
    return max(untyped, sum(typed.values())), [name for name in typed if typed[name]]


def tres_of(text: str) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in text.split(","))


def gigabytes(text: str) -> float:
    """A bare number is megabytes."""
    if not (match := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)", text)):
        raise ValueError(f"{text[:40]!r} is not an amount of memory")
    return float(match[1]) * MB_IN[match[2]] / 1024


def seconds_in(text: str) -> int | None:
    """`[D-]HH:MM:SS` or `MM:SS`, and as in slurm.conf `MM`, `D-HH` and `D-HH:MM`. Else None."""
    if not re.fullmatch(r"(?:[0-9]{1,6}-)?[0-9]{1,9}(?::[0-9]{1,9}){0,2}", text):
        return None
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (HOUR, MINUTE, 1) if days or len(parts) == 3 else (MINUTE, 1)
    return int(days or 0) * DAY + sum(part * unit for part, unit in zip(parts, units, strict=False))
