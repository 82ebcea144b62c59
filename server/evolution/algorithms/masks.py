"""Operations on a block of 64 whole numbers at once, with one bit of a uint64 for each.

As in `networks.lanes`, each function's body says in numpy what it means, and its decorator gives
the LLVM instructions that compiled code uses instead. numba's own loops over a block keep their
results in memory, and are slower.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from cladon.networks.compiled import Function
from cladon.networks.lowering import generated, repeated
from cladon.protocol.table import Array

BLOCK = 64
_NUMBERS, _BITS = (ir.VectorType(ir.IntType(bits), BLOCK) for bits in (32, 1))
_MASK = ir.IntType(BLOCK)
_PLACES = np.arange(BLOCK, dtype=np.uint64)
_MIXER = 0x2C1B3C6D


def _on_block(emit: Callable[..., Any], result: Any) -> Callable[[Function], Function]:
    """Compile a function of (block, ...) as `emit(builder, the block's address, ...)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        value = emit(builder, builder.bitcast(data, _NUMBERS.as_pointer()), *values[1:])
        return context.get_dummy_value() if result == types.none else builder.bitcast(value, _MASK)

    return generated(generate, lambda *_: result)


def _emit_comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, block, number: builder.icmp_signed(
        sign, builder.load(block, align=4), repeated(builder, number, _NUMBERS)
    )


def _emit_drawn(builder: Any, keys: Any, key: Any, threshold: Any) -> Any:
    draw = builder.add(builder.load(keys, align=4), repeated(builder, key, _NUMBERS))
    draw = builder.mul(builder.xor(draw, builder.lshr(draw, _NUMBERS(15))), _NUMBERS(_MIXER))
    draw = builder.lshr(draw, _NUMBERS(1))
    return builder.icmp_unsigned("<", draw, repeated(builder, threshold, _NUMBERS))


def _emit_add_where(builder: Any, block: Any, mask: Any, change: Any) -> None:
    before = builder.load(block, align=4)
    after = builder.add(before, repeated(builder, change, _NUMBERS))
    builder.store(builder.select(builder.bitcast(mask, _BITS), after, before), block, align=4)


def _mask(truths: Array) -> np.uint64:
    return np.uint64((truths.astype(np.uint64) << _PLACES).sum())


@_on_block(_emit_comparison("<"), types.uint64)
def below(block: Array, number: np.int32) -> np.uint64:
    return _mask(block[:BLOCK] < number)


@_on_block(_emit_comparison(">"), types.uint64)
def above(block: Array, number: np.int32) -> np.uint64:
    return _mask(block[:BLOCK] > number)


@_on_block(_emit_drawn, types.uint64)
def drawn(keys: Array, key: np.uint32, threshold: np.uint32) -> np.uint64:
    """Where a hash of the two keys, from 0 up to 2^31, is below the threshold."""
    draw = keys[:BLOCK] + key
    return _mask((draw ^ draw >> 15) * np.uint32(_MIXER) >> 1 < threshold)


@_on_block(_emit_add_where, types.none)
def add_where(block: Array, mask: np.uint64, change: np.int32) -> None:
    block[:BLOCK][mask >> _PLACES & 1 == 1] += change


@generated(lambda _, builder, __, values: builder.ctpop(values[0]), lambda _: types.int64)
def count(mask: np.uint64) -> int:
    return int(mask).bit_count()
