"""Crowding distance (Deb et al. 2002) over finite scores (individuals, objectives)."""

import numpy as np

from cladon.networks.compiled import kernel
from cladon.protocol.table import Array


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
