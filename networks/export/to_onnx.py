"""A circuit as an ONNX model, by running it on values that record what is done to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cladon.networks.export.circuit import Circuit
from cladon.protocol.table import Array

_OPSET, _IR_VERSION = 17, 8  # old enough for most runtimes


def to_onnx(circuit: Circuit, float64: bool) -> onnx.ModelProto:
    graph = _Graph(np.dtype(np.float64 if float64 else np.float32))
    tensors = {name: graph.constant(array, name) for name, array in circuit.tensors.items()}
    outputs, state = circuit.forward(
        graph, tensors, _Value(graph, "inputs"), _Value(graph, "state")
    )

    def port(name: str, *shape: int) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(graph.dtype)
        return helper.make_tensor_value_info(name, kind, ["batch", *shape])

    ins, outs = [port("inputs", *circuit.input_shape)], [port("outputs", circuit.outputs)]
    graph.nodes.append(helper.make_node("Identity", [outputs.name], ["outputs"]))
    if circuit.state:
        ins.append(port("state", circuit.state))
        outs.append(port("next_state", circuit.state))
        graph.nodes.append(helper.make_node("Identity", [state.name], ["next_state"]))
    return helper.make_model(
        helper.make_graph(graph.nodes, "network", ins, outs, graph.constants),
        producer_name="cladon",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )


class _Graph:
    """What a circuit asks of its library, under torch's names."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Array | float, name: str = "") -> _Value:
        is_index = isinstance(value, np.ndarray) and value.dtype.kind == "i"
        array = np.asarray(value, np.int64 if is_index else self.dtype)
        self.constants.append(numpy_helper.from_array(array, name or f"c{len(self.constants)}"))
        return _Value(self, self.constants[-1].name)

    def add(self, operator: str, *operands: _Value | Array | float, **attributes: Any) -> _Value:
        names = [(v if isinstance(v, _Value) else self.constant(v)).name for v in operands]
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return _Value(self, result)

    def tanh(self, x: _Value) -> _Value:
        return self.add("Tanh", x)

    def sin(self, x: _Value) -> _Value:
        return self.add("Sin", x)

    def exp(self, x: _Value) -> _Value:
        return self.add("Exp", x)

    def clip(self, x: _Value, low: float, high: float) -> _Value:
        return self.add("Clip", x, low, high)

    def concat(self, parts: Sequence[_Value], axis: int) -> _Value:
        return self.add("Concat", *parts, axis=axis)

    def unsqueeze(self, x: _Value, axis: int) -> _Value:
        return self.add("Unsqueeze", x, np.array([axis]))

    def flatten(self, x: _Value, axis: int) -> _Value:
        return self.add("Flatten", x, axis=axis)

    def linear(self, x: _Value, weight: _Value, bias: _Value) -> _Value:
        return self.add("Gemm", x, weight, bias, transB=1)

    def conv2d(self, x: _Value, weight: _Value, bias: _Value, padding: int) -> _Value:
        return self.add("Conv", x, weight, bias, pads=[padding] * 4)

    def avg_pool2d(self, x: _Value, side: int) -> _Value:
        return self.add("AveragePool", x, kernel_shape=[side] * 2, strides=[side] * 2)


def _binary(operator: str) -> Callable[[_Value, _Value | float], _Value]:
    return lambda left, right: left.graph.add(operator, left, right)


@dataclass(frozen=True)
class _Value:
    graph: _Graph
    name: str

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __truediv__, __matmul__ = _binary("Sub"), _binary("Div"), _binary("MatMul")

    def __neg__(self) -> _Value:
        return self.graph.add("Neg", self)

    def __getitem__(self, index: tuple[slice, _Value]) -> _Value:
        """Only `[:, columns]`."""
        return self.graph.add("Gather", self, index[1], axis=1)
