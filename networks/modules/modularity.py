"""The modularity of any networkx graph, by the method that Cladon applies to its networks."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeVar

import networkx as nx
import numpy as np

from cladon.networks.modules.bisection import Graphs, bisect

Node = TypeVar("Node", bound=Hashable)


def modularity(graph: nx.Graph[Node]) -> tuple[float, list[set[Node]]]:
    """Q and the modules that repeated spectral bisection finds, in order of their first node.

    Weights are ignored, and each of a multigraph's parallel edges counts, so Q equals
    `networkx.community.modularity(graph, modules, weight=None)`. A node without edges is a module
    of its own, and a graph without edges has Q = 0. The order of the nodes breaks ties.
    """
    if not isinstance(graph, nx.Graph):
        raise TypeError(
            f"modularity needs a networkx Graph or DiGraph, not {type(graph).__name__}. "
            "To make one from a list of edges or a matrix, use networkx.DiGraph(data)."
        )
    number = {node: i for i, node in enumerate(graph)}
    links = np.array([(number[a], number[b]) for a, b in graph.edges()], np.uint32).reshape(-1, 2)
    if not graph.is_directed():
        links = np.concatenate([links, links[:, ::-1]])
    # Sorted as a network's are, so that not even rounding depends on the order of the edges.
    links = links[np.lexsort(links.T)]

    q, module = bisect(
        Graphs(
            node_offsets=np.array([0, len(number)], np.int64),
            present=np.ones(len(number), np.bool_),
            link_offsets=np.array([0, len(links)], np.int64),
            links=links,
        )
    )
    modules: list[set[Node]] = [set() for _ in range(module.max(initial=-1) + 1)]
    for node, index in zip(graph, module.tolist(), strict=True):
        modules[index].add(node)
    return float(q[0]), modules
