"""Sorting into fronts by counting each one's dominators, which also copes with cycles."""

import numpy as np

from cladon.networks.compiled import kernel, kernel_part
from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.dominance import BETTER, BLOCK, Blocks, Rivals, compare, put


@kernel
def peel(rivals: Rivals, needed: int) -> Array:
    """Each one's front, given the fittest first. After `needed`, the others share the last."""
    fitness, count = rivals.ranks[0], rivals.ranks.shape[1]
    shape = -(-count // BLOCK), len(rivals.ranks), BLOCK
    blocks = Blocks(np.empty(shape, np.int32), np.empty(shape, np.uint32))
    peers = np.zeros(count, np.int64)  # the first row of equal fitness
    for row in range(count):
        put(rivals, row, blocks, row // BLOCK, row % BLOCK)
        peers[row] = peers[row - 1] if row and fitness[row] == fitness[row - 1] else row
    dominators, verdicts = np.zeros(shape[0] * BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for row in range(count):
        _count_dominated(rivals, row, peers[row], blocks, verdicts, dominators, 1)
    front, members = np.full(count, -1), np.empty(count, np.int64)
    number = placed = fittest = 0
    while placed < needed:
        # If the draws formed a cycle among the fittest left, the least dominated of them go next.
        while front[fittest] >= 0:
            fittest += 1
        fewest, start = count, placed
        for row in range(fittest, count):
            if peers[row] > fittest:
                break
            if front[row] < 0:
                fewest = min(fewest, dominators[row])
        for row in range(fittest, count):
            if dominators[row] <= (fewest if peers[row] <= fittest else 0) and front[row] < 0:
                front[row], members[placed] = number, row
                placed += 1
        if placed < needed:
            for row in members[start:placed]:
                _count_dominated(rivals, row, peers[row], blocks, verdicts, dominators, -1)
        number += 1
    return np.where(front < 0, number, front)


@kernel_part
def _count_dominated(
    rivals: Rivals,
    row: int,
    start: int,
    blocks: Blocks,
    verdicts: Array,
    dominators: Array,
    change: int,
) -> None:
    """Add `change` for everyone whom `row` dominates. Those before `start` are fitter, and safe."""
    for block in range(start // BLOCK, len(blocks.ranks)):
        compare(rivals, row, blocks, block, verdicts)
        counts = dominators[block * BLOCK :]
        for other in range(BLOCK):
            counts[other] += change if verdicts[other] == BETTER else 0
