"""Users' text, made safe to show on a terminal or a page."""

import re

# Control characters but for the line feed and the tab, and those that reorder the text after them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    r"""With each such character spelt out, as `\x1b` is."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
