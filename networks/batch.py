"""The form into which every encoding develops its genomes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cladon.protocol.table import Array

Dynamics: TypeAlias = Literal["feed-forward", "recurrent", "ctrnn"]


@dataclass(frozen=True, slots=True)
class Networks:
    """A batch of networks, as ragged arrays.

    Each network numbers its neurons from 0: the inputs, the hidden neurons, then the outputs.
    Its links are distinct and sorted by target, then by source. None ends at an input, and in a
    feed-forward network each leads to a higher number. A neuron's output is
    `function(gain * (x + bias))`, where x is its weighted sum, or its state in a CTRNN.
    """

    inputs: int
    outputs: int
    dynamics: Dynamics

    neuron_offsets: Array  # int64 (networks + 1,)
    function: Array  # uint8 (neurons,), an index into the function table
    gain: Array  # float64 (neurons,)
    bias: Array  # float64 (neurons,)

    link_offsets: Array  # int64 (networks + 1,)
    source: Array  # int32 (links,)
    target: Array  # int32 (links,)
    weight: Array  # float64 (links,)

    tau: Array | None = None  # float64 (neurons,), a CTRNN's time constants
    positions: Array | None = None  # float64 (neurons of one network, axes), when all share them
    binary: bool = False  # on inputs of -1, 0 or 1, every neuron is the sign of an int8 sum

    def __len__(self) -> int:
        return len(self.neuron_offsets) - 1
