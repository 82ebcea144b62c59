"""Running networks one step at a time, in compiled code.

A network's memory is float64 (2, neurons): each neuron's output, and its state in a CTRNN.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel, kernel_part
from cladon.networks.functions import activate
from cladon.networks.ragged import rows_of
from cladon.protocol.table import Array

FAN_IN, FUNCTION, GAIN, BIAS, TAU = range(5)


class Program(NamedTuple):
    """A network in as few arrays as will do, since each one adds to the cost of a call."""

    neurons: Array  # float64 (neurons, 5)
    source: Array  # uint32 (links,)
    weight: Array  # float64 (links,)
    ctrnn: bool


def programs(networks: Networks) -> Iterator[Program]:
    neurons, source, weight, ctrnn = _pack(networks)
    spans = pairwise(networks.neuron_offsets.tolist()), pairwise(networks.link_offsets.tolist())
    for (a, b), (c, d) in zip(*spans, strict=True):
        yield Program(neurons[a:b], source[c:d], weight[c:d], ctrnn)


def respond(networks: Networks, points: Array) -> Array:
    """The first answers to each point: (points, inputs) -> (networks, points, outputs)."""
    return hold(networks, points, 1)[:, :, 0]


def hold(networks: Networks, points: Array, steps: int) -> Array:
    """Hold each point for some steps, from a clear memory: (networks, points, steps, outputs)."""
    out = np.empty((len(networks), len(points), steps, networks.outputs))
    points = np.array(points, np.float64, order="C")
    _hold(*_pack(networks), networks.neuron_offsets, networks.link_offsets, points, out)
    return out


def _pack(n: Networks) -> Program:
    """The whole batch, end to end."""
    neurons = np.empty((len(n.bias), 5))
    targets = n.neuron_offsets[rows_of(n.link_offsets)] + n.target
    neurons[:, FAN_IN] = np.bincount(targets, minlength=len(neurons))
    neurons[:, FUNCTION], neurons[:, GAIN], neurons[:, BIAS] = n.function, n.gain, n.bias
    neurons[:, TAU] = 1 if n.tau is None else n.tau
    return Program(neurons, n.source.view(np.uint32), n.weight, n.dynamics == "ctrnn")


@kernel_part
def step(
    neurons: Array, source: Array, weight: Array, ctrnn: bool, memory: Array, x: Array, out: Array
) -> None:
    """Advance one network by one step, from x (inputs,) to out (outputs,)."""
    values, states = memory[0], memory[1]
    for neuron in range(len(x)):
        values[neuron] = x[neuron]
    start = np.uint64(0)
    for neuron in range(len(x), len(neurons)):
        total, stop = 0.0, start + np.uint64(neurons[neuron, FAN_IN])
        for link in range(start, stop):
            total += weight[link] * values[source[link]]
        start = stop
        if ctrnn:
            states[neuron] += (total - states[neuron]) / neurons[neuron, TAU]
        else:
            values[neuron] = _fire(neurons[neuron], total)
    if ctrnn:
        for neuron in range(len(x), len(neurons)):
            values[neuron] = _fire(neurons[neuron], states[neuron])
    for output in range(len(out)):
        out[output] = values[len(neurons) - len(out) + output]


@kernel_part
def _fire(neuron: Array, x: float) -> float:
    return activate(int(neuron[FUNCTION]), neuron[GAIN] * (x + neuron[BIAS]))


@kernel
def step_once(
    neurons: Array, source: Array, weight: Array, ctrnn: bool, memory: Array, x: Array, out: Array
) -> None:
    step(neurons, source, weight, ctrnn, memory, x, out)


@kernel
def step_rows(
    neurons: Array, source: Array, weight: Array, ctrnn: bool, memory: Array, x: Array, out: Array
) -> None:
    """A step for each row, with a memory for each or one that all share."""
    for row in range(len(x)):
        step(neurons, source, weight, ctrnn, memory[min(row, len(memory) - 1)], x[row], out[row])


@kernel
def _hold(
    neurons: Array,
    source: Array,
    weight: Array,
    ctrnn: bool,
    neuron_offsets: Array,
    link_offsets: Array,
    points: Array,
    out: Array,
) -> None:
    for network in range(len(out)):
        own = neurons[neuron_offsets[network] : neuron_offsets[network + 1]]
        sources, weights = source[link_offsets[network] :], weight[link_offsets[network] :]
        memory = np.empty((2, len(own)))
        for point in range(len(points)):
            for neuron in range(len(own)):
                memory[0, neuron] = memory[1, neuron] = 0
            for time in range(out.shape[2]):
                step(own, sources, weights, ctrnn, memory, points[point], out[network, point, time])
