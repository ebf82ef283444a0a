"""Nodes from `sinfo`, which lists a node once for each of its partitions."""

import csv
import re

from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.notation import (
    MAX_HOSTS,
    count_in,
    expand_hosts,
    gigabytes,
    gpus_in,
    gpus_of_node,
)

COMMAND = 'sinfo --Node --format "%N|%G|%c|%m|%P"'
NAMES = ("nodelist", "hostnames")


def read_sinfo(text: str) -> list[Node]:
    """Raises ValueError, naming the line. Without a header, a line starts with its nodes."""
    header: list[str] = []
    separator, nodes = "", []
    for number, line in enumerate(text.splitlines(), 1):
        words = re.split(r'[\s|;,"]+', line.lower())
        try:
            if not header and set(NAMES).intersection(words):
                separator = next((mark for mark in "|;\t," if mark in line), "")
                header = _cells(line.lower(), separator)
                if "gres" not in header or not set(NAMES).intersection(header):
                    raise ValueError(f"there is no GRES column; run: {COMMAND}")
            elif "gpu" in line.lower() and not header:
                nodes += _nodes(_guess(re.split(r"[\s|;]+", line.strip())))
            elif "gpu" in line.lower():
                if len(cells := _cells(line, separator)) < len(header):
                    raise ValueError(f"fewer cells than the header's {len(header)}; run: {COMMAND}")
                if separator == "," and any(cells[len(header) :]):
                    raise ValueError(f"a list's commas split its cell; run: {COMMAND}")
                nodes += _nodes(dict(zip(header, cells, strict=False)))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"line {number}: {error}") from None
        if len(nodes) > 10 * MAX_HOSTS:
            raise ValueError(f"line {number}: more than the limit of {MAX_HOSTS:,} hosts")
    return nodes


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator)) if separator else line.split()
    return [cell.strip() for cell in cells]


def _guess(cells: list[str]) -> dict[str, str]:
    """The first list of GPUs is what the node has; a later one is what is in use."""
    gres = next((cell for cell in cells[1:] if ":" in cell and gpus_in(cell.lower())[0]), "")
    return {"nodelist": cells[0], "gres": gres}


def _count(row: dict[str, str], column: str) -> float:
    """A plus says that some of the line's nodes have more. Memory is in megabytes."""
    text = row.get(column, "").rstrip("+") or "0"
    try:
        return 1024 * gigabytes(text) if text[-1] in "MGT" else count_in(text)
    except ValueError as error:
        raise ValueError(f"{column.upper()}: {error}") from None


def _nodes(row: dict[str, str]) -> list[Node]:
    gres = row["gres"].lower().rstrip("+")
    # A narrow column cuts the list off without a mark. A whole one ends with a count.
    if "gpu" in gres and not re.search(r"(?:^|,)\w+$|:[0-9]+[kmgt]?(?:\([^()]*\))?$", gres):
        raise ValueError(f"GRES: {gres[:60]!r} is cut off by the column's width; run: {COMMAND}")
    gpus, types = gpus_in(gres)
    size = Load(gpus, _count(row, "cpus"), _count(row, "memory") / 1024)
    names = expand_hosts(next(row[key] for key in NAMES if key in row))
    partitions = (row["partition"].rstrip("*"),) if "partition" in row else ()
    model, each = "+".join(types), gpus_of_node(gres)
    return [Node(name, model, size, partitions=partitions, gpus=each) for name in names]
