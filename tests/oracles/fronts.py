"""Fronts under objectives with a probability, from the whole table of pairs."""

import numpy as np


def fronts_from_all_pairs(scores, probabilities, keys):
    draws = keys[:, None] + keys
    draws = ((draws ^ draws >> 15) * np.uint32(0x2C1B3C6D) >> 1) / 2**31
    better = ((scores[:, None] > scores) & (draws < probabilities)).any(axis=2)
    dominates, front = better & ~better.T, np.full(len(scores), -1)
    while (left := front < 0).any():
        dominators = dominates[left].sum(axis=0)
        fittest = left & (scores[:, 0] == scores[left, 0].max())
        free = left & (dominators == 0)
        front[free | fittest & (dominators == dominators[fittest].min())] = front.max() + 1
    return front
