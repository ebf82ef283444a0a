"""`--set KEY=VALUE`: one value of a scenario replaced, before the scenario is checked."""

import copy
import re
from collections.abc import Iterable, Mapping
from typing import Any

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.documents import Document, parse_document
from gpuyard.scenarios.rules import Rules


def parse_changes(texts: Iterable[str] | None) -> dict[str, Any]:
    changes = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"{text!r}: write KEY=VALUE, as in rules.window=3d")
        # As a file's value `0.50` stays text, but a sweep orders and plots its values as numbers.
        is_decimal = re.fullmatch(r"\s*[-+]?[0-9]*\.[0-9]+\s*", value)
        changes[key.strip()] = float(value) if is_decimal else parse_document(text[:80], value).data
    return changes


def changed(document: Document, changes: Mapping[str, Any] | None) -> Document:
    """A key is a path with dots. A pool goes by its name or number, a team by its path, as in
    `budgets.nlp/evals`, and a rule needs no `rules.` before it."""
    if not changes or not isinstance(document.data, dict):
        return document
    source = f"{document.source} with {', '.join(changes)} changed"
    result = Document(source, copy.deepcopy(document.data), document.lines)
    for key, value in changes.items():
        head, _, team = key.partition(".")
        try:
            if head == "budgets" and team:
                _set_share(result.data.get("budgets") or {}, team.removesuffix(".share"), value)
            else:
                _set(result.data, ["rules"] * (key in Rules.model_fields) + key.split("."), value)
        except LookupError as error:
            raise InputError(f"{document.source}: {key}: {error.args[0]}") from None
    return result


def _set(data: Any, path: list[str], value: Any) -> None:
    step: Any = path[0]
    if isinstance(data, list):
        names = [str(item.get("name")) if isinstance(item, dict) else "" for item in data]
        numbers = [str(number) for number in range(len(data))]
        if step not in names + numbers:
            raise LookupError(
                f"there is no {step!r}; {suggest(step, filter(None, names + numbers))}"
            )
        step = names.index(step) if step in names else int(step)
    elif not isinstance(data, dict):
        raise LookupError(f"the value before {step!r} has no parts")
    if len(path) == 1:
        data[step] = value
        return
    if isinstance(data, dict) and data.get(step) is None:
        data[step] = {}
    _set(data[step], path[1:], value)


def _set_share(family: Any, team: str, share: Any) -> None:
    # A team's own name may have a dot.
    name, _, below = team.partition("/")
    if name not in family:
        name, _, below = team.replace(".children.", ".").replace(".", "/").partition("/")
    if not isinstance(family, dict) or name not in family:
        known = suggest(name, family) if family else "the scenario has no budgets there"
        raise LookupError(f"no budget is called {name!r}; {known}")
    budget = family[name] if isinstance(family[name], dict) else {"share": family[name]}
    if below:
        _set_share(budget.get("children") or {}, below, share)
    else:
        family[name] = share if isinstance(share, dict) else budget | {"share": share}
