"""YAML that was pasted from a page or a word processor."""

import pytest

from gpuyard import InputError
from gpuyard.scenarios.documents import parse_document


def test_odd_spaces_are_spaces_except_inside_a_name():
    text = "a:\n__b:_[1,_2]_# c\n_ d:_{e:_f_g_}_\nh:\n_-_i\n".replace("_", "\u00a0")
    expected = {"a": {"b": [1, 2], "d": {"e": "f\u00a0g"}}, "h": ["i"]}
    assert parse_document("pasted", text).data == expected


def test_a_character_that_only_looks_right_is_named():
    with pytest.raises(InputError, match=r"line 3: .*retype the en dash \(U\+2013\)"):
        parse_document("pasted", "a:\n  - b\n  \u2013 c: 1\n")


def test_a_tab_that_indents_is_named():
    with pytest.raises(InputError, match=r"line 2: .*indent with spaces, not tabs"):
        parse_document("typed", "a:\n\tb: 1\n")
