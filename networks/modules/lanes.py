"""A numba type for `WIDTH` floats that are computed side by side, one problem in each lane.

`Lanes` have + - * / and the functions below, and a plain number stands for itself in every lane.
LLVM maps them onto whatever vector registers the processor has. Unlike a loop that the compiler
vectorises, they have no scalar remainder: every lane meets the same instructions, so a result
depends neither on its lane nor on the other lanes.

Each function is written twice over: its body says in numpy what it means, and its decorator
gives the LLVM instructions that compiled code uses instead.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from cladon.networks.compiled import Function
from cladon.protocol.table import Array

WIDTH = 16
Lanes: TypeAlias = Any

_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def empty_rows(count: int) -> Array:
    """float64 (count, WIDTH), aligned because a load across two cache lines costs double."""
    raw = np.empty(count * WIDTH + _CACHE_LINE // 8)
    skip = -raw.ctypes.data % _CACHE_LINE // 8
    return raw[skip : skip + count * WIDTH].reshape(count, WIDTH)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lower(function: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    """Compile `function` as `emit(builder, *vectors)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand) for operand in operands))

    lower_builtin(function, *kinds)(generate)


def _define_operator(function: Any, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])  # may fuse a * b + c

    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
        _lower(function, kinds, emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _declare(function: Any, result: Any) -> None:
    def typer(*_: Any) -> Any:
        return result

    typer.__wrapped__ = function  # type: ignore[attr-defined]  # numba reads the parameters here
    type_callable(function)(lambda _: typer)


def _lanewise(emit: Callable[..., Any], result: Any = _LANES) -> Callable[[Function], Function]:
    def define(function: Function) -> Function:
        _declare(function, result)
        _lower(function, (types.VarArg(types.Any),), emit)
        return function

    return define


def _on_row(emit: Callable[..., Any], result: Any) -> Callable[[Function], Function]:
    """Compile a function of (rows, index, ...) as `emit(builder, address of the row, ...)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        index = context.cast(builder, values[1], signature.args[1], types.intp)
        address = builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index], inbounds=True)
        operands = zip(values[2:], signature.args[2:], strict=True)
        value = emit(builder, address, *(_as_vector(context, builder, *o) for o in operands))
        return context.get_dummy_value() if result == types.none else value

    def define(function: Function) -> Function:
        _declare(function, result)
        lower_builtin(function, types.VarArg(types.Any))(generate)
        return function

    return define


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, vectors)

    return emit


def _emit_where_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _emit_any_above(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@_on_row(lambda builder, address: builder.load(address, align=8), _LANES)
def load(rows: Array, index: int) -> Lanes:
    """One row of a contiguous float64 (count, WIDTH)."""
    return rows[index].copy()


@_on_row(lambda builder, address, value: builder.store(value, address, align=8), types.none)
def store(rows: Array, index: int, value: Lanes) -> None:
    rows[index] = value


@_lanewise(lambda _, vector: vector)
def spread(number: float) -> Lanes:
    return np.full(WIDTH, number)


@_lanewise(_intrinsic("sqrt"))
def sqrt(a: Lanes) -> Lanes:
    return np.sqrt(a)


@_lanewise(_intrinsic("fabs"))
def absolute(a: Lanes) -> Lanes:
    return np.abs(a)


@_lanewise(lambda builder, a, b: _emit_where_above(builder, a, b, a, b))
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.where(a > b, a, b)


@_lanewise(_emit_where_above)
def where_above(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(a > b, then, otherwise)


@_lanewise(_emit_any_above, types.boolean)
def any_above(a: Lanes, b: Lanes) -> bool:
    return bool(np.any(a > b))
