"""Finding, adding and dropping entries in the sorted, ragged groups of a table."""

from collections.abc import Mapping

import numpy as np

from cladon.networks.compiled import kernel
from cladon.protocol.table import Array, Table, offsets_of


def rows_of(offsets: Array) -> Array:
    """The row that owns each entry."""
    return np.repeat(np.arange(len(offsets) - 1), offsets[1:] - offsets[:-1])


@kernel
def locate(keys: Array, offsets: Array, rows: Array, wanted: Array) -> tuple[Array, Array]:
    """Where each wanted key belongs among the rising keys of its row, and whether it is there."""
    places, found = np.empty(len(rows), np.int64), np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        low, high = offsets[rows[i]], offsets[rows[i] + 1]
        while low < high:
            middle = (low + high) >> 1
            if keys[middle] < wanted[i]:
                low = middle + 1
            else:
                high = middle
        places[i], found[i] = low, low < offsets[rows[i] + 1] and keys[low] == wanted[i]
    return places, found


@kernel
def kept_offsets(offsets: Array, kept: Array) -> Array:
    """The offsets once only the entries for which `kept` is true remain."""
    new = np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        count, own = 0, kept[offsets[row] : offsets[row + 1]]
        for entry in range(len(own)):
            count += own[entry]
        new[row + 1] = new[row] + count
    return new


def keep(table: Table, group: str, kept: Array) -> Table:
    """The table with only those of the group's entries for which `kept` is true."""
    own = {name: c[kept] for name, c in table.columns.items() if name.startswith(f"{group}.")}
    offsets = kept_offsets(table.offsets[group], kept)
    return Table(table.columns | own, table.offsets | {group: offsets})


def insert(table: Table, key: str, rows: Array, entries: Mapping[str, Array]) -> Table:
    """The table with new entries in those rows, kept in order of the column `key`."""
    group = key.partition(".")[0]
    order = np.lexsort((entries[key], rows))
    places, _ = locate(table[key], table.offsets[group], rows[order], entries[key][order])
    places += np.arange(len(places))
    old = np.ones(len(table[key]) + len(places), np.bool_)
    old[places] = False
    columns = {}
    for name, values in entries.items():
        columns[name] = column = np.empty(len(old), table[name].dtype)
        column[old], column[places] = table[name], values[order]
    offsets = table.offsets[group] + offsets_of(np.bincount(rows, minlength=len(table)))
    return Table(table.columns | columns, table.offsets | {group: offsets})
