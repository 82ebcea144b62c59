"""Leicht and Newman's directed modularity, maximised by repeated spectral bisection.

Leicht and Newman, "Community structure in directed networks" (2008), without the refinement pass.
A group is split along the leading eigenvector of its part of B + B^T, less its row sums on the
diagonal. To settle signs and ties, that vector is the projection of (sin 1, sin 4, sin 9, ...)
on the leading eigenspace. Its positive entries form one part, and the rest the other.

The groups of a whole batch are taken largest first. Parts are smaller than their group, so all
groups of one size are ready together, and are solved side by side.
"""

from typing import NamedTuple

import numpy as np

from cladon.networks.compiled import kernel, kernel_part, signed, unsigned
from cladon.networks.lanes import WIDTH, absolute, empty_rows, load, maximum, spread, store
from cladon.networks.modules.groups import (
    GRAPH,
    GROUP,
    LINK,
    MEMBER,
    NONE,
    Groups,
    add_graph,
    links_of,
    members_of,
    split,
)
from cladon.networks.modules.householder import project_dense, row_start
from cladon.networks.modules.lanczos import MOST_STEPS, Lanczos, project_sparse
from cladon.networks.modules.tridiagonal import Tridiagonal
from cladon.protocol.table import Array

LARGEST_DENSE = 96  # larger groups are solved one by one, from their links
ZERO = 1e-8  # an entry within this share of the largest counts as zero
_GRAPHS_AT_ONCE = 1024  # enough to fill the lanes, and few enough to stay in the processor's cache


class Graphs(NamedTuple):
    """A batch of directed graphs, each numbering its nodes from 0. Links may repeat."""

    node_offsets: Array  # int64 (graphs + 1,)
    present: Array  # bool (nodes,); an absent node has no links and joins no module
    link_offsets: Array  # int64 (graphs + 1,)
    links: Array  # uint32 (links, 2), source and target


class Decomposition(NamedTuple):
    q: Array  # float64 (networks,)
    module: Array  # int32 (neurons,), from 0 in order of lowest neuron; -1 for a pruned neuron


class _Block(NamedTuple):
    """The groups that are solved together, one in each lane."""

    names: Array  # int32 (WIDTH,)
    start: Array  # float64 (largest size,)
    matrix: Array  # float64 (entries of the largest dense triangle, WIDTH)
    out_degree: Array  # float64 (largest dense size, WIDTH)
    in_degree: Array  # float64 (largest dense size, WIDTH)
    zero: Array  # float64 (1, WIDTH), the largest entry that counts as zero


def bisect(graphs: Graphs) -> Decomposition:
    """Decompose each graph. A node without links is a module of its own."""
    count, nodes = len(graphs.node_offsets) - 1, len(graphs.present)
    largest = int((graphs.node_offsets[1:] - graphs.node_offsets[:-1]).max(initial=1))
    links = np.empty((2, len(graphs.links)), LINK)
    links.view(np.uint32)[1] = graphs.links.reshape(-1)
    groups = Groups(
        graphs=np.empty(count, GRAPH),
        members=np.zeros((2, nodes), MEMBER),
        links=links,
        records=np.empty(nodes, GROUP),
        waiting=np.full(largest + 1, NONE, np.int32),
        lowest=np.arange(nodes, dtype=np.int32),
        place=np.empty(largest, np.uint32),
        side=np.empty(largest, np.uint8),
    )
    dense = min(largest, LARGEST_DENSE)
    rows = 1 + (largest if largest == dense else max(largest, MOST_STEPS))
    reduced = Tridiagonal(*empty_rows(5 * rows).reshape(5, rows, WIDTH))
    block = _Block(
        names=np.empty(WIDTH, np.int32),
        start=np.sin(np.arange(1.0, largest + 1) ** 2),
        matrix=empty_rows(dense * (dense + 1) // 2),
        out_degree=reduced.pivot,  # free until the matrix is filled
        in_degree=reduced.factor,
        zero=np.empty((1, WIDTH)),
    )
    result = Decomposition(np.empty(count), groups.lowest)
    lanczos = Lanczos.room_for(0 if largest == dense else largest)
    _bisect(graphs, groups, block, lanczos, reduced, result.q)
    return result


@kernel
def _bisect(
    graphs: Graphs, groups: Groups, block: _Block, lanczos: Lanczos, reduced: Tridiagonal, q: Array
) -> None:
    nodes, links = graphs.node_offsets, graphs.link_offsets
    for first in range(0, len(q), _GRAPHS_AT_ONCE):
        stop = min(first + _GRAPHS_AT_ONCE, len(q))
        for i in range(first, stop):
            size = nodes[i + 1] - nodes[i]
            add_graph(groups, i, nodes[i], size, links[i], links[i + 1] - links[i])
        _split_all(groups, block, lanczos, reduced)
        for i in range(first, stop):
            q[i] = groups.graphs[i].gain / max(groups.graphs[i].links, 1) ** 2
            _number_modules(groups.lowest, graphs.present, nodes[i], nodes[i + 1])


@kernel_part
def _split_all(groups: Groups, block: _Block, lanczos: Lanczos, reduced: Tridiagonal) -> None:
    for size in range(len(groups.waiting) - 1, 1, -1):
        while groups.waiting[size] != NONE:
            count = _take(groups, size, block.names)
            if size > LARGEST_DENSE:
                group = groups.records[block.names[0]]
                project_sparse(groups, group, block.start[:size], lanczos, reduced)
            else:
                _fill(groups, size, count, block)
                for i in range(size):
                    store(reduced.vector, i, block.start[i])
                project_dense(block.matrix, size, reduced)
            _split_by_sign(groups, size, count, block, reduced.vector)


@kernel_part
def _take(groups: Groups, size: int, names: Array) -> int:
    """Take as many waiting groups of this size as are solved at once, and count them."""
    count, most = 0, 1 if size > LARGEST_DENSE else WIDTH
    while count < most and groups.waiting[size] != NONE:
        names[count] = groups.waiting[size]
        groups.waiting[size] = groups.records[names[count]].next
        count += 1
    return count


@kernel_part
def _fill(groups: Groups, size: int, count: int, block: _Block) -> None:
    """Write each group's scaled modularity matrix into its lane, and zeros into spare lanes."""
    matrix = block.matrix
    for i in range(row_start(size)):
        store(matrix, i, 0.0)
    for i in range(size):
        store(block.out_degree, i, 0.0)
        store(block.in_degree, i, 0.0)

    for lane in range(count):
        group = groups.records[block.names[lane]]
        scale = groups.graphs[group.graph].scale
        per_link = scale / groups.graphs[group.graph].links
        members, links = members_of(groups, group, size), links_of(groups, group)
        for i in range(size):
            block.out_degree[i, lane] = members[i].out_degree * per_link
            block.in_degree[i, lane] = members[i].in_degree
        for i in range(len(links)):
            matrix[unsigned(row_start(signed(links[i].high)) + links[i].low), lane] += scale

    for i in range(size):
        out_i, in_i, total = load(block.out_degree, i), load(block.in_degree, i), spread(0.0)
        for j in range(i):
            entry = load(matrix, row_start(i) + j)
            entry = entry - out_i * load(block.in_degree, j) - in_i * load(block.out_degree, j)
            store(matrix, row_start(i) + j, entry)
            store(matrix, row_start(j) + j, load(matrix, row_start(j) + j) - entry)
            total -= entry
        store(matrix, row_start(i) + i, total)


@kernel_part
def _split_by_sign(groups: Groups, size: int, count: int, block: _Block, vector: Array) -> None:
    largest = spread(0.0)
    for i in range(size):
        largest = maximum(largest, absolute(load(vector, i)))
    store(block.zero, 0, ZERO * largest)
    for lane in range(count):
        zero = block.zero[0, lane]
        for i in range(size):
            groups.side[i] = vector[i, lane] > zero
        split(groups, groups.records[block.names[lane]], size)


@kernel_part
def _number_modules(lowest: Array, present: Array, first: int, stop: int) -> None:
    """Replace each node's lowest module-mate by the number of their module."""
    count = 0
    for node in range(unsigned(first), unsigned(stop)):
        leader = unsigned(lowest[node])
        lowest[node] = count if present[node] else NONE
        lowest[node] = lowest[leader]
        count += (leader == node) & present[node]
