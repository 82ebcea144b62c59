"""Pruning and spectral bisection, written the slow and obvious way."""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np

from cladon.networks.batch import Networks
from cladon.protocol.table import Array

# A leading eigenvector is well defined when its eigenvalue leads the next by more than GAP times
# the graph's largest degree, and none of its entries is within ENTRY of zero, relative to the
# largest. Groups that no split could improve enough need no eigenvector.
GAP = 1e-6
ENTRY = 1e-6
LEAST_GAIN = 1e-5


class Bisection(NamedTuple):
    q: float
    modules: list[set]  # in order of their first node
    repeated_eigenvalue: bool
    zero_entry: bool

    @property
    def well_defined(self) -> bool:
        return not (self.repeated_eigenvalue or self.zero_entry)


def pruned_graphs(networks: Networks) -> Iterator[nx.DiGraph]:
    """Each network's inputs, its outputs and whatever has a path to an output."""
    for i, size in enumerate(np.diff(networks.neuron_offsets).tolist()):
        links = slice(*networks.link_offsets[i : i + 2])
        graph = nx.DiGraph()
        graph.add_nodes_from(range(size))
        sources, targets = networks.source[links].tolist(), networks.target[links].tolist()
        graph.add_edges_from(zip(sources, targets, strict=True))
        outputs = range(size - networks.outputs, size)
        useful = set(outputs).union(*(nx.ancestors(graph, output) for output in outputs))
        graph.remove_nodes_from(set(range(networks.inputs, size)) - useful)
        yield graph


def bisection(graph: nx.Graph) -> Bisection:
    nodes = list(graph)
    a = nx.to_numpy_array(graph, weight=None)
    if not graph.is_directed():
        a += np.diag(np.diag(a))  # a loop, too, goes both ways
    m, degree = a.sum(), a.sum(0) + a.sum(1)
    b = m * a - np.outer(a.sum(1), a.sum(0))  # m B, whose entries are whole numbers

    modules = [[i] for i in np.flatnonzero(degree == 0)]
    waiting = [np.flatnonzero(degree)] if m else []
    repeated_eigenvalue = zero_entry = False
    while waiting:
        group = waiting.pop()
        matrix = (b + b.T)[np.ix_(group, group)]
        matrix -= np.diag(matrix.sum(1))
        values, vectors = np.linalg.eigh(matrix / m)
        if len(group) * values[-1] / (4 * m) > LEAST_GAIN:
            gaps = (values[-1] - values) / degree.max()
            vector = _break_ties(vectors[:, gaps < 1e-11])
            repeated_eigenvalue |= bool(gaps[-2] <= GAP)
            zero_entry |= bool(np.abs(vector).min() <= ENTRY)
            side = vector > 1e-8
            signs = np.where(side, 1, -1)
            if signs @ matrix @ signs / (4 * m * m) > LEAST_GAIN:
                waiting += [group[side], group[~side]]
                continue
        modules.append(list(group))

    q = sum(b[np.ix_(module, module)].sum() for module in modules) / m**2 if m else 0.0
    named = [{nodes[i] for i in module} for module in sorted(modules)]
    return Bisection(float(q), named, repeated_eigenvalue, zero_entry)


def _break_ties(eigenspace: Array) -> Array:
    start = np.sin(np.arange(1.0, len(eigenspace) + 1) ** 2)
    vector = eigenspace @ (eigenspace.T @ start)
    return vector / np.abs(vector).max()


def module_sets(module: Array) -> list[set[int]]:
    """One network's module numbers, as the neurons of module 0, of module 1, and so on."""
    return [set(np.flatnonzero(module == i).tolist()) for i in range(module.max(initial=-1) + 1)]
