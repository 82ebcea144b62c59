"""Pareto fronts of finite scores (individuals, objectives), all maximised."""

import moocore
import numpy as np
from numpy.random import Generator

from cladon.protocol.table import Array
from cladon.server.evolution.algorithms.dominance import ALWAYS, Rivals
from cladon.server.evolution.algorithms.filing import file_in_order
from cladon.server.evolution.algorithms.peeling import peel
from cladon.server.evolution.ranks import dense_ranks

_MOST_FOR_MOOCORE = 3  # objectives; beyond, its time grows with the square of the population


def fronts(scores: Array) -> Array:
    """The number of each individual's front, from 0 for those that nobody dominates."""
    if scores.shape[1] == 1 or not len(scores):
        return dense_ranks(-scores[:, 0])
    if scores.shape[1] <= _MOST_FOR_MOOCORE:
        return np.asarray(moocore.pareto_rank(scores, maximise=True), np.int64)
    keys = np.zeros(scores.shape[::-1], np.uint32)
    return _filed(Rivals(_ranks(scores), keys, np.full(len(keys), ALWAYS, np.uint32)))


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
    # It takes two objectives that are left to chance to form a cycle.
    acyclic = np.count_nonzero(rivals.thresholds < ALWAYS) < 2
    front[order] = _filed(rivals) if acyclic else peel(rivals, min(needed, len(scores)))
    return front


def _ranks(scores: Array) -> Array:
    return np.array([dense_ranks(values) for values in scores.T], np.int32)


def _filed(rivals: Rivals) -> Array:
    """Sorted by the objectives that always count first, nobody dominates an earlier one."""
    ranks, keys, thresholds = rivals
    order = np.lexsort(-ranks[np.argsort(thresholds, kind="stable")])
    front = np.empty(len(order), np.int64)
    front[order] = file_in_order(Rivals(ranks.take(order, 1), keys.take(order, 1), thresholds))
    return front
