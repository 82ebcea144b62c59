"""Sorting graph genomes into species by their compatibility distance."""

from typing import NamedTuple, Self

import numpy as np

from cladon.networks.compiled import kernel, kernel_part, unsigned
from cladon.protocol.table import Array, Table


class Genes(NamedTuple):
    """What the compatibility distance reads of a table of graph genomes."""

    node_offsets: Array
    node: Array
    function: Array
    link_offsets: Array
    innovation: Array
    weight: Array

    @classmethod
    def of(cls, genomes: Table) -> Self:
        # Copies, since numba compiles anew for each mixture of writable and read-only arrays.
        nodes = genomes.offsets["nodes"], genomes["nodes.id"], genomes["nodes.function"]
        links = genomes.offsets["links"], genomes["links.innovation"], genomes["links.weight"]
        return cls(*map(np.array, (*nodes, *links)))


@kernel_part
def _distance(genes: Genes, a: int, b: int, weight_coefficient: float) -> float:
    """Links that only one has, nodes whose functions differ, and the mean weight difference."""
    i, i_stop = genes.link_offsets[a], genes.link_offsets[a + 1]
    j, j_stop = genes.link_offsets[b], genes.link_offsets[b + 1]
    unlike, matching, difference = i_stop - i + j_stop - j, 0, 0.0
    while i < i_stop and j < j_stop:
        own, other = genes.innovation[unsigned(i)], genes.innovation[unsigned(j)]
        if own == other:  # as most are, which the processor can foresee
            matching += 1
            difference += abs(genes.weight[unsigned(i)] - genes.weight[unsigned(j)])
            i, j = i + 1, j + 1
        else:
            i, j = i + (own < other), j + (own > other)
    i, j = genes.node_offsets[a], genes.node_offsets[b]
    while i < genes.node_offsets[a + 1] and j < genes.node_offsets[b + 1]:
        own, other = genes.node[unsigned(i)], genes.node[unsigned(j)]
        if own == other:
            unlike += genes.function[unsigned(i)] != genes.function[unsigned(j)]
            i, j = i + 1, j + 1
        else:
            i, j = i + (own < other), j + (own > other)
    return float(unlike - 2 * matching + weight_coefficient * difference / max(matching, 1))


@kernel
def speciate(
    genes: Genes, known: int, most: int, threshold: float, weight_coefficient: float
) -> tuple[Array, Array]:
    """For each genome, the row of the one that stands for its species, and its distance from it.

    The first `known` rows stand for the species that there are. Each later one joins the nearest,
    or founds its own if none is within the threshold and there are fewer than `most`.
    """
    count = len(genes.link_offsets) - 1
    nearest, distances = np.arange(count), np.zeros(count)
    representatives = np.arange(max(known, most))
    for row in range(known, count):
        least = np.inf
        for representative in representatives[:known]:
            distance = _distance(genes, row, representative, weight_coefficient)
            if distance < least:
                least, nearest[row] = distance, representative
        if known == 0 or (least > threshold and known < most):
            representatives[known] = nearest[row] = row
            known += 1
        else:
            distances[row] = least
    return nearest, distances
