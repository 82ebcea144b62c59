"""One network: callable, and written down as the JSON that results carry."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cladon.networks.batch import Networks
from cladon.networks.functions import FUNCTIONS
from cladon.networks.modules.decomposition import decompose
from cladon.networks.stepping import Program, programs, step_once, step_rows
from cladon.protocol.champion import FORMAT, Dynamics, Link, NetworkDocument, Node
from cladon.protocol.errors import InputError
from cladon.protocol.table import Array


class Network:
    """Maps an array (..., inputs) to (..., outputs).

    A recurrent network or a CTRNN takes one step with each call, and remembers until `reset`.
    Given many rows at once, it keeps a separate memory for each.
    """

    __slots__ = (
        "_index",
        "_memory",
        "_networks",
        "_program",
        "_rows",
        "_shape",
        "_stateful",
        "inputs",
        "outputs",
    )

    def __init__(self, networks: Networks, index: int = 0, program: Program | None = None) -> None:
        """One network of a batch. `each_network` is the quick way to all of them."""
        self._networks, self._index = networks, index
        self._program = program or next(programs(networks.one(index)))
        self._stateful = networks.dynamics != "feed-forward"
        self.inputs, self.outputs = networks.inputs, networks.outputs
        self._shape: tuple[int, ...] | None = None  # of the inputs that the memory is laid out for

    def __repr__(self) -> str:
        hidden = len(self._program.neurons) - self.inputs - self.outputs
        return (
            f"<Network {self.dynamics} inputs={self.inputs} hidden={hidden}"
            f" outputs={self.outputs} links={len(self._program.weight)}>"
        )

    @property
    def dynamics(self) -> Dynamics:
        return self._networks.dynamics

    def __call__(self, inputs: ArrayLike) -> Array:
        # Always a copy: numba would compile anew for a strided or read-only array.
        points = np.array(inputs, np.float64, order="C")
        if points.shape != self._shape:
            self._lay_out(points.shape)
        neurons, source, weight, ctrnn = self._program
        if not self._rows:
            out = np.empty(self.outputs)
            step_once(neurons, source, weight, ctrnn, self._memory, points, out)
            return out
        points = points.reshape(-1, self.inputs)
        out = np.empty((len(points), self.outputs))
        step_rows(neurons, source, weight, ctrnn, self._memory, points, out)
        return out.reshape(*self._rows, self.outputs)

    def reset(self) -> None:
        """Forget every earlier call."""
        self._shape = None

    def _lay_out(self, shape: tuple[int, ...]) -> None:
        if shape[-1:] != (self.inputs,):
            raise InputError(
                f"This network takes an array of shape (..., {self.inputs}), not {shape}."
            )
        if self._stateful and self._shape is not None:
            raise InputError(
                f"This recurrent network remembers inputs of shape {self._shape}. Call reset()"
                f" before giving it {shape}."
            )
        self._shape, self._rows = shape, shape[:-1]
        one = (2, len(self._program.neurons))
        copies = math.prod(self._rows) if self._stateful else 1
        self._memory: Array = np.zeros((copies, *one) if self._rows else one)

    def to_document(self) -> NetworkDocument:
        """The neurons and links that can affect an output, each neuron with its module."""
        n = self._networks.one(self._index)
        if n.painters:  # an image network is too large to list
            n = n.painters.cppns()
        module = decompose(n).module
        hidden = len(module) - n.inputs - n.outputs
        roles = ["input"] * n.inputs + ["hidden"] * hidden + ["output"] * n.outputs
        nodes: dict[int, Node] = {}
        numbered = dict.fromkeys(roles, 0)
        for neuron in np.flatnonzero(module >= 0).tolist():
            role = roles[neuron]
            node = Node(id=f"{role[0]}{numbered[role]}", role=role, module=int(module[neuron]))
            numbered[role] += 1
            if role != "input":
                node["bias"] = float(n.bias[neuron])
                node["activation"] = FUNCTIONS[n.function[neuron]]
                node["gain"] = float(n.gain[neuron])
                if n.tau is not None:
                    node["tau"] = float(n.tau[neuron])
            if n.positions is not None:
                node["position"] = n.positions[neuron].tolist()
            nodes[neuron] = node
        links = [
            Link(source=nodes[source]["id"], target=nodes[target]["id"], weight=weight)
            for source, target, weight in zip(
                n.source.tolist(), n.target.tolist(), n.weight.tolist(), strict=True
            )
            if source in nodes and target in nodes
        ]
        document = NetworkDocument(format=FORMAT, nodes=list(nodes.values()), links=links)
        if self._stateful:
            document["dynamics"] = n.dynamics
        return document

    @classmethod
    def from_document(cls, document: NetworkDocument) -> Self:
        nodes = document["nodes"]
        number = {node["id"]: index for index, node in enumerate(nodes)}
        links = sorted(document["links"], key=lambda k: (number[k["target"]], number[k["source"]]))
        dynamics = document.get("dynamics", "feed-forward")
        tau = np.array([node.get("tau", 1) for node in nodes], np.float64)
        positions = [node["position"] for node in nodes if "position" in node]
        return cls(
            Networks(
                inputs=sum(node["role"] == "input" for node in nodes),
                outputs=sum(node["role"] == "output" for node in nodes),
                dynamics=dynamics,
                neuron_offsets=np.array([0, len(nodes)]),
                function=np.array(
                    [FUNCTIONS.index(node.get("activation", "tanh")) for node in nodes], np.uint8
                ),
                gain=np.array([node.get("gain", 1) for node in nodes], np.float64),
                bias=np.array([node.get("bias", 0) for node in nodes], np.float64),
                link_offsets=np.array([0, len(links)]),
                source=np.array([number[link["source"]] for link in links], np.int32),
                target=np.array([number[link["target"]] for link in links], np.int32),
                weight=np.array([link["weight"] for link in links], np.float64),
                tau=tau if dynamics == "ctrnn" else None,
                positions=np.array(positions, np.float64) if len(positions) == len(nodes) else None,
            )
        )


def each_network(networks: Networks) -> Iterator[Network]:
    for index, program in enumerate(programs(networks)):
        yield Network(networks, index, program)
