"""The form into which every encoding develops its genomes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cladon.protocol.champion import Dynamics
from cladon.protocol.table import Array

if TYPE_CHECKING:
    from cladon.networks.images import Painters


@dataclass(frozen=True, slots=True)
class Networks:
    """A batch of networks, as ragged arrays.

    Each network numbers its neurons from 0: the inputs, the hidden neurons, then the outputs.
    Its links are distinct and sorted by target, then by source. None ends at an input, and in a
    feed-forward network each leads to a higher number. A neuron's output is
    `function(gain * (x + bias))`, where x is its weighted sum, or its state in a CTRNN.

    A step updates the neurons in order, so in a recurrent network only a link that doesn't lead
    to a higher number carries the previous step's value. A CTRNN's neurons all change together:
    `x += (weighted sum - x) / tau`. States and outputs start at 0.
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
    painters: Painters | None = None  # when these are only the maps of image networks

    def __len__(self) -> int:
        return len(self.neuron_offsets) - 1

    def one(self, index: int) -> Networks:
        """That network as a batch of its own, without copying it."""
        neurons = slice(*self.neuron_offsets[index : index + 2])
        links = slice(*self.link_offsets[index : index + 2])
        return replace(
            self,
            neuron_offsets=np.array([0, neurons.stop - neurons.start]),
            function=self.function[neurons],
            gain=self.gain[neurons],
            bias=self.bias[neurons],
            tau=None if self.tau is None else self.tau[neurons],
            link_offsets=np.array([0, links.stop - links.start]),
            source=self.source[links],
            target=self.target[links],
            weight=self.weight[links],
            painters=self.painters and self.painters.slice(index, index + 1),
        )
