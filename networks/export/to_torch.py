"""A circuit as a torch module."""

from types import SimpleNamespace
from typing import BinaryIO

import torch
from torch import Tensor

from cladon.networks.export.circuit import Circuit

_LIBRARY = SimpleNamespace(
    **{
        n: getattr(torch, n)
        for n in ("tanh", "sin", "exp", "clip", "concat", "unsqueeze", "flatten")
    },
    **{n: getattr(torch.nn.functional, n) for n in ("linear", "conv2d", "avg_pool2d")},
)


class Module(torch.nn.Module):
    """Takes rows of inputs. With a memory it takes their states too, and returns the next ones."""

    def __init__(self, circuit: Circuit, float64: bool) -> None:
        super().__init__()
        self._circuit = circuit
        self.state_size = circuit.state
        self._dtype = torch.float64 if float64 else torch.float32
        for name, array in circuit.tensors.items():
            tensor = torch.tensor(
                array, dtype=torch.int64 if array.dtype.kind == "i" else self._dtype
            )
            if name.endswith(("weight", "bias")):
                self.register_parameter(name, torch.nn.Parameter(tensor))
            else:
                self.register_buffer(name, tensor)

    def forward(
        self, inputs: Tensor, state: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        if state is None and self.state_size:
            state = inputs.new_zeros(len(inputs), self.state_size)
        tensors = {name: getattr(self, name) for name in self._circuit.tensors}
        outputs, next_state = self._circuit.forward(_LIBRARY, tensors, inputs, state)
        return (outputs, next_state) if self.state_size else outputs

    def save_weights(self, file: BinaryIO) -> None:
        torch.save(self.state_dict(), file)

    def save_program(self, file: BinaryIO) -> None:
        """With its operations, so that torch alone can load and run it."""
        shapes = [self._circuit.input_shape, *([(self.state_size,)] if self.state_size else [])]
        examples = tuple(torch.zeros(2, *shape, dtype=self._dtype) for shape in shapes)
        rows = [{0: torch.export.Dim.AUTO} for _ in examples]
        torch.export.save(torch.export.export(self, examples, dynamic_shapes=rows), file)
