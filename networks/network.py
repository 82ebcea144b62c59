"""One network: callable, and written down as the JSON that results carry."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from cladon.networks.batch import Networks
from cladon.networks.functions import FUNCTIONS
from cladon.networks.modules.decomposition import decompose
from cladon.networks.stepping import respond
from cladon.protocol.champion import FORMAT, Link, NetworkDocument, Node
from cladon.protocol.errors import InputError
from cladon.protocol.table import Array


class Network:
    """Maps an array (..., inputs) to (..., outputs)."""

    def __init__(self, single: Networks) -> None:
        self._single = single
        self.inputs, self.outputs = single.inputs, single.outputs

    def __repr__(self) -> str:
        hidden = len(self._single.bias) - self.inputs - self.outputs
        return (
            f"<Network inputs={self.inputs} hidden={hidden} outputs={self.outputs}"
            f" links={len(self._single.weight)}>"
        )

    def __call__(self, inputs: ArrayLike) -> Array:
        points = np.asarray(inputs, np.float64)
        if points.shape[-1:] != (self.inputs,):
            raise InputError(
                f"This network takes an array of shape (..., {self.inputs}), not {points.shape}."
            )
        out = respond(self._single, points.reshape(-1, self.inputs))
        return out.reshape(*points.shape[:-1], self.outputs)

    def to_document(self) -> NetworkDocument:
        """The neurons and links that can affect an output, each neuron with its module."""
        n = self._single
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
        return NetworkDocument(format=FORMAT, nodes=list(nodes.values()), links=links)

    @classmethod
    def from_document(cls, document: NetworkDocument) -> Network:
        nodes = document["nodes"]
        number = {node["id"]: index for index, node in enumerate(nodes)}
        links = sorted(document["links"], key=lambda k: (number[k["target"]], number[k["source"]]))
        return cls(
            Networks(
                inputs=sum(node["role"] == "input" for node in nodes),
                outputs=sum(node["role"] == "output" for node in nodes),
                dynamics="feed-forward",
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
            )
        )
