"""Pareto fronts of finite scores (individuals, objectives), all maximised."""

import moocore
import numpy as np
from numpy.random import Generator

from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.dominance import ALWAYS, Rivals
from cladon.server.evolution.algorithms.filing import file_in_order
from cladon.server.evolution.ranks import dense_ranks

# With four or more objectives, moocore's time grows with the number of fronts, which is large in a
# young population. Filing's grows with their size, which is large in an old one.
_MANY_OBJECTIVES, _LARGEST_FILED_FRONT = 4, 10_000


def fronts(scores: Array) -> Array:
    """The number of each individual's front, from 0 for those that nobody dominates."""
    if scores.shape[1] == 1 or not len(scores):
        return dense_ranks(-scores[:, 0])
    if scores.shape[1] >= _MANY_OBJECTIVES:
        keys = np.zeros(scores.shape[::-1], np.uint32)
        rivals = Rivals(_ranks(scores), keys, np.full(len(keys), ALWAYS, np.uint32))
        if (front := _filed(rivals, len(scores), _LARGEST_FILED_FRONT)).min() >= 0:
            return front
    return np.asarray(moocore.pareto_rank(-scores), np.int64)


def stochastic_fronts(scores: Array, probabilities: Array, needed: int, rng: Generator) -> Array:
    """Fronts when each objective counts in each pair's comparison with its own probability.

    Once `needed` individuals have a front, the others may share one last front.
    """
    order = np.argsort(-scores[:, 0], kind="stable")
    rivals = Rivals(
        _ranks(scores[order]),
        rng.integers(0, 2**32, scores.shape[::-1], np.uint32),
        np.rint(probabilities * ALWAYS).astype(np.uint32),
    )
    front = np.empty(len(scores), np.int64)
    front[order] = _filed(rivals, needed, len(front))
    return front


def _ranks(scores: Array) -> Array:
    return np.array([dense_ranks(values) for values in scores.T], np.int32)


def _filed(rivals: Rivals, needed: int, largest: int) -> Array:
    ranks, keys, thresholds = rivals
    order = np.lexsort(-ranks[np.argsort(thresholds < ALWAYS, kind="stable")][::-1])
    front = np.empty(len(order), np.int64)
    in_order = Rivals(ranks.take(order, 1), keys.take(order, 1), thresholds)
    front[order] = file_in_order(in_order, needed, largest)
    return front
