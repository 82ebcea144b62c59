"""One network, to call on arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cladon.networks.batch import Networks
from cladon.networks.documents import document_of, network_in
from cladon.networks.lanes import WIDTH
from cladon.networks.stepping import Program, programs, step_once, step_rows
from cladon.protocol.champion import Dynamics, NetworkDocument
from cladon.protocol.errors import InputError
from cladon.protocol.table import Array


class Network:
    """Maps an array (..., inputs) to (..., outputs).

    A recurrent network or a CTRNN takes one step with each call, and remembers until `reset`.
    Given many rows at once, it keeps a separate memory for each.
    """

    __slots__ = (
        "_index",
        "_memory",
        "_networks",
        "_program",
        "_rows",
        "_shape",
        "_stateful",
        "inputs",
        "outputs",
    )

    def __init__(self, networks: Networks, index: int = 0, program: Program | None = None) -> None:
        """One network of a batch. `each_network` is the quick way to all of them."""
        self._networks, self._index = networks, index
        self._program = program or next(programs(networks.one(index)))
        self._stateful = networks.dynamics != "feed-forward"
        self.inputs, self.outputs = networks.inputs, networks.outputs
        self._shape: tuple[int, ...] | None = None  # of the inputs that the memory is laid out for

    def __repr__(self) -> str:
        hidden = len(self._program.neurons) - self.inputs - self.outputs
        return (
            f"<Network {self.dynamics} inputs={self.inputs} hidden={hidden}"
            f" outputs={self.outputs} links={len(self._program.weight)}>"
        )

    @property
    def dynamics(self) -> Dynamics:
        return self._networks.dynamics

    def __call__(self, inputs: ArrayLike) -> Array:
        points = np.asarray(inputs, np.float64, order="C")
        # numba would compile anew for a read-only array, and numpy warns if some views are asked.
        if points.base is not None or not points.flags.writeable:
            points = points.copy()
        if points.shape != self._shape:
            self._lay_out(points.shape)
        neurons, source, weight, ctrnn = self._program
        if not self._rows:
            out = np.empty(self.outputs)
            step_once(neurons, source, weight, ctrnn, self._memory, points, out)
            return out
        points = points.reshape(-1, self.inputs)
        out = np.empty((len(points), self.outputs))
        step_rows(neurons, source, weight, ctrnn, self._memory, points, out)
        return out.reshape(*self._rows, self.outputs)

    def reset(self) -> None:
        """Forget every earlier call."""
        self._shape = None

    def _lay_out(self, shape: tuple[int, ...]) -> None:
        if shape[-1:] != (self.inputs,):
            raise InputError(
                f"This network takes an array of shape (..., {self.inputs}), not {shape}."
            )
        if self._stateful and self._shape is not None:
            raise InputError(
                f"This recurrent network remembers inputs of shape {self._shape}. Call reset()"
                f" before giving it {shape}."
            )
        self._shape, self._rows = shape, shape[:-1]
        one = (2, len(self._program.neurons))
        copies = -(-math.prod(self._rows) // WIDTH) if self._stateful else 1
        self._memory: Array = np.zeros((copies, *one, WIDTH) if self._rows else one)

    def to_document(self) -> NetworkDocument:
        """The neurons and links that can affect an output, each neuron with its module."""
        return document_of(self._networks.one(self._index))

    @classmethod
    def from_document(cls, document: NetworkDocument) -> Self:
        return cls(network_in(document))


def each_network(networks: Networks) -> Iterator[Network]:
    for index, program in enumerate(programs(networks)):
        yield Network(networks, index, program)
