"""Fronts for individuals of equal fitness, among whom the draws may form cycles.

Each one's dominators are counted, so the time grows with the square of their number.
"""

from typing import NamedTuple, Self

import numpy as np

from cladon.networks.compiled import kernel_part, unsigned
from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.dominance import Blocks, Rivals, clear, compare, put
from cladon.server.evolution.algorithms.masks import BLOCK, add_where, count


class Pool(NamedTuple):
    """Those who have no front yet, at places from 0."""

    rivals: Rivals  # without fitness
    blocks: Blocks
    rows: Array  # int64 (places,)
    dominators: Array  # int32 (places,)

    @classmethod
    def of(cls, rivals: Rivals) -> Self:
        tied = Rivals(*(part[1:] for part in rivals))
        blocks = Blocks.empty(tied, len(rivals.ranks[0]) // BLOCK + 1)
        places = len(blocks.ranks) * BLOCK
        return cls(tied, blocks, np.empty(places, np.int64), np.empty(places, np.int32))


@kernel_part
def peel(pool: Pool, first: int, stop: int, front: Array, opened: int, needed: int) -> None:
    """Move the rows `first` up to `stop` on from the earliest fronts that the fitter leave them.

    Those fill `opened` fronts. Once `needed` have a front, the others share the next.
    """
    left, number = stop - first, 0
    for place in range(left):
        _enter(pool, first + place, place)
    while left and (number < opened or stop - left < needed):
        fewest = _fewest(pool.dominators, left)
        if number < opened:
            # A cycle is broken only when nobody fitter is left: the least dominated go next.
            number = max(number, opened if fewest else _earliest_free(pool, left, front, opened))
        before = left
        for place in range(before - 1, -1, -1):
            if pool.dominators[unsigned(place)] == fewest and front[pool.rows[place]] <= number:
                left -= 1
                _swap_out(pool, place, left)
        for row in pool.rows[left:before]:
            front[row] = number
            _count(pool, row, left, np.int32(-1))
        number += 1
    for row in pool.rows[:left]:
        front[row] = number


@kernel_part
def _enter(pool: Pool, row: int, place: int) -> None:
    dominators = _count(pool, row, place, np.int32(1))
    if place % BLOCK == 0:
        clear(pool.blocks, place // BLOCK)
    put(pool.rivals, row, pool.blocks, place // BLOCK, place % BLOCK)
    pool.rows[place], pool.dominators[place] = row, dominators


@kernel_part
def _swap_out(pool: Pool, place: int, last: int) -> None:
    pool.rows[place], pool.rows[last] = pool.rows[last], pool.rows[place]
    pool.dominators[place] = pool.dominators[last]
    put(pool.rivals, pool.rows[place], pool.blocks, place // BLOCK, place % BLOCK)


@kernel_part
def _count(pool: Pool, row: int, places: int, change: np.int32) -> int:
    """Add `change` for everyone whom `row` dominates, and count those who dominate it."""
    total = 0
    for block in range(-(-places // BLOCK)):
        dominated, dominating = compare(pool.rivals, row, pool.blocks, block)
        add_where(pool.dominators[block * BLOCK :], dominated, change)
        total += count(dominating)
    return total


@kernel_part
def _fewest(dominators: Array, places: int) -> int:
    fewest = dominators[0]
    for place in range(places):
        fewest = min(fewest, dominators[unsigned(place)])
    return int(fewest)


@kernel_part
def _earliest_free(pool: Pool, places: int, front: Array, latest: int) -> int:
    for place in range(places):
        if pool.dominators[place] == 0:
            latest = min(latest, front[pool.rows[place]])
    return latest
