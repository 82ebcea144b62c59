"""Splitting CPPNs into what depends on one end of a link, and what depends on both.

Most nodes see only the source or only the target, and are worked out here for each neuron. Only
the joint nodes, which see both, are left to be worked out for each of the far more numerous pairs.
"""

from typing import NamedTuple

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel
from cladon.networks.functions import activate
from cladon.protocol.table import Array

_SOURCE, _TARGET, _BOTH = 1, 2, 3


class Joint(NamedTuple):
    """The joint nodes of a batch of CPPNs, sorted by depth and then by function.

    For source s and target t, a node's value is its function of `from_source[node, s]`, plus
    `from_target[node, t]`, plus what its links bring from shallower joint nodes.
    """

    from_source: Array  # float32 (nodes, sources)
    from_target: Array  # float32 (nodes, targets)
    depth: Array
    function: Array
    outputs: Array  # (CPPNs, outputs), the nodes that were asked for

    # Links, sorted by their target's depth and then by turn. A target has one link in each turn.
    source: Array
    target: Array
    turn: Array
    weight: Array  # float32


class _Graph(NamedTuple):
    neuron_offsets: Array
    link_offsets: Array
    source: Array
    target: Array
    weight: Array
    function: Array
    bias: Array


def separate(cppns: Networks, outputs: list[int], sources: Array, targets: Array) -> Joint:
    """For CPPNs whose inputs are a source's coordinates, a target's, and a constant 1."""
    split, axes = sources.shape
    inputs = np.ones((cppns.inputs, split + len(targets)))
    inputs[:axes], inputs[axes:-1] = sources[:1].T, targets[:1].T
    inputs[:axes, :split], inputs[axes:-1, split:] = sources.T, targets.T
    sides = np.repeat([_SOURCE, _TARGET, 0], [axes, axes, 1]) * (np.ptp(inputs, axis=1) > 0)
    wanted = np.array(outputs) - cppns.outputs
    # Copies, since numba compiles anew for each mixture of writable and read-only arrays.
    graph = _Graph(*(np.array(getattr(cppns, name)) for name in _Graph._fields))
    side, depth = _trace(graph, sides, wanted)
    joint = np.flatnonzero(side == _BOTH)
    joint = joint[np.lexsort((cppns.function[joint], depth[joint]))]
    number = np.full(len(side), -1)
    number[joint] = np.arange(len(joint))
    sums = _one_sided(graph, side, number, inputs, split)

    first = np.repeat(cppns.neuron_offsets[:-1], np.diff(cppns.link_offsets))
    source, target = first + cppns.source, first + cppns.target
    links = np.flatnonzero((side[source] == _BOTH) & (side[target] == _BOTH))
    turn = np.arange(len(links)) - np.searchsorted(target[links], target[links])
    order = np.lexsort((turn, depth[target[links]]))
    links = links[order]
    return Joint(
        from_source=sums[:, :split],
        from_target=sums[:, split:],
        depth=depth[joint],
        function=cppns.function[joint],
        outputs=number[cppns.neuron_offsets[1:, None] + wanted],
        source=number[source[links]],
        target=number[target[links]],
        turn=turn[order],
        weight=cppns.weight[links].astype(np.float32),
    )


@kernel
def _trace(graph: _Graph, sides: Array, wanted: Array) -> tuple[Array, Array]:
    """The ends that each neuron sees, or -1 if it isn't needed, and its depth among joint ones."""
    neurons, links, source, target, _, _, _ = graph
    side, depth = np.full(neurons[-1], -1), np.zeros(neurons[-1], np.int64)
    for cppn in range(len(neurons) - 1):
        first = neurons[cppn]
        for output in wanted:
            side[neurons[cppn + 1] + output] = _BOTH
        for link in range(links[cppn + 1] - 1, links[cppn] - 1, -1):
            if side[first + target[link]] >= 0:
                side[first + source[link]] = 0
        for index in range(len(sides)):
            side[first + index] = sides[index]
        for link in range(links[cppn], links[cppn + 1]):
            a, b = first + source[link], first + target[link]
            if side[b] >= 0:
                side[b] |= side[a]
                if side[a] == _BOTH:
                    depth[b] = max(depth[b], depth[a] + 1)
    return side, depth


@kernel
def _one_sided(graph: _Graph, side: Array, number: Array, inputs: Array, split: int) -> Array:
    """What the others bring to each joint node. Columns before `split` are the sources'."""
    neurons, links, source, target, weight, function, bias = graph
    width = inputs.shape[1]
    sums = np.empty((number.max() + 1, width), np.float32)
    values = np.empty(((neurons[1:] - neurons[:-1]).max(), width))
    values[: len(inputs)] = inputs
    for cppn in range(len(neurons) - 1):
        first, link = neurons[cppn], links[cppn]
        for neuron in range(len(inputs), neurons[cppn + 1] - first):
            own, total = side[first + neuron], values[neuron]
            total[:] = bias[first + neuron]
            if own == _BOTH:
                total[split:] = 0
            while link < links[cppn + 1] and target[link] == neuron:
                theirs = side[first + source[link]]
                if own >= 0 and theirs != _BOTH:
                    # A constant counts once for a joint node, with the sources.
                    start, stop = _columns(
                        (theirs or _SOURCE) if own == _BOTH else own, split, width
                    )
                    into, term = total[start:stop], values[source[link], start:stop]
                    for column in range(len(into)):
                        into[column] += weight[link] * term[column]
                link += 1
            if own == _BOTH:
                for column in range(width):
                    sums[number[first + neuron], column] = total[column]
            elif own >= 0:
                start, stop = _columns(own, split, width)
                for column in range(start, stop):
                    total[column] = activate(function[first + neuron], total[column])
    return sums


@kernel
def _columns(side: int, split: int, width: int) -> tuple[int, int]:
    return split if side == _TARGET else 0, split if side == _SOURCE else width
