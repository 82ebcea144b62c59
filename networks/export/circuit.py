"""A network as a few operations on whole arrays, written once for ONNX and for torch."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.functions import apply
from cladon.protocol.table import Array

_WIDEST = 256  # neurons in a stage, which keeps a sparse network's matrices in step with its links


class Circuit(Protocol):
    tensors: dict[str, Array]  # float64 values, and int64 indices
    input_shape: tuple[int, ...]  # this and the rest are of one row
    outputs: int
    state: int  # 0 for a network with no memory

    def forward(self, xp: Any, tensors: Mapping[str, Any], x: Any, state: Any) -> tuple[Any, Any]:
        """The outputs and the next state, for rows of inputs and states in the library `xp`."""


class GraphCircuit:
    """Neurons in stages, each of one function and needing only the stages before it.

    All read from one growing row: the inputs, the last step's outputs if the network has a memory,
    then each stage's. The state is the output of every neuron but the inputs, in their order, and
    in a CTRNN then their potentials.
    """

    def __init__(self, n: Networks) -> None:
        size, inputs = len(n.bias), n.inputs
        self._neurons, self._ctrnn = size - inputs, n.dynamics == "ctrnn"
        remembered = 0 if n.dynamics == "feed-forward" else self._neurons
        self.input_shape: tuple[int, ...] = (inputs,)
        self.outputs, self.state = n.outputs, remembered * (1 + self._ctrnn)
        delayed = (n.source >= inputs) & (self._ctrnn | (n.source >= n.target))
        place = np.arange(size)  # in the row, of this step's output
        width = inputs + remembered
        self._functions: list[int] = []
        self.tensors: dict[str, Array] = {}
        firsts = np.searchsorted(n.target, np.arange(size + 1))
        for stage, members in enumerate(_stages(n, delayed)):
            links = np.concatenate([np.arange(firsts[m], firsts[m + 1]) for m in members])
            read = np.where(delayed[links], n.source[links], place[n.source[links]])
            sources, rows = np.unique(read, return_inverse=True)
            sources = sources if len(sources) else np.zeros(1, np.int64)
            weight = np.zeros((len(sources), len(members)))
            weight[rows, np.searchsorted(members, n.target[links])] = n.weight[links]
            own = {"sources": sources, "weight": weight}
            own |= {"bias": n.bias[members], "gain": n.gain[members]}
            if n.tau is not None:
                own |= {"tau": n.tau[members], "potentials": members - inputs + self._neurons}
            self.tensors |= {f"stage{stage}_{name}": array for name, array in own.items()}
            self._functions.append(int(n.function[members[0]]))
            place[members] = width + np.arange(len(members))
            width += len(members)
        self.tensors["output_places"] = place[size - n.outputs :]
        if remembered:
            kept = place[inputs:]
            potentials = [kept + self._neurons] if self._ctrnn else []
            self.tensors["state_places"] = np.concatenate([kept, *potentials])
            self.tensors["remembered"] = np.arange(remembered)

    def forward(self, xp: Any, tensors: Mapping[str, Any], x: Any, state: Any) -> tuple[Any, Any]:
        row = xp.concat([x, state[:, tensors["remembered"]]], 1) if self.state else x
        potentials = []
        for stage, function in enumerate(self._functions):
            name = f"stage{stage}_"
            total = row[:, tensors[name + "sources"]] @ tensors[name + "weight"]
            if self._ctrnn:
                last = state[:, tensors[name + "potentials"]]
                total = last + (total - last) / tensors[name + "tau"]
                potentials.append(total)
            total = tensors[name + "gain"] * (total + tensors[name + "bias"])
            row = xp.concat([row, apply(function, total, xp)], 1)
        if self.state:
            state = xp.concat([row, *potentials], 1)[:, tensors["state_places"]]
        return row[:, tensors["output_places"]], state


def _stages(n: Networks, delayed: Array) -> list[Array]:
    depth = [0] * len(n.bias)
    for source, target in zip(
        n.source[~delayed].tolist(), n.target[~delayed].tolist(), strict=True
    ):
        depth[target] = max(depth[target], depth[source] + (source >= n.inputs))
    groups = defaultdict(list)
    for neuron in range(n.inputs, len(depth)):
        groups[depth[neuron], int(n.function[neuron])].append(neuron)
    return [
        np.array(members[start : start + _WIDEST])
        for _, members in sorted(groups.items())
        for start in range(0, len(members), _WIDEST)
    ]
