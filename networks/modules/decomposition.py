"""The modules of a batch of networks: prune each, then bisect what is left."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel, kernel_part, unsigned
from cladon.networks.modules.bisection import Decomposition, Graphs, bisect
from cladon.protocol.table import Array

__all__ = ["Decomposition", "decompose", "prune"]


def decompose(networks: Networks) -> Decomposition:
    """Each network's Q and modules, which depend on its pruned graph and on nothing else.

    An input or output without links is a module of its own. A network without links has Q = 0.
    """
    return bisect(prune(networks))


def prune(networks: Networks) -> Graphs:
    """Drop the hidden neurons that have no path to an output, and their links."""
    graphs = Graphs(
        node_offsets=np.array(networks.neuron_offsets, np.int64),
        present=np.zeros(networks.neuron_offsets[-1], np.bool_),
        link_offsets=np.array(networks.link_offsets, np.int64),
        links=np.empty((len(networks.source), 2), np.uint32),
    )
    source, target = _as_indices(networks.source), _as_indices(networks.target)
    kept = _prune(networks.inputs, networks.outputs, source, target, graphs)
    return graphs._replace(links=graphs.links[:kept])


def _as_indices(neurons: Array) -> Array:
    """Read-only whether or not it came so, since numba compiles anew for each kind of array."""
    view = np.ascontiguousarray(neurons, np.int32).view(np.uint32)
    view.flags.writeable = False
    return view


@kernel
def _prune(inputs: int, outputs: int, source: Array, target: Array, graphs: Graphs) -> int:
    """Fill in `graphs`, whose link offsets start as the networks' own, and count its links."""
    kept, first = 0, graphs.link_offsets[0]
    for i in range(len(graphs.node_offsets) - 1):
        present = graphs.present[graphs.node_offsets[i] : graphs.node_offsets[i + 1]]
        stop = graphs.link_offsets[i + 1]
        sources, targets = source[first:stop], target[first:stop]
        for neuron in range(inputs):
            present[neuron] = True
        for neuron in range(len(present) - outputs, len(present)):
            present[neuron] = True
        while _mark_sources(present, sources, targets):
            pass
        for link in range(len(sources)):
            graphs.links[unsigned(kept), 0] = sources[link]
            graphs.links[unsigned(kept), 1] = targets[link]
            kept += present[targets[link]]
        first, graphs.link_offsets[i + 1] = stop, kept
    return kept


@kernel_part
def _mark_sources(present: Array, sources: Array, targets: Array) -> bool:
    """Mark what feeds a marked neuron, last target first. True if that must be done again."""
    again = False
    for back in range(len(sources)):
        link = unsigned(len(sources) - 1 - back)
        source, target = sources[link], targets[link]
        if source > target:  # this pass has already left the source's own links behind
            again |= present[target] & ~present[source]
        present[source] |= present[target]
    return again
