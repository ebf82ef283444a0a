"""A run's options, gathered from its flags, its YAML file, and the run that it resumes."""

import dataclasses
from pathlib import Path
from typing import Any

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.documents import Document, read_document
from gpuyard.training.migrations import options_from_format_1
from gpuyard.training.options import LEARNERS_WITH, OPTIONS_OF, Options

FORMAT = 2
BUDGET = {"steps", "minutes"}


def gather_options(given: dict[str, Any], config: Path | None, saved: Options | None) -> Options:
    """`given` over the file `config` over the `saved` options of a run that resumes."""
    values: dict[str, Any] = {}
    algo = given.get("algo", saved.algo if saved else None)
    if config is not None:
        filed = _validated(_read(config), algo)
        values = filed.model_dump(exclude_unset=True)
    if given.keys() & BUDGET:
        values |= dict.fromkeys(BUDGET)
    values |= given
    values.setdefault("algo", algo or _default_learner(values))
    options = _validated(Document("options", values), algo)
    if saved is None:
        return options
    for name in sorted(options.model_fields_set - BUDGET):
        if (asked := getattr(options, name)) != (was := getattr(saved, name, None)):
            raise InputError(f"{name}: the run to resume has {was!r}, not {asked!r}")
    budget = options if options.steps or options.minutes else saved
    return saved.model_copy(update={name: getattr(budget, name) for name in BUDGET})


def _read(path: Path) -> Document:
    document = read_document(path)
    if not isinstance(document.data, dict):
        return document
    version = document.data.pop("format", FORMAT)
    if version not in range(1, FORMAT + 1):
        raise document.error(("format",), f"this version of gpuyard reads formats up to {FORMAT}")
    if version == 1:
        return dataclasses.replace(document, data=options_from_format_1(document.data))
    return document


def _validated(document: Document, algo: Any) -> Options:
    """As the options of the learner that the document names, or else of `algo`."""
    values = document.data if isinstance(document.data, dict) else {}
    algo = values.get("algo", algo or "ppo")
    if not (isinstance(algo, str) and algo in OPTIONS_OF):
        return dataclasses.replace(document, data={"algo": algo}).validate(Options)
    for name in values:
        if name not in LEARNERS_WITH:
            raise document.error((name,), f"unknown key; {suggest(str(name), LEARNERS_WITH)}")
        if algo not in LEARNERS_WITH[name]:
            others = ", ".join(LEARNERS_WITH[name])
            raise document.error((name,), f"it does nothing in {algo}; it is for {others}")
    return document.validate(OPTIONS_OF[algo])


def _default_learner(values: dict[Any, Any]) -> str:
    """A job that is put off adds to the completion time for days, and PPO credits a move for hours.
    So that objective gets a search over whole episodes, if the other options allow it."""
    is_mlp = values.get("network", "mlp") == "mlp"
    suits_ars = is_mlp and all("ars" in LEARNERS_WITH.get(name, ()) for name in values)
    return "ars" if suits_ars and values.get("objective") in ("jct", "slowdown") else "ppo"
