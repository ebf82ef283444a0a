"""A hash of everything that decides a function's machine code.

Numba notices a change to a function's own file only, and not to the functions and constants that
it uses from other files. This follows the names in the function's bytecode to all of them, so it
does not matter where they live, and a change to a comment compiles nothing again.
"""

import dis
import functools
import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher


@functools.cache
def fingerprint(function: Dispatcher) -> str:
    source = function.py_func
    code = list(_code_objects(source.__code__))
    used = [value for each in code for value in _globals_read(each, source.__globals__)]
    used += [cell.cell_contents for cell in source.__closure__ or ()]
    facts: list[Any] = [
        source.__module__,
        source.__qualname__,
        sorted(function.targetoptions.items()),
    ]
    for each in code:
        constants = tuple(value for value in each.co_consts if value is not source.__doc__)
        facts += [each.co_code, each.co_names, each.co_argcount, _describe(constants)]
    facts += map(_describe, (source.__defaults__, *used))
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _globals_read(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Each global that the code reads, and each attribute that it reads of a module."""
    value = None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield (value := namespace.get(instruction.argval))
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            yield (value := getattr(value, instruction.argval))
        elif instruction.opname != "EXTENDED_ARG":
            value = None


def _describe(value: Any) -> Any:
    """The same in every process, which a `repr` with an address in it would not be."""
    if isinstance(value, Dispatcher):
        return fingerprint(value)
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [_describe(member) for member in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, CodeType):
        return value.co_name
    if isinstance(value, ModuleType | FunctionType | type) or callable(value):
        return getattr(value, "__name__", None), getattr(value, "_fields", None)
    return sorted(value, key=repr) if isinstance(value, frozenset) else value
