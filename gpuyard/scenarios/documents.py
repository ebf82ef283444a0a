"""YAML documents read into validated models, with the line of every mistake."""

import itertools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gpuyard.errors import InputError, suggest
from gpuyard.files import read_text

MAX_MB, MAX_VALUES, MAX_DEPTH = 2, 200_000, 40
# Text pasted from a page or a word processor has spaces that YAML takes for letters. Between two
# words they may be part of a name, and anywhere else they can only be meant as spaces.
_ODD_SPACES = "\u00a0\u2002-\u200a\u202f\u3000"
_PASTED_SPACES = re.compile(
    rf"(?<![^ \n:,{{\[-])[{_ODD_SPACES}]+"
    rf"|(?<![{_ODD_SPACES}])[{_ODD_SPACES}]++(?![^ \n#}}\]])"
)
_LOOKALIKES = re.compile("[\u200b\ufeff\u2013\u2014\u2018\u2019\u201c\u201d\u2022\uff1a]")
_TAG = "tag:yaml.org,2002:"
NO_BAR = r"^[^|]*$"  # the pattern of a name that may be an item of a list

Place = tuple[str | int, ...]


class PlacedError(ValueError):
    """A validator's complaint about something below the model that it checks."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


class Model(BaseModel):
    """Immutable, and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise PlacedError((key,), f"unknown key; {suggest(str(key), cls.model_fields)}")
        return data


M = TypeVar("M", bound=Model)


@dataclass
class Document:
    """Plain data, and where each part of it came from."""

    source: str
    data: Any
    lines: dict[Place, int] = field(default_factory=dict)

    def error(self, place: Place, cause: str) -> InputError:
        known = (place[:length] for length in range(len(place), 0, -1))
        line = next((f", line {self.lines[part]}" for part in known if part in self.lines), "")
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        return InputError(f"{self.source}{line}: {path.lstrip('.') or 'the top level'}: {cause}")

    def validate(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as errors:
            first = errors.errors()[0]
        raised = first.get("ctx", {}).get("error")
        place = tuple(step for step in first["loc"] if step != "[key]")
        raise self.error(place + getattr(raised, "place", ()), _cause(first))


def _cause(error: Mapping[str, Any]) -> str:
    """Pydantic's complaint in the file's terms. Its own speak of tuples and of validation."""
    facts, found = error.get("ctx", {}), f"(found {error['input']!r:.60})"
    if isinstance(facts.get("error"), Exception):
        return str(facts["error"])
    if error["type"].startswith("datetime_"):
        return f"should be a date and time, such as 2024-01-31 09:00 {found}"
    match error["type"]:
        case "missing":
            return "this key is required"
        case "extra_forbidden":
            return "unknown key"
        case "model_type" | "dict_type":
            return "expected keys with values"
        case "tuple_type" | "list_type":
            return "expected a list"
        case "too_long":
            return f"more than the limit of {facts['max_length']:,} entries"
        case "string_too_long":
            return f"more than the limit of {facts['max_length']:,} characters"
        case "too_short" | "string_too_short":
            least = facts["min_length"]
            return "it is empty" if least == 1 else f"it needs at least {least} entries"
        case "string_pattern_mismatch" if facts["pattern"] == NO_BAR:
            return f"it has a '|', which separates the items of a list {found}"
        case "string_unicode":
            return f"it is not valid Unicode {found}"
        case "string_type":
            return f"should be text {found}"
        case "int_type" | "int_parsing" | "int_from_float" | "int_parsing_size":
            return f"should be a whole number {found}"
        case "float_type" | "float_parsing":
            return f"should be a number {found}"
        case "bool_type" | "bool_parsing":
            return f"should be true or false {found}"
    return f"{error['msg'].replace('Input ', '')} {found}"


def read_document(path: Path) -> Document:
    document = parse_document(str(path), read_text(path, MAX_MB))
    if document.data is None:
        raise InputError(f"{path}: the file is empty")
    return document


def parse_document(source: str, text: str) -> Document:
    document = Document(source, None)
    text = _PASTED_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
    try:
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is not None:
            document.data = _build(document, loader, root, (), [MAX_VALUES])
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"{error.problem}{_lookalike(text, line)}"
        raise InputError(f"{source}, line {line}: not valid YAML: {cause}") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: not valid YAML: it has control characters") from None
    except RecursionError:
        raise InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels") from None
    return document


def _lookalike(text: str, line: int) -> str:
    """A hint, if this line or the one before has a character that only looks like YAML's."""
    near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
    if found := _LOOKALIKES.search(near):
        return f"; retype the {unicodedata.name(found[0]).lower()} (U+{ord(found[0]):04X}) near it"
    return "; indent with spaces, not tabs" if re.search(r"(?m)^ *\t", near) else ""


def _build(
    document: Document, loader: yaml.SafeLoader, node: yaml.Node, place: Place, left: list[int]
) -> Any:
    """Keys stay as written (a team called `no` is not False), and aliases count as copies."""
    left[0] -= 1
    if left[0] < 0:
        raise InputError(f"{document.source}: more than the limit of {MAX_VALUES:,} values")
    if len(place) > MAX_DEPTH:
        raise RecursionError
    document.lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.CollectionNode) and node.flow_style:
        _refuse_split_values(document, node, place)
    if isinstance(node, yaml.SequenceNode):
        items = enumerate(node.value)
        return [_build(document, loader, item, (*place, index), left) for index, item in items]
    if not isinstance(node, yaml.MappingNode):
        try:
            value = _scalar(loader, node)
        except (ValueError, KeyError, AttributeError):
            raise document.error(place, f"cannot read {node.value!r:.60}") from None
        return _unicode(document, place, value) if isinstance(value, str) else value
    built: dict[str, Any] = {}
    for key, value in node.value:
        name = _unicode(document, place, str(key.value))
        document.lines[(*place, name)] = key.start_mark.line + 1
        if name in built:
            raise document.error((*place, name), "this key is given twice")
        built[name] = _build(document, loader, value, (*place, name), left)
    return {**built.pop("<<"), **built} if isinstance(built.get("<<"), dict) else built


def _scalar(loader: yaml.SafeLoader, node: yaml.Node) -> Any:
    """YAML makes 8 of `010`, 480 of `8:00`, False of `no`, and one value of the names `1.10` and
    `1.1`. So a value that would not be spelt the same again stays text, for its key to read."""
    if node.tag not in (f"{_TAG}int", f"{_TAG}float", f"{_TAG}bool"):
        return loader.construct_object(node)
    if ":" in node.value:
        return node.value
    value = loader.construct_object(node)
    is_no_name = isinstance(value, float) and not set(node.value.lower()).isdisjoint("en")
    return value if is_no_name or str(value).lower() == node.value else node.value


def _refuse_split_values(document: Document, node: yaml.CollectionNode, place: Place) -> None:
    """Between brackets a comma ends a value, so `{duration: 2,700}` is 2 and a key called 700."""
    text = node.start_mark.buffer or ""

    def gap(before: yaml.Node, after: yaml.Node) -> str:
        return text[before.end_mark.index : after.start_mark.index]

    advice = "write a number without commas, and text in quotes"
    if isinstance(node, yaml.MappingNode):
        for (key, value), (stray, empty) in itertools.pairwise(node.value):
            if empty.value == "" and ":" not in gap(stray, empty):
                whole = text[value.start_mark.index : stray.end_mark.index]
                raise document.error(
                    (*place, str(key.value)), f"a comma splits {whole!r:.60} in two; {advice}"
                )
        return
    pairs = list(itertools.pairwise(node.value))
    spaced = any(gap(*pair).startswith(", ") for pair in pairs)
    for one, other in pairs:
        whole = text[one.start_mark.index : other.end_mark.index][:20]
        if re.fullmatch(r"[0-9]{1,3},[0-9]{3}[a-z]?", whole) and (spaced or ",0" in whole):
            raise document.error(place, f"{whole!r} could be one number or two; {advice}")


def _unicode(document: Document, place: Place, text: str) -> str:
    """JSON spells an emoji as two escapes, which PyYAML leaves apart. One alone is no character."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise document.error(place, f"it is not valid Unicode (found {text!a:.60})") from None
