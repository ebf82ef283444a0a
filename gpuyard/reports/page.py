"""Rendering a page from its template. A page is one file, and works offline."""

import base64
import re
from typing import Any

import jinja2

from gpuyard.reports import wording
from gpuyard.text import escaped

CODE = re.compile(r"`((?:gpuyard|--)[^`]*)`")  # a command or a flag


def render(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpuyard.reports"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "data_uri": _data_uri,
        "file_name": _file_name,
        "split_at_code": CODE.split,
    }
    return templates.get_template(template).render(words=wording, **values)


def _shown(value: Any) -> Any:
    """The type is kept, since it says whether the text is markup already."""
    return type(value)(escaped(value)) if isinstance(value, str) else value


def _data_uri(text: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


def _file_name(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower().replace("'", "")))[:80]
