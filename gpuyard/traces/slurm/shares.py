"""Budgets from Slurm's tree of accounts, as `sshare` or `sacctmgr show associations` prints it."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from gpuyard.scenarios.budgets import OWN_USERS
from gpuyard.scenarios.reading.table_files import TOTAL
from gpuyard.traces.slurm.notation import count_in
from gpuyard.traces.slurm.qos import limit_of

MAX_DEPTH = 15
COMMAND = "sshare --all --parsable2"
ROOT = "root"
SYNONYMS = {"share": "rawshares", "parname": "parentname"}  # sacctmgr's headings
NOT_SIMULATED = ("priority", "grpwall", "grptresmins", "grptresrunmins")
Row = dict[str, str]


@dataclass
class _Account:
    name: str
    share: float | None  # None is Fairshare=parent
    limit: dict[str, int] = field(default_factory=dict)
    children: list["_Account"] = field(default_factory=list)
    users: dict[str, float | None] = field(default_factory=dict)


@dataclass
class Accounts:
    """A scenario's `budgets` and `limits`, with what was assumed and what was left out."""

    budgets: dict[str, Any] = field(default_factory=dict)
    limits: list[dict[str, Any]] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_sshare(text: str) -> dict[str, Any]:
    """The `budgets` of a scenario. Raises ValueError, naming the line."""
    return read_accounts(text).budgets


def read_accounts(text: str, active: Collection[str] = ()) -> Accounts:
    """`active` accounts have jobs, so each gets a team even if the text lists no user in it.
    Raises ValueError, naming the line."""
    rows = _rows([(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip()])
    found = Accounts()
    root = _tree(rows, found)
    if not root.children:
        raise ValueError("it lists no account")
    root.users.pop(ROOT, None)
    found.budgets = _family(root, "", {name.lower() for name in active}, found)
    if any(row["rawshares"] == "parent" for _, row in rows):
        found.assumptions.append(
            "What is below an account with Fairshare=parent competes at that account's level. "
            "Users with it get as much as all the accounts beside them."
        )
    return found


def _tree(rows: list[tuple[int, Row]], found: Accounts) -> _Account:
    root = _Account(ROOT, 1)
    accounts, parents, path = {ROOT: root}, {}, [(-1, ROOT)]
    limited: dict[tuple[tuple[str, int], ...], dict[str, None]] = defaultdict(dict)
    left_out: dict[str, None] = {}
    for number, row in rows:
        name, user = row["account"].strip(), row.get("user")
        try:
            share, (limit, others) = _share(row["rawshares"]), limit_of(row, "grptres", "grpjobs")
            if not name:
                raise ValueError("it names no account")
            if name.endswith("+"):
                raise ValueError(f"{name!r} is cut off by the column's width; run: {COMMAND}")
            if user and (running := limit_of(row, "", "maxjobs")[0]):
                limit["max_jobs"] = min(running["max_jobs"], limit.get("max_jobs", 2**32))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        left_out |= dict.fromkeys([*others, *(key for key in NOT_SIMULATED if row.get(key))])
        account = accounts.setdefault(name, _Account(name, 1))
        if user:
            account.users[user] = share  # a user is listed once for each partition
            limited[tuple(limit.items())][user] = None
            continue
        account.share, account.limit = share if row["rawshares"] else 1, limit
        depth = len(row["account"]) - len(row["account"].lstrip())
        while path[-1][0] >= depth:
            path.pop()
        parents[name] = row.get("parentname") or path[-1][1]
        path.append((depth, name))
    for name in (name for name in accounts if name != ROOT):
        _check_depth(name, parents)
        accounts.get(parents.get(name, ROOT), root).children.append(accounts[name])
    found.limits += [
        {"when": {"user": list(users)}, "per": "user"} | dict(limit)
        for limit, users in limited.items()
        if limit
    ] + [root.limit] * bool(root.limit)
    if left_out:
        listed = ", ".join(left_out)
        found.warnings.append(
            f"These limits of accounts or users are not simulated: {listed:.500}."
        )
    flat = not any(row["account"][:1].isspace() or "parentname" in row for _, row in rows)
    if flat and len(accounts) > 2:
        found.warnings.append(
            "No account is indented, so all are taken as the root's. If they form a tree, give "
            f"the output of {COMMAND} as it was printed."
        )
    return root


def _check_depth(name: str, parents: dict[str, str]) -> None:
    above = name
    for _ in range(MAX_DEPTH):
        if (above := parents.get(above, ROOT)) == ROOT:
            return
    raise ValueError(f"{name[:60]!r} is nested deeper than the limit of {MAX_DEPTH} levels")


def _share(text: str) -> float | None:
    try:
        return None if text == "parent" else float(count_in(text or "0"))
    except ValueError as error:
        raise ValueError(f"RawShares: {error}") from None


def _competing(account: _Account) -> Iterator[_Account]:
    """The accounts that share this one's time. One with Fairshare=parent is only a heading: its
    accounts and its users take their places beside it."""
    for child in account.children:
        yield child
        if child.share is None:
            yield from _competing(child)


def _family(account: _Account, path: str, active: set[str], found: Accounts) -> dict[str, Any]:
    """The budgets below an account. Where it has both accounts and users, those are a team too."""
    members = list(_competing(account))
    beside = sum(each.share or 0 for each in members) or 1.0
    family: dict[str, Any] = {}
    for each in members:
        name = each.name.replace("/", "_")
        if name in family:
            raise ValueError(f"two accounts would both be the budget {name[:60]!r}")
        if each.share is None:
            share, children = _users_share(each, active, beside), {}
        else:
            share, children = each.share, _family(each, f"{path}{name}/", active, found)
        if share is None:
            continue
        budget = {"share": share} | ({"children": children} if children else {})
        budget |= {"max_gpus": each.limit["max_gpus"]} if "max_gpus" in each.limit else {}
        family[name] = budget if len(budget) > 1 else share
    if family and (own := _users_share(account, active, beside)) is not None:
        family[OWN_USERS if path else ROOT] = own
    for each in members:
        # A heading has no budget to carry its cap, so that becomes a limit on its teams.
        limit = {k: v for k, v in each.limit.items() if k == "max_jobs" or each.share is None}
        under = [each, *_competing(each)] if each.share is None else [each]
        names = (one.name.replace("/", "_") for one in under) if limit else ()
        if teams := [
            t for name in names if name in family for t in _teams(path + name, family[name])
        ]:
            found.limits.append({"when": {"team": teams}} | limit)
    return family


def _users_share(account: _Account, active: set[str], beside: float) -> float | None:
    """None if nobody can submit to the account itself."""
    if not account.users:
        return beside if account.name.lower() in active else None
    shares = account.users.values()
    return sum(filter(None, shares)) + beside * (None in shares)


def _teams(path: str, budget: Any) -> list[str]:
    children = budget.get("children", {}) if isinstance(budget, dict) else {}
    return [t for name, own in children.items() for t in _teams(f"{path}/{name}", own)] or [path]


def _rows(lines: list[tuple[int, str]]) -> list[tuple[int, Row]]:
    """Each line's number and cells. Only the account keeps its spaces, which show its depth."""
    header, titled = ["account", "user", "rawshares"], True
    rows: list[tuple[int, Row]] = []
    for number, row in _cells(lines):
        names = ["".join(cell.lower().lstrip("\ufeff").split()) for cell in row]
        if "account" in names and not {"rawshares", "user", *SYNONYMS}.isdisjoint(names):
            header = [SYNONYMS.get(name, name) for name in names]
            if missing := {"user", "rawshares"} - set(header):
                raise ValueError(f"it has no column {min(missing)}; run: {COMMAND}")
            rows, titled = [] if titled else rows, False  # what came before was a title
        elif any(names):
            if len(row) <= max(header.index("account"), header.index("rawshares")):
                raise ValueError(f"line {number}: too few columns; run: {COMMAND}")
            named = {key: cell.strip() for key, cell in zip(header, row, strict=False)}
            named |= {"account": row[header.index("account")].rstrip()}
            rows.append((number, named | {"rawshares": named["rawshares"].lower()}))
    marked = {line for _, line in lines if line.startswith("CLUSTER:")}
    if len(marked | {row["cluster"] for _, row in rows if row.get("cluster")}) > 1:
        raise ValueError("it lists the accounts of several clusters; list one cluster's")
    return rows[:-1] if _ends_with_a_total(rows) else rows


def _ends_with_a_total(rows: list[tuple[int, Row]]) -> bool:
    """An account may be called Total too, so the row's share must be empty, or the others' sum."""
    if len(rows) < 3 or not re.match(TOTAL, rows[-1][1]["account"]):
        return False
    *others, last = (re.sub(r"\W|parent", "", row["rawshares"]) or "0" for _, row in rows)
    return all(map(str.isdecimal, [*others, last])) and int(last) in (0, sum(map(int, others)))


def _cells(lines: list[tuple[int, str]]) -> list[tuple[int, list[str]]]:
    ruler = next((at for at, (_, line) in enumerate(lines) if line.startswith("---")), None)
    if ruler:
        spans = [match.span() for match in re.finditer("-+", lines[ruler][1])]
        kept = (each for each in lines[ruler - 1 :] if not each[1].startswith(("---", "CLUSTER:")))
        return [(number, [line[a:b] for a, b in spans]) for number, line in kept]
    mark = next((m for m in "|\t;," if sum(m in line for _, line in lines) > len(lines) / 2), "|")
    kept = ((number, line) for number, line in lines if line.count(mark) > 1)
    try:
        return [(number, next(csv.reader([line], delimiter=mark))) for number, line in kept]
    except csv.Error as error:
        raise ValueError(f"not a table of accounts: {error}") from None
