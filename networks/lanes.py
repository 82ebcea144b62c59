"""A numba type for `WIDTH` floats that are computed side by side, one problem in each lane.

`Lanes` have + - * / and the functions below, and a plain number stands for itself in every lane.
LLVM maps them onto whatever vector registers the processor has. Unlike a loop that the compiler
vectorises, they have no scalar remainder: every lane meets the same instructions, so a result
depends neither on its lane nor on the other lanes. Given plain numbers alone, each function returns
a plain number, so one kernel can serve for one problem and for many.

Each function is written twice over: its body says in numpy what it means, and its decorator
gives the LLVM instructions that compiled code uses instead.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import register_jitable

from cladon.networks import lowering
from cladon.networks.lowering import (
    LANES,
    VECTOR,
    intrinsic,
    lanewise,
    of_row,
    on_row,
)
from cladon.protocol.table import Array

WIDTH = lowering.WIDTH
Lanes: TypeAlias = Any

_CACHE_LINE = 64


@register_jitable  # type: ignore[untyped-decorator]
def empty_rows(count: int) -> Array:
    """float64 (count, WIDTH), aligned because a load across two cache lines costs double."""
    raw = np.empty(count * WIDTH + _CACHE_LINE // 8)
    skip = -np.int64(raw.ctypes.data) % _CACHE_LINE // 8
    return raw[skip : skip + count * WIDTH].reshape(count, WIDTH)


def _emit_power_of_two(builder: Any, exponent: Any) -> Any:
    """Adding 2^52 leaves a whole number in the lowest bits, and a shift makes it the exponent."""
    own, whole = exponent.type, ir.IntType(64)
    whole = ir.VectorType(whole, WIDTH) if own == VECTOR else whole
    bits = builder.bitcast(builder.fadd(exponent, own(2.0**52 + 1023)), whole)
    return builder.bitcast(builder.shl(bits, whole(52)), own)


def _emit_where_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _emit_any_above(builder: Any, a: Any, b: Any) -> Any:
    above = builder.fcmp_ordered(">", a, b)
    bits = builder.bitcast(above, ir.IntType(WIDTH if a.type == VECTOR else 1))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@on_row(lambda builder, address: builder.load(address, align=8), of_row)
def load(rows: Array, index: int) -> Lanes:
    """One row of a contiguous float64 (count, WIDTH), or one number of a (count,)."""
    return rows[index].copy()


@on_row(
    lambda builder, address, value: builder.store(value, address, align=8), lambda *_: types.none
)
def store(rows: Array, index: int, value: Lanes) -> None:
    rows[index] = value


@lanewise(lambda _, vector: vector, lambda _: LANES)
def spread(number: float) -> Lanes:
    return np.full(WIDTH, number)


@lanewise(lambda _, like: like.type(0.0))
def zeros_like(like: Lanes) -> Lanes:
    return np.zeros_like(like)


@lanewise(intrinsic("fmuladd"))
def multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Rounded alike in lanes and in plain numbers, which a * b + c need not be."""
    return a * b + c


@lanewise(intrinsic("rint"))
def nearest(a: Lanes) -> Lanes:
    return np.rint(a)


@lanewise(_emit_power_of_two)
def power_of_two(exponent: Lanes) -> Lanes:
    """For whole numbers from -1022 to 1023."""
    return 2.0**exponent


@lanewise(intrinsic("copysign"))
def copy_sign(a: Lanes, sign: Lanes) -> Lanes:
    return np.copysign(a, sign)


@lanewise(intrinsic("sin"))
def library_sin(a: Lanes) -> Lanes:
    """The C library's, which takes one lane at a time."""
    return np.sin(a)


@lanewise(intrinsic("sqrt"))
def sqrt(a: Lanes) -> Lanes:
    return np.sqrt(a)


@lanewise(intrinsic("fabs"))
def absolute(a: Lanes) -> Lanes:
    return np.abs(a)


@lanewise(lambda builder, a, b: _emit_where_above(builder, a, b, a, b))
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.where(a > b, a, b)


@lanewise(_emit_where_above)
def where_above(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(a > b, then, otherwise)


@lanewise(_emit_any_above, lambda *_: types.boolean)
def any_above(a: Lanes, b: Lanes) -> bool:
    return bool(np.any(a > b))
