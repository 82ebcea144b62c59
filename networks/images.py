"""HyperNEAT on an image network, whose neurons sit at (x, y, feature, layer).

Such a network has too many links to list. A genome develops only into the graph of its feature
maps, which carries the CPPN along, and the task paints the links on its own device.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cladon.networks.arrays import query
from cladon.networks.batch import Networks
from cladon.networks.graph import develop_graphs
from cladon.protocol.description import Description
from cladon.protocol.encodings import HyperNeat
from cladon.protocol.images import AXES, Layer
from cladon.protocol.table import Array, Table, offsets_of

FEATURE_SPREAD = 5.0  # wider than the other axes, so that neighbouring maps can be unalike
THRESHOLD = 1e-5  # of expression; at 0, rounding would decide in the tail of a Gaussian


class ImageLayout:
    """Where each stage's links start and end, and which of a CPPN's outputs paint them.

    Stage i leads from layer i to layer i + 1. The CPPN's inputs are a source, a target and a
    constant 1. Its outputs are (weight, expression) for each stage, and then a bias for each.
    """

    inputs = 2 * AXES + 1

    def __init__(self, layers: Sequence[Layer], multi_spatial: bool) -> None:
        self.layers = layers
        self.stages = range(len(layers) - 1)
        sets = len(self.stages) if multi_spatial else 1
        self.weight = [2 * (stage % sets) for stage in self.stages]
        self.bias = [2 * sets + stage % sets for stage in self.stages]
        self.expressions, self.outputs = range(1, 2 * sets, 2), 3 * sets
        # A kernel is asked for once: its target is at the middle, and its sources span the square.
        depths = pairwise(np.linspace(-1, 1, len(layers)))
        self.sources, self.targets = [], []
        for (below, above), (z, next_z) in zip(pairwise(layers), depths, strict=True):
            self.sources.append(_points(below.maps, above.kernel or below.side, z))
            self.targets.append(_points(above.maps, 1 if above.kernel else above.side, next_z))


def _points(maps: int, side: int, z: float) -> Array:
    """(maps * side * side, AXES), in the order of map, row and column."""

    def spaced(count: int) -> Array:
        return np.linspace(-1, 1, count) if count > 1 else np.zeros(1)

    f, y, x = np.meshgrid(FEATURE_SPREAD * spaced(maps), spaced(side), spaced(side), indexing="ij")
    return np.stack([x, y, f, np.full_like(x, z)], axis=-1).reshape(-1, AXES)


class Painters(NamedTuple):
    """All that is needed to paint a batch of image networks."""

    genomes: Table
    layout: ImageLayout
    settings: HyperNeat

    def slice(self, start: int, stop: int) -> "Painters":
        return self._replace(genomes=self.genomes.slice(start, stop))

    def cppns(self) -> Networks:
        return develop_graphs(self.genomes, self.layout.inputs, self.layout.outputs)


class ImageDevelopment:
    """The graph has a node for each map that has an extent, but for the image.

    One map links to another when it holds more than an even share of the squared weight of the
    other's kernel, or of its middle neuron. Counting any expressed link instead would join nearly
    all pairs in nearly all genomes, and leave nothing to tell their modules apart.
    """

    def __init__(self, settings: HyperNeat, task: Description) -> None:
        assert task.layers
        self._settings, self._task = settings, task
        self._layout = ImageLayout(task.layers, settings.multi_spatial)
        maps = [layer.maps for layer in task.layers[1:] if layer.side > 1]
        self._first = offsets_of(np.array(maps))

    def __call__(self, genomes: Table) -> Networks:
        painters = Painters(genomes, self._layout, self._settings)
        cppns = painters.cppns()
        count, size, first = len(cppns), int(self._first[-1]), self._first
        shares = np.zeros((count, size, size))
        for stage in range(1, len(first) - 1):
            sources, targets = (
                slice(*first[stage - 1 : stage + 1]),
                slice(*first[stage : stage + 2]),
            )
            shares[:, targets, sources] = self._strong_shares(cppns, stage)
        network, target, source = shares.nonzero()
        return Networks(
            inputs=self._task.inputs,
            outputs=self._task.outputs,
            dynamics="feed-forward",
            neuron_offsets=np.arange(count + 1) * size,
            function=np.zeros(count * size, np.uint8),
            gain=np.ones(count * size),
            bias=np.zeros(count * size),
            link_offsets=offsets_of(np.bincount(network, minlength=count)),
            source=source.astype(np.int32),
            target=target.astype(np.int32),
            weight=shares[network, target, source],
            painters=painters,
        )

    def _strong_shares(self, cppns: Networks, stage: int) -> Array:
        """(networks, target maps, source maps), with 0 for a share that is even or less."""
        layout = self._layout
        below, above = layout.layers[stage : stage + 2]
        neurons = layout.targets[stage].reshape(above.maps, -1, AXES)
        side = 1 if above.kernel else above.side
        targets = neurons[:, side // 2 * (side + 1)]
        inputs = [*layout.sources[stage].T[:, None], *targets.T[..., None], np.ones((1, 1))]
        outputs = layout.weight[stage], layout.weight[stage] + 1
        energy = np.empty((len(cppns), above.maps, below.maps))
        for index in range(len(cppns)):
            weight, expression = query(cppns, index, inputs, outputs=outputs)
            squares = np.minimum(weight * weight, 1) * (expression > THRESHOLD)
            energy[index] = squares.reshape(above.maps, below.maps, -1).sum(axis=2)
        shares = energy / np.maximum(energy.sum(axis=2, keepdims=True), 1e-300)
        return np.where(shares * below.maps > 1 + 1e-9, shares, 0)
