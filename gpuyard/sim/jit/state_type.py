"""The state as compiled code sees it: one pointer, from which every table is one load away.

Numba passes a tuple of arrays as seven words an array, on every call between kernels. Here a
kernel receives the address of a directory of (address, length) pairs instead, and `s.jobs`
rebuilds an ordinary array from it. `s.world` is the first row of `s.worlds`.
"""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from numba.np.arrayobj import load_item, make_array, populate_array

from gpuyard.sim.jit.cache import table_layouts
from gpuyard.sim.jit.interpreter import TABLES, InterpretedState

WORD = ir.IntType(64)


class StateType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="gpuyard.State")


STATE = StateType()


def register_state(state_class: Any, tables: Mapping[str, np.dtype]) -> None:
    """Let kernels take a `state_class`, whose `address` is a directory of `tables`, in order."""
    state_class._numba_type_ = STATE
    typeof_impl.register(state_class, lambda value, context: STATE)
    TABLES.update(tables)
    table_layouts.append(repr(tables))


@register_model(StateType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StateType) -> None:
        super().__init__(manager, kind, WORD)


@unbox(StateType)
def _unbox(kind: StateType, value: Any, c: Any) -> Any:
    number = c.pyapi.object_getattr_string(value, "address")
    address = c.pyapi.long_as_longlong(number)
    c.pyapi.decref(number)
    return NativeValue(address)


class TableType(types.Array):
    """An array that is never indexed from its end, which saves a test on every access."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, 1, "C", name=f"gpuyard.Table({dtype})")


register_model(TableType)(models.ArrayModel)


@lower_builtin(operator.getitem, TableType, types.Integer)
def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    table = make_array(kind)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    row = cgutils.get_item_pointer(
        context, builder, kind, table, [index], boundscheck=context.enable_boundscheck
    )
    return load_item(context, builder, kind, row)


@functools.cache
def _array_type(name: str) -> Any:
    return TableType(numba.from_dtype(TABLES[name]))


@infer_getattr
class _Attributes(AttributeTemplate):
    key = STATE

    def generic_resolve(self, kind: StateType, name: str) -> Any:
        if name == "world":
            return _array_type("worlds").dtype
        return _array_type(name) if name in TABLES else None


@lower_getattr_generic(StateType)
def _attribute(context: Any, builder: Any, kind: StateType, address: Any, name: str) -> Any:
    table = "worlds" if name == "world" else name
    directory = builder.inttoptr(address, WORD.as_pointer())
    start, length = (
        builder.load(builder.gep(directory, [WORD(2 * list(TABLES).index(table) + k)]))
        for k in (0, 1)
    )
    for word in (start, length):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    array_type = _array_type(table)
    data = builder.inttoptr(start, context.get_data_type(array_type.dtype).as_pointer())
    if name == "world":
        return data
    size = WORD(TABLES[table].itemsize)
    array = make_array(array_type)(context, builder)
    populate_array(array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


@intrinsic
def _state_at(typing_context: Any, address: Any) -> Any:
    return STATE(types.int64), lambda context, builder, signature, arguments: arguments[0]


state_at: Any = InterpretedState if numba.config.DISABLE_JIT else _state_at
"""In a kernel, the state whose `address` this is. The caller keeps the state alive."""
