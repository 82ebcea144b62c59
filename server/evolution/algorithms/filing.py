"""Sorting into fronts one individual at a time.

Each goes into the front after the last one that holds an individual who dominates it.
"""

from typing import NamedTuple

import numpy as np

from cladon.networks.compiled import kernel, kernel_part
from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.dominance import (
    ALWAYS,
    BLOCK,
    WORSE,
    Blocks,
    Rivals,
    compare,
    put,
)


class _Fronts(NamedTuple):
    """A front is a chain of blocks, from its newest back."""

    sizes: Array  # (fronts,)
    newest: Array  # (fronts,), a block
    older: Array  # (blocks,), the next in the chain or -1


@kernel
def file_in_order(rivals: Rivals, largest: int) -> Array:
    """Each one's front. Nobody may dominate an earlier one, and equals must stand together.

    Once a front has more than `largest` distinct members, the rest are left at -1.
    """
    objectives, count = rivals.ranks.shape
    shape = count, objectives, BLOCK  # memory is taken only as blocks are used
    blocks = Blocks(np.empty(shape, np.int32), np.empty(shape, np.uint32))
    fronts = _Fronts(np.zeros(count, np.int64), np.full(count, -1), np.empty(count, np.int64))
    front, verdicts = np.full(count, -1), np.empty(BLOCK, np.int32)
    transitive = rivals.thresholds.min() == ALWAYS
    first = used = opened = 0
    while first < count:
        stop = _end_of_equals(rivals.ranks, first)
        distinct = first + 1 if transitive else stop  # without draws, one stands for its equals
        for row in range(first, distinct):
            low, high = 0, opened
            while low < high:
                tried = (low + high) // 2 if transitive else high - 1
                if _is_dominated(rivals, row, blocks, fronts, tried, verdicts):
                    low = tried + 1
                else:
                    high = tried
            front[row] = low
        front[distinct:stop] = front[first]
        for row in range(first, distinct):
            own = front[row]
            if fronts.sizes[own] % BLOCK == 0:
                fronts.older[used], fronts.newest[own] = fronts.newest[own], used
                used += 1
            put(rivals, row, blocks, fronts.newest[own], fronts.sizes[own] % BLOCK)
            fronts.sizes[own] += 1
            opened = max(opened, own + 1)
        if fronts.sizes[front[first]] > largest:
            break
        first = stop
    return front


@kernel_part
def _end_of_equals(ranks: Array, first: int) -> int:
    for row in range(first + 1, ranks.shape[1]):
        for objective in range(len(ranks)):
            if ranks[objective, row] != ranks[objective, first]:
                return row
    return len(ranks[0])


@kernel_part
def _is_dominated(
    rivals: Rivals, row: int, blocks: Blocks, fronts: _Fronts, front: int, verdicts: Array
) -> bool:
    block, found = fronts.newest[front], False
    while block >= 0 and not found:
        compare(rivals, row, blocks, block, verdicts)
        for other in range(BLOCK):
            found |= verdicts[other] == WORSE
        block = fronts.older[block]
    return found
