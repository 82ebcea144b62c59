"""Ranks, for where only the order of values should count."""

import numpy as np

from cladon.protocol.table import Array


def dense_ranks(values: Array) -> Array:
    """0 for the lowest value, 1 for the next, and so on."""
    ranks: Array = np.unique(values, return_inverse=True)[1]
    return ranks


def middle_ranks(values: Array) -> Array:
    """How many values are lower, plus half of those that are equal."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - counts / 2)[which]
    return ranks
