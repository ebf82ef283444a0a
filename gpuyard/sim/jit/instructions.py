"""Machine instructions that Python has no words for, each with what it does as plain Python.

`scaled`, `add` and `store` work on `LANES` float32 numbers at once, which stay in registers.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, models, register_model

F = TypeVar("F", bound=Callable[..., Any])

LANES = 32
VECTOR, INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="gpuyard.Lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, VECTOR)


_LANES, _ROW = _LanesType(), types.Array(types.float32, 1, "C", readonly=True)


def _compiled_as(definition: Callable[..., Any]) -> Callable[[F], F]:
    return lambda function: function if numba.config.DISABLE_JIT else intrinsic(definition)


def _address(context: Any, builder: Any, row: Any, at: Any) -> Any:
    data = context.make_array(_ROW)(context, builder, row).data
    return builder.bitcast(builder.gep(data, [at]), VECTOR.as_pointer())


def _lowest_bit(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


def _bit_length(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit


def _scaled(typing: Any, row: Any, at: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, *arguments[:2]), align=4)
        first = builder.insert_element(VECTOR(None), arguments[2], INDEX(0))
        each = builder.shuffle_vector(first, first, ir.VectorType(INDEX, LANES)(None))
        return builder.fmul(each, values)

    return _LANES(_ROW, types.int64, types.float32), emit


def _add(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments)

    return _LANES(_LANES, _LANES), emit


def _store(typing: Any, row: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(_ROW, types.int64, _LANES), emit


@_compiled_as(_lowest_bit)
def lowest_bit(word: int) -> int:
    """The place of the lowest bit that is set, in a word that is not 0."""
    return (word & -word).bit_length() - 1


@_compiled_as(_bit_length)
def bit_length(word: int) -> int:
    """For a word that is not negative."""
    return word.bit_length()


@_compiled_as(_scaled)
def scaled(row: np.ndarray, at: int, factor: float) -> Any:
    return np.float32(factor) * row[at : at + LANES]


@_compiled_as(_add)
def add(left: Any, right: Any) -> Any:
    return left + right


@_compiled_as(_store)
def store(row: np.ndarray, at: int, lanes: Any) -> None:
    row[at : at + LANES] = lanes
