"""The engine as plain Python, for `NUMBA_DISABLE_JIT=1`, so that a debugger can step through it.

Compiled code reads a record's fields as attributes, and widens every number to 64 bits. These
wrappers do the same over the same memory, so both ways give the same schedule.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

TABLES: dict[str, np.dtype] = {}  # filled by `register_state`


class InterpretedTable:
    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Any:
        if index < 0:  # compiled code would read before the table, and not from its end
            raise IndexError(f"row {index}")
        return _widened(self._rows[index])

    def __setitem__(self, index: int, value: Any) -> None:
        self._rows[index] = _wrapped(value)

    def __repr__(self) -> str:
        return repr(self._rows)


class Row:
    """NumPy's own records would hide fields such as `size` and `item` behind their methods."""

    def __init__(self, record: np.void) -> None:
        self.__dict__["_record"] = record

    def __getattr__(self, name: str) -> Any:
        if name not in self._record.dtype.fields:
            raise AttributeError(name)
        return _widened(self._record[name])

    def __setattr__(self, name: str, value: Any) -> None:
        self._record[name] = _wrapped(value)

    def __repr__(self) -> str:
        return repr({name: getattr(self, name) for name in self._record.dtype.names})


class InterpretedState:
    """The tables whose directory is at `address`."""

    def __init__(self, address: int) -> None:
        directory = (ctypes.c_int64 * (2 * len(TABLES))).from_address(int(address))
        for index, (name, dtype) in enumerate(TABLES.items()):
            start, length = directory[2 * index : 2 * index + 2]
            memory = (ctypes.c_char * (length * dtype.itemsize)).from_address(start)
            setattr(self, name, InterpretedTable(np.frombuffer(memoryview(memory), dtype)))
        self.world = vars(self)["worlds"][0]


def interpreted(entry: Callable[..., Any]) -> Any:
    """An entry that takes the arguments that Python would pass to its compiled form."""

    @functools.wraps(entry)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with np.errstate(all="ignore"):
            return entry(*map(_argument, arguments), **keywords)

    return call


def _argument(value: Any) -> Any:
    if hasattr(value, "_numba_type_"):
        return InterpretedState(value.address)
    if isinstance(value, np.ndarray):
        return InterpretedTable(value) if value.dtype.names else value
    return _widened(value)


def _widened(value: Any) -> Any:
    """Reals stay NumPy's, which divide by zero as compiled code does."""
    if isinstance(value, np.void):
        return Row(value)
    if isinstance(value, np.ndarray):
        return InterpretedTable(value)
    return value.item() if isinstance(value, np.integer | np.bool_) else value


def _wrapped(value: Any) -> Any:
    """What NumPy can store. A hash may overflow, on purpose."""
    if isinstance(value, Row):
        return value._record
    return (value + 2**63) % 2**64 - 2**63 if type(value) is int else value
