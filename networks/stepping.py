"""Running networks one step at a time, in compiled code."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel
from cladon.networks.functions import activate
from cladon.protocol.table import Array


def respond(networks: Networks, points: Array) -> Array:
    """Every feed-forward network at every point: (points, inputs) -> (networks, points, outputs)."""
    n = networks
    out = np.empty((len(n), len(points), n.outputs))
    _respond(
        np.array(points, np.float64, order="C"),
        out,
        n.neuron_offsets,
        n.function,
        n.gain,
        n.bias,
        n.link_offsets,
        n.source,
        n.target,
        n.weight,
    )
    return out


@kernel
def _respond(
    points: Array,
    out: Array,
    neuron_offsets: Array,
    function: Array,
    gain: Array,
    bias: Array,
    link_offsets: Array,
    source: Array,
    target: Array,
    weight: Array,
) -> None:
    inputs, outputs = points.shape[1], out.shape[2]
    for network in range(len(out)):
        first = neuron_offsets[network]
        size = neuron_offsets[network + 1] - first
        values = np.empty(size)
        for point in range(len(points)):
            for neuron in range(inputs):
                values[neuron] = points[point, neuron]
            link = link_offsets[network]
            for neuron in range(inputs, size):
                total, own = 0.0, first + neuron
                while link < link_offsets[network + 1] and target[link] == neuron:
                    total += weight[link] * values[source[link]]
                    link += 1
                values[neuron] = activate(function[own], gain[own] * (total + bias[own]))
            for output in range(outputs):
                out[network, point, output] = values[size - outputs + output]
