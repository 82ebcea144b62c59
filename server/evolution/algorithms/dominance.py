"""Comparing one individual with a block of others, in objectives that may be left to chance."""

from typing import NamedTuple

import numpy as np

from cladon.networks.compiled import kernel_part
from cladon.protocol.table import Array

ALWAYS = 2**31  # the threshold of an objective that counts in every comparison
BLOCK = 64  # a constant, so that the compiler turns each loop over a block into vector operations
BETTER, WORSE = np.int32(1), np.int32(2)


class Rivals(NamedTuple):
    """A pair's draw is a hash of their two keys, so it can be had again without an n by n table."""

    ranks: Array  # int32 (objectives, individuals), from 0
    keys: Array  # uint32 (objectives, individuals)
    thresholds: Array  # uint32 (objectives,): an objective counts where the draw is lower


class Blocks(NamedTuple):
    """Copies of individuals. An empty place has the rank -1, and so dominates nobody."""

    ranks: Array  # int32 (blocks, objectives, BLOCK)
    keys: Array  # uint32, the same


@kernel_part
def put(rivals: Rivals, row: int, blocks: Blocks, block: int, place: int) -> None:
    """A block is filled from place 0 on."""
    for objective in range(len(rivals.ranks)):
        for other in range(BLOCK if place == 0 else 0):
            blocks.ranks[block, objective, other] = -1
        blocks.ranks[block, objective, place] = rivals.ranks[objective, row]
        blocks.keys[block, objective, place] = rivals.keys[objective, row]


@kernel_part
def compare(rivals: Rivals, row: int, blocks: Blocks, block: int, verdicts: Array) -> None:
    """Fill int32 (BLOCK,): BETTER where `row` dominates, WORSE where it is dominated."""
    for other in range(BLOCK):
        verdicts[other] = 0
    for objective in range(len(rivals.ranks)):
        own, key = rivals.ranks[objective, row], rivals.keys[objective, row]
        ranks, keys = blocks.ranks[block, objective], blocks.keys[block, objective]
        threshold = rivals.thresholds[objective]
        if threshold == ALWAYS:
            for other in range(BLOCK):
                verdicts[other] |= _verdict(own, ranks[other])
            continue
        for other in range(BLOCK):
            draw = np.uint32(key + keys[other])
            draw = np.uint32((draw ^ draw >> np.uint32(15)) * np.uint32(0x2C1B3C6D))
            counts = np.uint32(draw >> np.uint32(1)) < threshold
            verdicts[other] |= _verdict(own, ranks[other]) * counts


@kernel_part
def _verdict(own: int, other: int) -> np.int32:
    return np.int32((BETTER if own > other else 0) | (WORSE if own < other else 0))
