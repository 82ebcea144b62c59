"""Running one feed-forward network on many points, with numpy's or torch's array operations."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from types import ModuleType
from typing import Any

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.functions import apply


def query(
    networks: Networks,
    index: int,
    inputs: Sequence[Any],
    xp: ModuleType = np,
    outputs: Sequence[int] | None = None,
) -> list[Any]:
    """The outputs of one network of the batch, on the device and in the type of its inputs.

    There is an array for each input, from the library `xp`, and they broadcast together. Give a
    CPPN its sources' coordinates as columns and its targets' as rows: then only what depends on
    both is computed for every pair. Each output is a read-only view of the full shape.
    """
    if networks.dynamics != "feed-forward" or len(inputs) != networks.inputs:
        raise ValueError(f"query takes a feed-forward network and its {networks.inputs} inputs")
    n = networks.one(index)
    first = len(n.bias) - n.outputs
    wanted = [first + output for output in (range(n.outputs) if outputs is None else outputs)]
    incoming, last_reader = _needed(n, wanted)
    values = dict(enumerate(inputs))
    zero = xp.zeros_like(inputs[0][(slice(1),) * inputs[0].ndim])
    for neuron, links in sorted(incoming.items()):
        gain = float(n.gain[neuron])
        sums = {tuple(zero.shape): zero + gain * float(n.bias[neuron])}
        for source, weight in links:
            term = values[source] * (gain * weight)
            if (shape := tuple(term.shape)) in sums:
                term += sums[shape]
            sums[shape] = term
            if last_reader[source] == neuron:
                del values[source]
        total = reduce(add, (sums[shape] for shape in sorted(sums, key=math.prod)))
        values[neuron] = apply(int(n.function[neuron]), total, xp)
    full = np.broadcast_shapes(*(tuple(array.shape) for array in inputs))
    return [xp.broadcast_to(values[neuron], full) for neuron in wanted]


def _needed(
    n: Networks, wanted: list[int]
) -> tuple[dict[int, list[tuple[int, float]]], dict[int, int]]:
    """The links into each neuron that the wanted ones depend on, and who reads each last."""
    incoming: dict[int, list[tuple[int, float]]] = {neuron: [] for neuron in wanted}
    last_reader = dict.fromkeys(wanted, -1)
    links = zip(n.source.tolist(), n.target.tolist(), n.weight.tolist(), strict=True)
    for source, target, weight in reversed(list(links)):
        if target in incoming:
            incoming[target].append((source, weight))
            last_reader.setdefault(source, target)
            if source >= n.inputs:
                incoming.setdefault(source, [])
    return incoming, last_reader
