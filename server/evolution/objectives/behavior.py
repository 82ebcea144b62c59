"""Behavioural diversity (Mouret and Doncieux 2012), without comparing any pair."""

import numpy as np
from numpy.random import Generator

from cladon.networks.compiled import kernel
from cladon.protocol.objectives import BehavioralDiversity
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table

_COLUMNS_AT_ONCE = 16  # few enough to stay in the processor's cache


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
    totals = np.zeros(len(values))
    for start in range(0, values.shape[1], _COLUMNS_AT_ONCE):
        columns = values[:, start : start + _COLUMNS_AT_ONCE].T.copy()
        _add_distances(columns, columns.argsort(axis=1), totals)
    return totals


@kernel
def _add_distances(columns: Array, rising: Array, totals: Array) -> None:
    """A gap lies between each value on one side of it and all those on the other."""
    for index in range(len(columns)):
        column, rows = columns[index], rising[index]
        from_below = from_above = 0.0
        for passed in range(1, len(rows)):
            up, down = rows[passed], rows[-1 - passed]
            from_below += passed * (column[up] - column[rows[passed - 1]])
            from_above += passed * (column[rows[-passed]] - column[down])
            totals[up] += from_below
            totals[down] += from_above
