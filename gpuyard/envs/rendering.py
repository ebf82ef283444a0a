"""The cluster at one moment, as text or as a picture."""

import math

import numpy as np
from PIL import Image, ImageDraw

from gpuyard.envs.view import View
from gpuyard.scenarios.durations import moment

# Okabe and Ito's colours, which colour-blind readers can tell apart.
KINDS = {
    ".": ("free", "#eeeeee"),
    "P": ("protected", "#0072b2"),
    "f": ("funded", "#56b4e9"),
    "u": ("unallocated", "#e69f00"),
    "x": ("down", "#444444"),
}
HOLD_COLOUR = "#cc79a7"
WIDEST, WIDTH_PX, CELL_PX, LINE_PX = 64, 800, 10, 16


def ansi(view: View) -> str:
    lines = [_heading(view), "  ".join(f"{mark} {name}" for mark, (name, _) in KINDS.items())]
    hosts = view.hosts
    width = max(map(len, hosts.name))
    for host, cells in zip(hosts, _cells(view), strict=True):
        notes = ["held"] * bool(host.held) + ["draining"] * (str(host.state) == "draining")
        lines.append(" ".join([host.name.ljust(width), cells, *notes]))
    return "\n".join(lines) + "\n"


def rgb_array(view: View) -> np.ndarray:
    """A block for each host, a square for each GPU, and a frame around held hosts."""
    cells, hosts = _cells(view), view.hosts
    block = CELL_PX * max(map(len, cells)) + 16
    columns = WIDTH_PX // block
    rows = math.ceil(len(cells) / columns)
    image = Image.new("RGB", (WIDTH_PX, 3 * LINE_PX + 2 * LINE_PX * rows), "white")
    draw = ImageDraw.Draw(image)
    draw.text((6, 2), _heading(view), "black")
    for index, (name, colour) in enumerate([*KINDS.values(), ("held", HOLD_COLOUR)]):
        x = 6 + 100 * index
        draw.rectangle((x, LINE_PX + 4, x + CELL_PX, LINE_PX + 4 + CELL_PX), colour)
        draw.text((x + 16, LINE_PX + 3), name, "black")
    for index, (host, marks) in enumerate(zip(hosts, cells, strict=True)):
        x, y = 6 + block * (index % columns), LINE_PX * (3 + 2 * (index // columns))
        draw.text((x, y - 4), str(host.name), "black")
        if host.held:
            draw.rectangle((x - 2, y + 8, x + CELL_PX * len(marks), y + 10 + CELL_PX), HOLD_COLOUR)
        for at, mark in enumerate(marks):
            left = x + CELL_PX * at
            draw.rectangle((left, y + 10, left + CELL_PX - 2, y + 8 + CELL_PX), KINDS[mark][1])
    return np.array(image)


def _heading(view: View) -> str:
    jobs = view.jobs
    waiting = jobs[jobs.status == "waiting"]
    return (
        f"{moment(view.now)}  "
        f"{len(jobs) - len(waiting)} jobs placed; {waiting.funded.sum()} funded "
        f"and {(~waiting.funded).sum()} unallocated waiting"
    )


def _cells(view: View) -> list[str]:
    """A mark for each GPU, or slice, of each host; for a very large host, a sample of them."""
    jobs, hosts = view.jobs, view.hosts
    marks = np.select([jobs.protected_until > view.now, jobs.funded], ["P", "f"], "u")
    mark_of = dict(zip(jobs.job.tolist(), marks.tolist(), strict=True))
    used, slices = [""] * len(hosts), view.pools.slices[hosts.pool]
    for job, host, gpus in view.placements.tolist():
        used[host] += mark_of[job] * round(gpus * slices[host])
    return [
        "".join(sorted(taken)).ljust(size, "x" if host.state == "down" else ".")[
            :: math.ceil(size / WIDEST)
        ]
        for taken, host, size in zip(used, hosts, hosts.gpus * slices, strict=True)
    ]
