"""Pareto fronts and crowding over finite scores (individuals, objectives), all maximised."""

import moocore
import numpy as np
from numpy.random import Generator

from cladon.networks.compiled import kernel
from cladon.protocol.table import Array
from cladon.server.evolution.ranks import dense_ranks


def fronts(scores: Array) -> Array:
    """The number of each individual's front, from 0 for those that nobody dominates."""
    if scores.shape[1] == 1 or not len(scores):
        return dense_ranks(-scores[:, 0])
    return np.asarray(moocore.pareto_rank(scores, maximise=True), np.int64)


def crowding_distance(scores: Array, front: Array) -> Array:
    """The mean over objectives of the gap between an individual's neighbours in its front.

    Gaps are shares of the front's range, and its ends are infinitely far from a neighbour. An
    objective that is the same throughout a front adds nothing there.
    """
    crowding = np.zeros(len(scores))
    for values in np.ascontiguousarray(scores.T):
        _add_gaps(values, np.argsort(values, kind="stable"), front, crowding)
    crowding /= scores.shape[1]
    return crowding


@kernel
def _add_gaps(values: Array, rising: Array, front: Array, crowding: Array) -> None:
    count = len(values)
    lowest, highest = np.full(count, -1), np.full(count, -1)  # in each front
    below, above = np.full(count, -1), np.full(count, -1)  # of each individual
    for row in rising:
        below[row] = highest[front[row]]
        if below[row] < 0:
            lowest[front[row]] = row
        else:
            above[below[row]] = row
        highest[front[row]] = row
    for row in range(count):
        # Halved, so that the range of two huge scores is still finite.
        span = values[highest[front[row]]] / 2 - values[lowest[front[row]]] / 2
        if span > 0 and (below[row] < 0 or above[row] < 0):
            crowding[row] = np.inf
        elif span > 0:
            crowding[row] += (values[above[row]] / 2 - values[below[row]] / 2) / span


def stochastic_fronts(scores: Array, probabilities: Array, needed: int, rng: Generator) -> Array:
    """Fronts when each objective counts in each pair's comparison with its own probability.

    Sorting ends once `needed` individuals have a front. The others share one last front.
    """
    # Fitness always counts, so nobody dominates a fitter individual: half the pairs drop out.
    order = np.argsort(-scores[:, 0], kind="stable")
    ranks = np.array([dense_ranks(values) for values in scores[order].T], np.int32)
    peers = np.searchsorted(-ranks[0], -ranks[0])
    keys = rng.integers(0, 2**32, ranks.shape, np.uint32)
    thresholds = np.rint(probabilities * 2**31).astype(np.uint32)
    front = np.empty(len(scores), np.int64)
    front[order] = _peel(ranks, peers, keys, thresholds, min(needed, len(scores)))
    return front


@kernel
def _peel(ranks: Array, peers: Array, keys: Array, thresholds: Array, needed: int) -> Array:
    count = ranks.shape[1]
    dominators, front = np.zeros(count, np.int32), np.full(count, -1)
    verdicts = np.empty(count, np.int32)
    for row in range(count):
        _count_dominated(row, peers[row], ranks, keys, thresholds, verdicts, dominators, 1)
    number = placed = 0
    members = np.empty(count, np.int64)
    while placed < needed:
        # If the draws formed a cycle among the fittest left, the least dominated of them go next.
        fittest = 0
        while front[fittest] >= 0:
            fittest += 1
        fewest, start = count, placed
        for row in range(fittest, count):
            if front[row] < 0 and peers[row] <= fittest:
                fewest = min(fewest, dominators[row])
        for row in range(fittest, count):
            if front[row] < 0 and dominators[row] <= (fewest if peers[row] <= fittest else 0):
                front[row], members[placed] = number, row
                placed += 1
        if placed < needed:
            for row in members[start:placed]:
                _count_dominated(row, peers[row], ranks, keys, thresholds, verdicts, dominators, -1)
        number += 1
    for row in range(count):
        if front[row] < 0:
            front[row] = number
    return front


@kernel
def _count_dominated(
    row: int,
    start: int,
    ranks: Array,
    keys: Array,
    thresholds: Array,
    verdicts: Array,
    dominators: Array,
    change: int,
) -> None:
    """Add `change` to `dominators` of everyone from `start` on whom `row` dominates.

    A pair's draw is a hash of their two keys, so it can be had again without an n by n table.
    """
    better, worse = np.int32(1), np.int32(2)
    others = range(np.uint64(start), np.uint64(ranks.shape[1]))
    for other in others:
        verdicts[other] = better if ranks[0, row] > ranks[0, other] else 0
    for objective in range(1, len(ranks)):
        own, key, threshold = ranks[objective, row], keys[objective, row], thresholds[objective]
        for other in others:
            draw = np.uint32(key + keys[objective, other])
            draw = np.uint32((draw ^ draw >> np.uint32(15)) * np.uint32(0x2C1B3C6D))
            rank = ranks[objective, other]
            verdict = (better if own > rank else 0) | (worse if own < rank else 0)
            verdicts[other] |= verdict if np.uint32(draw >> np.uint32(1)) < threshold else 0
    for other in others:
        dominators[other] += change if verdicts[other] == better else 0
