"""Comparing one individual with a block of others, in objectives that may be left to chance."""

from typing import NamedTuple, Self

import numpy as np

from cladon.networks.compiled import kernel_part
from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.masks import BLOCK, above, below, drawn

ALWAYS = 2**31  # the threshold of an objective that counts in every comparison


class Rivals(NamedTuple):
    """A pair's draw is a hash of their two keys, so it can be had again without an n by n table."""

    ranks: Array  # int32 (objectives, individuals), from 0
    keys: Array  # uint32 (objectives, individuals)
    thresholds: Array  # uint32 (objectives,): an objective counts where the draw is lower


class Blocks(NamedTuple):
    """Copies of individuals. An empty place has the rank -1, and so dominates nobody."""

    ranks: Array  # int32 (blocks, objectives, BLOCK)
    keys: Array  # uint32, the same

    @classmethod
    def empty(cls, rivals: Rivals, count: int) -> Self:
        """Memory is taken only as blocks are used."""
        shape = count, len(rivals.ranks), BLOCK
        return cls(np.empty(shape, np.int32), np.empty(shape, np.uint32))


@kernel_part
def clear(blocks: Blocks, block: int) -> None:
    for objective in range(blocks.ranks.shape[1]):
        for place in range(BLOCK):
            blocks.ranks[block, objective, place] = -1


@kernel_part
def put(rivals: Rivals, row: int, blocks: Blocks, block: int, place: int) -> None:
    for objective in range(len(rivals.ranks)):
        blocks.ranks[block, objective, place] = rivals.ranks[objective, row]
        blocks.keys[block, objective, place] = rivals.keys[objective, row]


@kernel_part
def compare(rivals: Rivals, row: int, blocks: Blocks, block: int) -> tuple[np.uint64, np.uint64]:
    """Masks of those whom `row` dominates, and of those who dominate it."""
    better = worse = np.uint64(0)
    for objective in range(len(rivals.ranks)):
        own, ranks = rivals.ranks[objective, row], blocks.ranks[block, objective]
        threshold, counts = rivals.thresholds[objective], ~np.uint64(0)
        if threshold != ALWAYS:
            counts = drawn(blocks.keys[block, objective], rivals.keys[objective, row], threshold)
        better |= below(ranks, own) & counts
        worse |= above(ranks, own) & counts
    return better & ~worse, worse & ~better
