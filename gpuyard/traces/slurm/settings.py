"""Slurm's `Key=Value` settings, as slurm.conf has them and as `scontrol show` prints them."""

import re
from collections.abc import Iterator

Settings = dict[str, str]


def settings_by_line(text: str) -> list[Settings]:
    """Keys are in lower case. An indented line goes on with the partition above it."""
    lines: list[Settings] = []
    for line in re.sub(r"(?<!\\)#.*", "", text).replace("\\\n", "").split("\n"):
        if spaced := re.fullmatch(r"\s*(\w+)\s+=\s*(.*)", line):
            lines.append({spaced[1].lower(): spaced[2].strip()})
            continue
        pairs = re.findall(r'(?<!\S)(\w+)=("[^"]*"|\S*)', line)
        settings = {key.lower(): value.strip('"') for key, value in pairs}
        named = settings.keys() & {"nodename", "partitionname"}
        if line[:1].isspace() and not named and lines and "partitionname" in lines[-1]:
            lines[-1] |= settings
        elif settings:
            lines.append(settings)
    return lines


def with_defaults(lines: list[Settings], kind: str) -> Iterator[Settings]:
    """The `nodename` or `partitionname` lines. One named DEFAULT holds for those after it."""
    defaults: Settings = {}
    for line in lines:
        if line.get(kind, "").upper() == "DEFAULT":
            defaults |= line
        elif kind in line:
            yield defaults | line
