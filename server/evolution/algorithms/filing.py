"""Sorting into fronts one individual at a time.

Each goes into the front after the last one that holds an individual who dominates it.
"""

from typing import NamedTuple

import numpy as np

from cladon.networks.compiled import kernel, kernel_part
from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.dominance import ALWAYS, Blocks, Rivals, clear, compare, put
from cladon.server.evolution.algorithms.masks import BLOCK
from cladon.server.evolution.algorithms.peeling import Pool, peel


class _Fronts(NamedTuple):
    """A front is a chain of blocks, from its newest back.

    The highest ranks in some part of the fronts tell when nobody there need be compared.
    """

    blocks: Blocks
    sizes: Array  # (fronts,)
    newest: Array  # (fronts,), a block
    older: Array  # (blocks,), the next in the chain or -1
    highest_in_chain: Array  # int32 (blocks, objectives), in a block and the older ones
    highest_onward: Array  # int32 (fronts, objectives), in a front and the later ones


def file_in_order(rivals: Rivals, needed: int, largest: int) -> Array:
    """Each one's front, given them sorted by fitness, then by the other certain objectives first.

    Once `needed` have a front, others may share a later one. With no objective left to chance, the
    rest are left at -1 once a front has more than `largest` distinct members.
    """
    objectives, count = rivals.ranks.shape
    fronts = _Fronts(
        Blocks.empty(rivals, count),
        np.zeros(count, np.int64),
        *np.full((2, count), -1),
        *np.full((2, count, objectives), -1, np.int32),
    )
    front = np.full(count, -1)
    chances = int(np.count_nonzero(rivals.thresholds < ALWAYS))
    _file(rivals, chances, needed, largest, fronts, Pool.of(rivals), front)
    return front


@kernel
def _file(
    rivals: Rivals,
    chances: int,
    needed: int,
    largest: int,
    fronts: _Fronts,
    pool: Pool,
    front: Array,
) -> None:
    # Two objectives left to chance can form a cycle, but only among those of equal fitness.
    cyclic, transitive = chances > 1, chances == 0
    telling = rivals.ranks[: 1 if cyclic else len(rivals.ranks)]
    first = used = opened = 0
    while first < len(front):
        stop = _end_of_equals(telling, first)
        distinct = first + 1 if transitive else stop  # without draws, one stands for its equals
        for row in range(first, distinct):
            front[row] = _earliest(rivals, row, fronts, opened, transitive)
        for row in range(distinct, stop):
            front[row] = front[first]
        if cyclic and stop - first > 1:
            peel(pool, first, stop, front, opened, needed)
        for row in range(first, distinct):
            used = _add(rivals, row, fronts, front[row], used)
            opened = max(opened, front[row] + 1)
        if fronts.sizes[front[first]] > largest:
            break
        first = stop


@kernel_part
def _end_of_equals(ranks: Array, first: int) -> int:
    for row in range(first + 1, ranks.shape[1]):
        for objective in range(len(ranks)):
            if ranks[objective, row] != ranks[objective, first]:
                return row
    return len(ranks[0])


@kernel_part
def _earliest(rivals: Rivals, row: int, fronts: _Fronts, opened: int, transitive: bool) -> int:
    """By bisection if dominance is transitive, and otherwise from the last front back."""
    low, high = 0, _first_safe(rivals, row, fronts, opened)
    while low < high:
        tried = (low + high) // 2 if transitive else high - 1
        if _is_dominated(rivals, row, fronts, tried):
            low = tried + 1
        else:
            high = tried
    return low


@kernel_part
def _first_safe(rivals: Rivals, row: int, fronts: _Fronts, opened: int) -> int:
    """The front from which on nobody's ranks are high enough to dominate `row`."""
    low, high = 0, opened
    while low < high:
        tried = (low + high) // 2
        if _within(rivals, row, fronts.highest_onward, tried):
            low = tried + 1
        else:
            high = tried
    return low


@kernel_part
def _within(rivals: Rivals, row: int, highest: Array, index: int) -> bool:
    """False if `row` is above these ranks in a certain objective, and so safe from their owners."""
    within = True
    for objective in range(1, len(rivals.ranks)):
        above = rivals.ranks[objective, row] > highest[index, objective]
        within &= not (above & (rivals.thresholds[objective] == ALWAYS))
    return within


@kernel_part
def _is_dominated(rivals: Rivals, row: int, fronts: _Fronts, front: int) -> bool:
    block = fronts.newest[front]
    while block >= 0 and _within(rivals, row, fronts.highest_in_chain, block):
        if compare(rivals, row, fronts.blocks, block)[1]:
            return True
        block = fronts.older[block]
    return False


@kernel_part
def _add(rivals: Rivals, row: int, fronts: _Fronts, front: int, used: int) -> int:
    """Returns how many blocks are then in use."""
    place, block = fronts.sizes[front] % BLOCK, fronts.newest[front]
    before = block
    if place == 0:
        block = fronts.newest[front] = used
        fronts.older[block] = before
        clear(fronts.blocks, block)
    put(rivals, row, fronts.blocks, block, place)
    fronts.sizes[front] += 1
    for objective in range(1, len(rivals.ranks)):
        rank, earlier = rivals.ranks[objective, row], front
        so_far = fronts.highest_in_chain[before, objective] if before >= 0 else rank
        fronts.highest_in_chain[block, objective] = max(rank, so_far)
        while earlier >= 0 and fronts.highest_onward[earlier, objective] < rank:
            fronts.highest_onward[earlier, objective] = rank
            earlier -= 1
    return used + int(place == 0)
