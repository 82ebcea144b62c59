"""Behavioural diversity (Mouret and Doncieux 2012), without comparing any pair."""

import numpy as np
from numpy.random import Generator

from cladon.networks.compiled import kernel
from cladon.protocol.objectives import BehavioralDiversity
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table


def behavioral_diversity(
    settings: BehavioralDiversity, plan: Plan, results: Table, rng: Generator
) -> Array:
    """Each individual's mean distance from the whole population's behaviour vectors."""
    total = total_hamming_distance if plan.behavior.kind == "bits" else total_l1_distance
    return total(results["behavior"]) / len(results)


@kernel
def total_hamming_distance(packed: Array) -> Array:
    """uint8 (n, bytes) -> (n,). A bit differs from as many others as have the opposite bit."""
    count, width = packed.shape
    table = np.zeros((width, 256), np.int64)
    for row in range(count):
        for column in range(width):
            table[column, packed[row, column]] += 1
    # Turn each column's counts of byte values into the total distance from each byte value.
    ones = np.empty(8, np.int64)
    for column in range(width):
        for bit in range(8):
            total = 0
            for value in range(256):
                total += table[column, value] * (value >> bit & 1)
            ones[bit] = total
        table[column, 0] = ones.sum()
        for bit in range(8):
            for value in range(1 << bit):
                table[column, value + (1 << bit)] = table[column, value] + count - 2 * ones[bit]
    totals = np.empty(count, np.int64)
    for row in range(count):
        total = 0
        for column in range(width):
            total += table[column, packed[row, column]]
        totals[row] = total
    return totals


def total_l1_distance(values: Array) -> Array:
    """float (n, length) -> (n,), from the gaps between neighbours in each sorted column."""
    order = np.argsort(values, axis=0)
    gaps = np.diff(np.take_along_axis(values, order, axis=0), axis=0)
    below = np.arange(1, len(values))[:, None]
    in_order = np.zeros(values.shape)
    in_order[1:] += np.cumsum(gaps * below, axis=0)
    in_order[:-1] += np.cumsum(gaps[::-1] * below, axis=0)[::-1]
    distances = np.empty(values.shape)
    np.put_along_axis(distances, order, in_order, axis=0)
    totals: Array = distances.sum(axis=1)
    return totals
