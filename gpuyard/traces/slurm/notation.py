"""Slurm's ways of writing hosts, resources and times."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from gpuyard.scenarios.durations import DAY, HOUR, MINUTE
from gpuyard.traces.nodes import Gpus

MAX_HOSTS = 100_000
MB_IN = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}
NOTHING = ("", "(null)", "N/A", "None", "NONE", "Unknown")
# `gpu:a100:4(S:0-1)` of a node, `gres:gpu:2` or `gres/gpu:2` of a request, `gres/gpu=2` of a TRES.
_COUNT = r"[0-9]{1,9}(?:(?:\.[0-9]+)?[kK])?"
_GRES = re.compile(
    rf"(?P<total>gres[:/])?(?P<name>gpu|shard|mps)(?::(?!{_COUNT}$|no_consume)(?P<type>[^:=]*))?"
    rf"(?::no_consume)?(?:[:=](?P<count>{_COUNT}))?"
)


class Gres(NamedTuple):
    name: str  # gpu, shard or mps
    type: str
    number: int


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


def gres_in(text: str) -> list[Gres]:
    """The GPUs, and parts of GPUs, in a list of GRES or TRES.

    A node lists a type once for each socket that has some. A TRES list gives each type, and then
    the total of all types.
    """
    counts: Counter[tuple[str, str]] = Counter()
    totals = {}
    for item in re.sub(r"\([^()]*\)", "", text).split(","):
        if match := _GRES.fullmatch(item.strip()):
            number = count_in(match["count"] or "1")
            if match["total"] and not match["type"]:
                totals[match["name"]] = number
            else:
                counts[match["name"], match["type"] or ""] += number
    for name, total in totals.items():
        counts[name, ""] += max(0, total - sum(n for key, n in counts.items() if key[0] == name))
    return [Gres(*key, number) for key, number in counts.items() if number]


def gpus_in(text: str) -> tuple[int, list[str]]:
    """The GPUs in a list of GRES or TRES, and their types."""
    found = [each for each in gres_in(text) if each.name == "gpu"]
    return sum(each.number for each in found), [each.type for each in found if each.type]


def gpus_of_node(text: str) -> tuple[Gpus, ...]:
    """From its GRES. Shards and MPS are spread evenly over the GPUs of their type, or over all."""
    listed = gres_in(text)
    gpus = [each for each in listed if each.name == "gpu"]
    found = {each.type: Gpus(each.type, each.number) for each in gpus}
    for part in (each for each in listed if each.name != "gpu"):
        under = [each for each in gpus if each.type == part.type] or gpus
        for each in under:
            if (shares := round(part.number / sum(gpu.number for gpu in under))) > 1:
                found[each.type] = Gpus(each.type, each.number, shares, part.name)
    return tuple(found.values())


def count_in(text: str) -> int:
    """Slurm may write 2048 as `2K`, and a spreadsheet as `2,048` or `2048.0`."""
    if re.fullmatch(_COUNT, text):
        return round(float(text[:-1]) * 1024) if text[-1] in "kK" else int(text)
    if whole := re.fullmatch(
        r"([0-9]{1,12}|[1-9][0-9]{0,2}(?:\W[0-9]{3}){1,3})(?:[.,]0{1,2})?", text
    ):
        return int(re.sub(r"\W", "", whole[1]))
    if re.fullmatch(r"[0-9](?:\.[0-9]+)?[eE]\+?0?[0-9]", text):
        return round(float(text))
    raise ValueError(f"{text[:40]!r} is not a whole number")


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
