"""Budgets from `sshare`: the tree of accounts, which its indentation shows."""

import re
from typing import Any

from gpuyard.scenarios.budgets import OWN_USERS

MAX_DEPTH = 15


def read_sshare(text: str) -> dict[str, Any]:
    """The `budgets` of a scenario. Raises ValueError, naming the line.

    An account that has both users and accounts below it gets a team for those users.
    """
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    rows = _rows(lines)
    top: dict[str, Any] = {"share": 0.0, "children": {}, "users": 0.0}
    path = [(-1, top)]
    for number, account, user, shares in rows:
        depth, name = len(account) - len(account.lstrip()), account.strip()
        # `parent` takes no share of its own, and an older root has none.
        if not re.fullmatch(r"[0-9]{0,12}|parent", shares):
            raise ValueError(f"line {number}: RawShares: {shares[:40]!r} is not a number")
        share = float(shares) if shares.isdigit() else None
        if name == "root" and not user:
            continue
        while path[-1][0] >= depth:
            path.pop()
        if user:
            path[-1][1]["users"] += (share or 0) * (user != "root")
            continue
        if len(path) > MAX_DEPTH:
            raise ValueError(f"line {number}: nested deeper than the limit of {MAX_DEPTH} levels")
        node = {"share": 1.0 if share is None else share, "children": {}, "users": 0.0}
        path[-1][1]["children"][name.replace("/", "_")] = node
        path.append((depth, node))
    if not top["children"]:
        raise ValueError("it lists no account")
    return _budget(top)["children"]


def _budget(node: dict[str, Any]) -> Any:
    children = {name: _budget(child) for name, child in node["children"].items()}
    if children and node["users"]:
        children[OWN_USERS] = node["users"]
    return {"share": node["share"], "children": children} if children else node["share"]


def _rows(lines: list[tuple[int, str]]) -> list[tuple[int, str, str, str]]:
    """Each line's number, account, user and raw shares, from `-P` output or from fixed widths."""
    ruler = next((at for at, (_, line) in enumerate(lines) if line.startswith("---")), None)
    if ruler:
        spans = [match.span() for match in re.finditer("-+", lines[ruler][1])]
        kept = [lines[ruler - 1], *lines[ruler + 1 :]]
        cells = [(number, [line[a:b] for a, b in spans]) for number, line in kept]
    else:
        cells = [(number, line.split("|")) for number, line in lines if "|" in line]
    columns = [0, 1, 2]
    if cells and "account" in (header := [cell.strip().lower() for cell in cells[0][1]]):
        if missing := {"user", "rawshares"} - set(header):
            raise ValueError(f"it has no column {min(missing)}; run: sshare --all --parsable2")
        columns, cells = [header.index(n) for n in ("account", "user", "rawshares")], cells[1:]
    for number, row in cells:
        if len(row) <= max(columns):
            raise ValueError(f"line {number}: too few columns; run: sshare --all --parsable2")
    return [(n, row[columns[0]], *(row[at].strip() for at in columns[1:])) for n, row in cells]  # type: ignore[misc]
