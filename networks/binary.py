"""Exact, quick evaluation of networks whose neurons are all the sign of an integer sum."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel
from cladon.protocol.table import Array

_LANES = 256  # a constant, so that the compiler unrolls each sum into a few vector operations


def respond_in_signs(networks: Networks, patterns: Array) -> Array:
    """patterns (points, inputs) of -1, 0 and 1 -> int8 (networks, outputs, points)."""
    points = len(patterns)
    padded = np.zeros((networks.inputs, -(-points // _LANES) * _LANES), np.int8)
    padded[:, :points] = patterns.T
    n = networks
    out = _respond(
        padded, n.outputs, n.neuron_offsets, n.bias, n.link_offsets, n.source, n.target, n.weight
    )
    return out[:, :, :points]


@kernel
def _respond(
    patterns: Array,
    outputs: int,
    neuron_offsets: Array,
    bias: Array,
    link_offsets: Array,
    source: Array,
    target: Array,
    weight: Array,
) -> Array:
    inputs, points = patterns.shape
    count, largest = len(neuron_offsets) - 1, inputs
    for network in range(count):
        largest = max(largest, neuron_offsets[network + 1] - neuron_offsets[network])
    out = np.empty((count, outputs, points), np.int8)
    signs = np.empty((largest, _LANES), np.int8)
    sums = np.empty(_LANES, np.int8)
    for start in range(0, points, _LANES):
        for neuron in range(inputs):
            for lane in range(_LANES):
                signs[neuron, lane] = patterns[neuron, start + lane]
        for network in range(count):
            first, link = neuron_offsets[network], link_offsets[network]
            size = neuron_offsets[network + 1] - first
            for neuron in range(inputs, size):
                initial = np.int8(bias[first + neuron])
                for lane in range(_LANES):
                    sums[lane] = initial
                while link < link_offsets[network + 1] and target[link] == neuron:
                    factor, row = np.int8(weight[link]), np.uint32(source[link])
                    for lane in range(_LANES):
                        sums[lane] += factor * signs[row, lane]
                    link += 1
                for lane in range(_LANES):
                    signs[neuron, lane] = max(np.int8(-1), min(np.int8(1), sums[lane]))
            for output in range(outputs):
                row = np.uint32(size - outputs + output)
                for lane in range(_LANES):
                    out[network, output, np.uint64(start + lane)] = signs[row, lane]
    return out
