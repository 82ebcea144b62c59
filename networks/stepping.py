"""Running networks one step at a time, in compiled code.

A network's memory is float64 (2, neurons): each neuron's output, and its state in a CTRNN. Many
points are stepped `WIDTH` at a time, and then the memory, inputs and outputs end in that axis.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel, kernel_part, unsigned
from cladon.networks.functions import activate
from cladon.networks.lanes import WIDTH, Lanes, empty_rows, load, multiply_add, store, zeros_like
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
        store(values, neuron, load(x, neuron))
    start = np.uint64(0)
    for neuron in range(len(x), len(neurons)):
        total, stop = zeros_like(load(x, 0)), start + np.uint64(neurons[neuron, FAN_IN])
        for link in range(start, stop):
            total = multiply_add(weight[link], load(values, source[link]), total)
        start = stop
        if ctrnn:
            state = load(states, neuron)
            store(states, neuron, state + (total - state) / neurons[neuron, TAU])
        else:
            store(values, neuron, _fire(neurons[neuron], total))
    if ctrnn:
        for neuron in range(len(x), len(neurons)):
            store(values, neuron, _fire(neurons[neuron], load(states, neuron)))
    for output in range(len(out)):
        store(out, output, load(values, len(neurons) - len(out) + output))


@kernel_part
def _fire(neuron: Array, x: Lanes) -> Lanes:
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
    """A step for each row. `memory` has one for every `WIDTH` rows, or one that all share."""
    ins, outs = empty_rows(x.shape[1]), empty_rows(out.shape[1])
    for block in range(-(-len(x) // WIDTH)):
        first = block * WIDTH
        _into_lanes(x[first:], ins)
        step(neurons, source, weight, ctrnn, memory[min(block, len(memory) - 1)], ins, outs)
        _out_of_lanes(outs, out[first:])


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
    blocks, inputs, largest = -(-len(points) // WIDTH), points.shape[1], 0
    ins, outs = empty_rows(blocks * inputs), empty_rows(out.shape[3])
    for block in range(blocks):
        _into_lanes(points[block * WIDTH :], ins[block * inputs : (block + 1) * inputs])
    for network in range(len(out)):
        largest = max(largest, neuron_offsets[network + 1] - neuron_offsets[network])
    rows = empty_rows(2 * largest)
    memory = rows.reshape(2, largest, WIDTH)
    for network in range(len(out)):
        own = neurons[neuron_offsets[network] : neuron_offsets[network + 1]]
        sources, weights = source[link_offsets[network] :], weight[link_offsets[network] :]
        for block in range(blocks):
            for neuron in range(inputs, len(own)):
                store(rows, neuron, 0.0)
                store(rows, largest + neuron, 0.0)
            x = ins[block * inputs : (block + 1) * inputs]
            for time in range(out.shape[2]):
                step(own, sources, weights, ctrnn, memory, x, outs)
                _out_of_lanes(outs, out[network, block * WIDTH :, time])


@kernel_part
def _into_lanes(points: Array, lanes: Array) -> None:
    """The first rows of (points, n) -> (n, WIDTH). Spare lanes repeat the last."""
    for lane in range(WIDTH):
        point = points[unsigned(min(lane, len(points) - 1))]
        for i in range(len(lanes)):
            lanes[i, lane] = point[i]


@kernel_part
def _out_of_lanes(lanes: Array, points: Array) -> None:
    for i in range(len(lanes)):
        for lane in range(min(WIDTH, len(points))):
            points[lane, i] = lanes[i, lane]
