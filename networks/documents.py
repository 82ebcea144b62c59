"""A network to and from the JSON that results carry."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.functions import FUNCTIONS
from cladon.networks.modules.decomposition import decompose
from cladon.protocol.champion import FORMAT, Link, NetworkDocument, Node, link_ends


def document_of(n: Networks) -> NetworkDocument:
    """Of a batch of one, less the neurons and links that can't affect an output."""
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
    if n.dynamics != "feed-forward":
        document["dynamics"] = n.dynamics
    return document


def network_in(document: NetworkDocument) -> Networks:
    """As a batch of one."""
    nodes = document["nodes"]
    source, target = np.array(link_ends(document), np.int32).reshape(-1, 2).T
    order = np.lexsort((source, target))
    dynamics = document.get("dynamics", "feed-forward")
    tau = np.array([node.get("tau", 1) for node in nodes], np.float64)
    positions = [node["position"] for node in nodes if "position" in node]
    return Networks(
        inputs=sum(node["role"] == "input" for node in nodes),
        outputs=sum(node["role"] == "output" for node in nodes),
        dynamics=dynamics,
        neuron_offsets=np.array([0, len(nodes)]),
        function=np.array(
            [FUNCTIONS.index(node.get("activation", "tanh")) for node in nodes], np.uint8
        ),
        gain=np.array([node.get("gain", 1) for node in nodes], np.float64),
        bias=np.array([node.get("bias", 0) for node in nodes], np.float64),
        link_offsets=np.array([0, len(order)]),
        source=source[order],
        target=target[order],
        weight=np.array([link["weight"] for link in document["links"]], np.float64)[order],
        tau=tau if dynamics == "ctrnn" else None,
        positions=np.array(positions, np.float64) if len(positions) == len(nodes) else None,
    )
