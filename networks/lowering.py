"""Teaching numba the type of `lanes.py`: its arithmetic, and how a function of it is compiled."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from cladon.networks.compiled import Function

WIDTH = 16
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


LANES = _LanesType("Lanes")


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _widest(*kinds: Any) -> Any:
    return LANES if LANES in kinds else types.float64


def of_row(rows: Any, *_: Any) -> Any:
    return LANES if rows.ndim == 2 else types.float64


def _operand(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if kind == LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    return repeated(builder, number, VECTOR) if wanted == LANES else number


def repeated(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _lower(function: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    """Compile `function` as `emit(builder, *operands)`, which are all vectors or all numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = _widest(signature.return_type, *signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_operand(context, builder, *each, wanted) for each in operands))

    lower_builtin(function, *kinds)(generate)


def _define_operator(function: Any, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])  # may fuse a * b + c

    type_callable(function)(lambda _: lambda a, b: LANES if LANES in (a, b) else None)
    for kinds in (LANES, LANES), (LANES, types.Number), (types.Number, LANES):
        _lower(function, kinds, emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


type_callable(operator.neg)(lambda _: lambda a: LANES if a == LANES else None)
_lower(operator.neg, (LANES,), lambda builder, a: builder.fneg(a))


def _declare(function: Any, result: Callable[..., Any]) -> None:
    def typer(*kinds: Any) -> Any:
        return result(*kinds)

    typer.__wrapped__ = function  # type: ignore[attr-defined]  # numba reads the parameters here
    type_callable(function)(lambda _: typer)


def lanewise(
    emit: Callable[..., Any], result: Callable[..., Any] = _widest
) -> Callable[[Function], Function]:
    def define(function: Function) -> Function:
        _declare(function, result)
        _lower(function, (types.VarArg(types.Any),), emit)
        return function

    return define


def generated(
    generate: Callable[..., Any], result: Callable[..., Any]
) -> Callable[[Function], Function]:
    """Compile a function as `generate(context, builder, signature, values)`."""

    def define(function: Function) -> Function:
        _declare(function, result)
        lower_builtin(function, types.VarArg(types.Any))(generate)
        return function

    return define


def on_row(emit: Callable[..., Any], result: Callable[..., Any]) -> Callable[[Function], Function]:
    """Compile a function of (rows, index, ...) as `emit(builder, address of the row, ...)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = of_row(*signature.args)
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        data = builder.bitcast(data, context.get_value_type(row).as_pointer())
        index = context.cast(builder, values[1], signature.args[1], types.intp)
        address = builder.gep(data, [index], inbounds=True)
        operands = zip(values[2:], signature.args[2:], strict=True)
        value = emit(builder, address, *(_operand(context, builder, *o, row) for o in operands))
        return context.get_dummy_value() if signature.return_type == types.none else value

    return generated(generate, result)


def intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        own = operands[0].type
        kind, width = ir.FunctionType(own, [own] * len(operands)), f"v{WIDTH}" * (own == VECTOR)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{width}f64")
        return builder.call(function, operands)

    return emit
