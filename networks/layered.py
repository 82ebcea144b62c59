"""Developing the layered encoding's genomes into networks."""

from itertools import pairwise

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel
from cladon.networks.functions import TANH
from cladon.protocol.description import Description
from cladon.protocol.encodings import Layered
from cladon.protocol.table import Array, Table

# By a layer's size. The retina's small hidden layers leave the middle free.
_RETINA_SPACING = {2: (-1, 1), 4: (-2, -1, 1, 2)}


class LayeredDevelopment:
    def __init__(self, settings: Layered, task: Description) -> None:
        layers = settings.layers(task)
        neurons = np.split(np.arange(sum(layers), dtype=np.int32), np.cumsum(layers)[:-1])
        self._source = np.concatenate([np.tile(a, len(b)) for a, b in pairwise(neurons)])
        self._target = np.concatenate([np.repeat(b, len(a)) for a, b in pairwise(neurons)])
        self._weights = np.array([0, *settings.weights], np.float64)
        self._biases = np.array(settings.biases, np.float64)
        uneven = _RETINA_SPACING if settings.spacing == "retina" else {}
        self._positions = np.array(
            [
                (x, y)
                for y, size in enumerate(layers)
                for x in uneven.get(size) or np.arange(size) - (size - 1) / 2
            ],
            np.float64,
        )
        self._task, self._gain, self._continuous = task, settings.gain, settings.continuous
        largest = max(layers[:-1]) * abs(self._weights).max() + abs(self._biases).max()
        whole = not (self._weights % 1).any() and not (self._biases % 1).any()
        # From 20 upwards, tanh is 1 to the last bit of a float64.
        self._binary = bool(
            whole and not settings.continuous and settings.gain >= 20 and largest <= 127
        )

    def __call__(self, genomes: Table) -> Networks:
        count, size, inputs = len(genomes), len(self._positions), self._task.inputs
        links, biases = genomes["links"], genomes["biases"]
        present = (links != 0).view(np.int8) if self._continuous else links
        offsets, source, target, weight = _list_links(
            present, self._source, self._target, self._weights
        )
        bias = np.zeros((count, size))
        bias[:, inputs:] = biases if self._continuous else self._biases.take(biases)
        return Networks(
            inputs=inputs,
            outputs=self._task.outputs,
            dynamics="feed-forward",
            neuron_offsets=np.arange(count + 1) * size,
            function=np.full(count * size, TANH, np.uint8),
            gain=np.full(count * size, self._gain, np.float64),
            bias=bias.ravel(),
            link_offsets=offsets,
            source=source,
            target=target,
            weight=links[links != 0] if self._continuous else weight,
            positions=self._positions,
            binary=self._binary,
        )


@kernel
def _list_links(
    genes: Array, sources: Array, targets: Array, weights: Array
) -> tuple[Array, Array, Array, Array]:
    """genes (networks, possible links) -> offsets, source, target, weight of those present."""
    total = 0
    for gene in genes.ravel():
        total += gene != 0
    offsets = np.zeros(len(genes) + 1, np.int64)
    source, target = np.empty(total + 1, np.int32), np.empty(total + 1, np.int32)
    weight = np.empty(total + 1, np.float64)
    link = np.uint64(0)
    for network in range(len(genes)):
        for place in range(len(sources)):
            # Always write, and only then decide to keep it: a branch here can't be predicted.
            gene = np.uint8(genes[network, place])
            source[link], target[link], weight[link] = sources[place], targets[place], weights[gene]
            link += np.uint64(gene != 0)
        offsets[network + 1] = link
    return offsets, source[:total], target[:total], weight[:total]
