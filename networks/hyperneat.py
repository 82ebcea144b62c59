"""HyperNEAT (Stanley et al. 2009): a CPPN paints links and neurons onto a substrate.

A link exists where the link expression output is above 0 (Verbancsics and Stanley 2011). A
multi-spatial CPPN has separate outputs for each plane and pair of planes (Pugh and Stanley 2013).
"""

from dataclasses import replace

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel
from cladon.networks.functions import FUNCTIONS
from cladon.networks.graph import develop_graphs
from cladon.networks.ragged import kept_offsets
from cladon.networks.stepping import respond
from cladon.protocol.description import Description
from cladon.protocol.encodings import HyperNeat
from cladon.protocol.table import Array, Table, offsets_of

_QUERIES_AT_ONCE = 2**19


class CppnLayout:
    """What a CPPN's inputs and outputs mean.

    The inputs are a link's source position, its target position and a constant 1. For a neuron's
    own values, it is the source and the target is 0. The outputs are (weight, expression) for each
    pair of planes, then for each plane but the inputs a bias and, in a CTRNN, a time constant.
    """

    def __init__(self, settings: HyperNeat, task: Description) -> None:
        self.substrate = substrate = settings.substrate_for(task)
        pairs = substrate.pairs
        fed = sorted({target for _, target in pairs})
        self.values = 2 if settings.dynamics == "ctrnn" else 1  # of one neuron
        apart = int(settings.multi_spatial)
        self.weight = {pair: 2 * i * apart for i, pair in enumerate(pairs)}
        first = max(self.weight.values()) + 2
        self.bias = {plane: first + self.values * i * apart for i, plane in enumerate(fed)}
        self.expressions = range(1, first, 2)
        self.inputs = 2 * substrate.axes + 1
        self.outputs = max(self.bias.values()) + self.values


class HyperNeatDevelopment:
    def __init__(self, settings: HyperNeat, task: Description) -> None:
        self._settings, self._task = settings, task
        self._layout = layout = CppnLayout(settings, task)
        planes = layout.substrate.planes
        self._positions = np.concatenate([plane.points() for plane in planes])
        starts = offsets_of(np.array([plane.size for plane in planes]))
        self._planes = np.split(np.arange(starts[-1], dtype=np.int32), starts[1:-1])
        pairs = [(self._planes[a], self._planes[b]) for a, b in layout.weight]
        sources = [np.tile(a, len(b)) for a, b in pairs]
        targets = [np.repeat(b, len(a)) for a, b in pairs]
        self._link_queries = [
            _queries(self._positions[a], self._positions[b])
            for a, b in zip(sources, targets, strict=True)
        ]
        source, target = np.concatenate(sources), np.concatenate(targets)
        self._order = np.lexsort((source, target))
        self._source, self._target = source[self._order], target[self._order]

    def __call__(self, genomes: Table) -> Networks:
        settings, layout = self._settings, self._layout
        count, size = len(genomes), len(self._positions)
        chunk = max(1, _QUERIES_AT_ONCE // len(self._order))
        parts = []
        for start in range(0, max(count, 1), chunk):
            some = genomes.slice(start, min(start + chunk, count))
            cppns = develop_graphs(some, layout.inputs, layout.outputs)
            parts.append((*self._links(cppns), self._neurons(cppns)))
        lengths, places, weight, values = map(np.concatenate, zip(*parts, strict=True))
        shortest, longest = settings.tau
        tau = shortest + (values[..., -1].ravel() + 1) / 2 * (longest - shortest)
        return Networks(
            inputs=self._task.inputs,
            outputs=self._task.outputs,
            dynamics=settings.dynamics,
            neuron_offsets=np.arange(count + 1) * size,
            function=np.full(count * size, FUNCTIONS.index(settings.activation), np.uint8),
            gain=np.full(count * size, settings.gain, np.float64),
            bias=values[..., 0].ravel() * settings.bias_scale,
            tau=tau if settings.dynamics == "ctrnn" else None,
            link_offsets=offsets_of(lengths),
            source=self._source[places],
            target=self._target[places],
            weight=weight * settings.weight_scale,
            positions=self._positions,
        )

    def _links(self, cppns: Networks) -> tuple[Array, Array, Array]:
        """How many links each CPPN expresses, their places among the possible ones, and weights."""
        firsts = self._layout.weight.values()
        answers = [
            respond(_only_outputs(cppns, first, 2), queries)
            for first, queries in zip(firsts, self._link_queries, strict=True)
        ]
        answer = np.concatenate(answers, axis=1).take(self._order, axis=1)
        expressed = answer[..., 1] > 0
        return expressed.sum(axis=1), expressed.nonzero()[1], answer[..., 0][expressed].clip(-1, 1)

    def _neurons(self, cppns: Networks) -> Array:
        """(networks, neurons, values), from -1 to 1."""
        width = self._layout.values
        values = np.zeros((len(cppns), len(self._positions), width))
        for plane, first in self._layout.bias.items():
            own = self._positions[self._planes[plane]]
            queries = _queries(own, np.zeros_like(own))
            values[:, self._planes[plane]] = respond(_only_outputs(cppns, first, width), queries)
        return values.clip(-1, 1)


def _queries(sources: Array, targets: Array) -> Array:
    return np.column_stack([sources, targets, np.ones(len(sources))])


def _only_outputs(n: Networks, first: int, count: int) -> Networks:
    """Feed-forward networks without whatever those outputs don't depend on."""
    neurons, links, source, target = _trace_back(
        n.inputs, n.outputs - first, count, n.neuron_offsets, n.link_offsets, n.source, n.target
    )
    return replace(
        n,
        outputs=count,
        neuron_offsets=kept_offsets(n.neuron_offsets, neurons),
        function=n.function[neurons],
        gain=n.gain[neurons],
        bias=n.bias[neurons],
        link_offsets=kept_offsets(n.link_offsets, links),
        source=source[links],
        target=target[links],
        weight=n.weight[links],
    )


@kernel
def _trace_back(
    inputs: int,
    from_end: int,
    count: int,
    neuron_offsets: Array,
    link_offsets: Array,
    source: Array,
    target: Array,
) -> tuple[Array, Array, Array, Array]:
    """Which neurons and links `count` neurons need, and the links' ends numbered among those."""
    neurons, links = np.zeros(neuron_offsets[-1], np.bool_), np.zeros(len(source), np.bool_)
    number = np.empty(len(neurons), np.int32)
    new_source, new_target = np.empty(len(source), np.int32), np.empty(len(source), np.int32)
    for network in range(len(neuron_offsets) - 1):
        first, stop = neuron_offsets[network], neuron_offsets[network + 1]
        for neuron in range(first, stop):
            neurons[neuron] = neuron < first + inputs or 0 <= neuron - (stop - from_end) < count
        for link in range(link_offsets[network + 1] - 1, link_offsets[network] - 1, -1):
            links[link] = neurons[first + target[link]]
            neurons[first + source[link]] |= links[link]
        kept = 0
        for neuron in range(first, stop):
            number[neuron] = kept
            kept += neurons[neuron]
        for link in range(link_offsets[network], link_offsets[network + 1]):
            new_source[link] = number[first + source[link]]
            new_target[link] = number[first + target[link]]
    return neurons, links, new_source, new_target
