"""From a network back to a genome that spells it."""

import numpy as np

from cladon.networks.functions import FUNCTIONS
from cladon.protocol.champion import link_ends
from cladon.protocol.document import CheckedNetwork
from cladon.protocol.encodings import Layered, Neat
from cladon.protocol.errors import InputError
from cladon.protocol.graph import FIRST_HIDDEN, FIRST_OUTPUT, innovation
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table, offsets_of
from cladon.server.evolution.variation import Variation
from cladon.server.evolution.variation.graph import GraphVariation


def genome_of(network: CheckedNetwork, plan: Plan, variation: Variation) -> Table:
    encoding, task = plan.settings.encoding, plan.task
    if isinstance(variation, GraphVariation) and not isinstance(encoding, Neat):
        cppn = network.cppn or network  # an image network's champion is its CPPN
        advice = 'Use the substrate that it was evolved on, or else encoding.name = "neat".'
        _check_shape(cppn, variation.inputs, variation.outputs, "this encoding's CPPN", advice)
        return _graph_genome(cppn, gain=1)
    _check_shape(network, task.inputs, task.outputs, "the task", "Start from another network.")
    if isinstance(encoding, Layered):
        return _layered_genome(network, encoding, encoding.layers(task))
    assert isinstance(encoding, Neat)
    # A recurrent network without backward links computes what a feed-forward one does.
    grows_loops = (network.dynamics, encoding.dynamics) == ("feed-forward", "recurrent")
    if network.dynamics != encoding.dynamics and not grows_loops:
        raise InputError(
            f'is {network.dynamics}, but encoding.dynamics is "{encoding.dynamics}". Set it to'
            f' "{network.dynamics}".'
        )
    return _graph_genome(network, encoding.gain)


def _check_shape(network: CheckedNetwork, inputs: int, outputs: int, other: str, fix: str) -> None:
    own = network.count("input"), network.count("output")
    if own != (inputs, outputs):
        raise InputError(
            f"has {own[0]} inputs and {own[1]} outputs, but {other} has {inputs} and {outputs}."
            f" {fix}"
        )


def _graph_genome(network: CheckedNetwork, gain: float) -> Table:
    """A neuron's own gain goes into its weights and bias."""
    inputs, hidden, outputs = (network.count(role) for role in ("input", "hidden", "output"))
    spread = np.linspace(FIRST_HIDDEN, FIRST_OUTPUT, hidden + 2)[1:-1].astype(np.int64)
    ids = np.concatenate([np.arange(inputs), spread, FIRST_OUTPUT + np.arange(outputs)])
    nodes = network.nodes[inputs:]
    scale = np.array([node.gain / gain for node in network.nodes])
    source, target, weight = _links(network)
    innovations = innovation(ids[source], ids[target])
    order = np.argsort(innovations)
    return Table(
        {
            "nodes.id": ids[inputs:],
            "nodes.function": np.array([FUNCTIONS.index(n.activation) for n in nodes], np.uint8),
            "nodes.bias": np.array([node.bias for node in nodes]) * scale[inputs:],
            "nodes.tau": np.array([node.tau for node in nodes], np.float64),
            "links.innovation": innovations[order],
            "links.weight": (weight * scale[target])[order],
            "links.enabled": np.ones(len(order), np.bool_),
        },
        {"nodes": np.array([0, len(nodes)]), "links": np.array([0, len(order)])},
    )


def _layered_genome(network: CheckedNetwork, encoding: Layered, layers: list[int]) -> Table:
    def misfit(why: str) -> InputError:
        return InputError(
            f"doesn't fit this layered encoding: {why}. Use the [encoding] that it was evolved"
            ' with, or else encoding.name = "neat".'
        )

    inputs, nodes = layers[0], network.nodes
    layer = np.array([node.position[-1] if node.position else -1 for node in nodes], np.int64)
    source, target, weight = _links(network)
    sizes = np.bincount(layer.clip(0), minlength=len(layers))
    if (
        network.dynamics != "feed-forward"
        or (np.diff(layer) < 0).any()
        or layer.min() < 0
        or len(sizes) > len(layers)
        or (sizes > layers).any()
        or (sizes[0], sizes[-1]) != (inputs, layers[-1])
        or (layer[target] != layer[source] + 1).any()
        or any(node.activation != "tanh" for node in nodes[inputs:])
    ):
        raise misfit(f"it isn't made of tanh layers within {layers}")

    def genes(values: Array, allowed: list[float], first: int) -> Array:
        if encoding.continuous:
            return values
        matches = values[:, None] == allowed
        if not matches.any(axis=1).all():
            raise misfit(f"it needs the value {values[~matches.any(axis=1)][0]:g}")
        indices: Array = matches.argmax(axis=1) + first
        return indices.astype(np.int8)

    scale = np.array([node.gain / encoding.gain for node in nodes])
    slot = np.arange(len(nodes)) - offsets_of(sizes)[layer]
    widths = np.array(layers)
    starts = offsets_of(widths[:-1] * widths[1:])
    weights = genes(weight * scale[target], encoding.weights, 1)
    links = np.zeros((1, starts[-1]), weights.dtype)
    links[0, starts[layer[source]] + slot[target] * widths[layer[source]] + slot[source]] = weights
    values = genes((np.array([node.bias for node in nodes]) * scale)[inputs:], encoding.biases, 0)
    biases = np.zeros((1, widths[1:].sum()), values.dtype)
    biases[0, (offsets_of(widths)[layer] + slot)[inputs:] - inputs] = values
    return Table({"links": links, "biases": biases})


def _links(network: CheckedNetwork) -> tuple[Array, Array, Array]:
    source, target = np.array(link_ends(network.document()), np.int64).reshape(-1, 2).T
    return source, target, np.array([link.weight for link in network.links], np.float64)
