"""Rows of individuals held as columns of arrays, from mutation to the wire to the store."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cladon.protocol.errors import InputError

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, slots=True)
class Table:
    """Named arrays with one row for each individual. Nothing writes to them once they are here.

    A name with a dot is ragged: `links.weight` belongs to the group `links`, and row i owns
    its entries `offsets["links"][i]` up to `offsets["links"][i + 1]`.

    As with a data frame, its length counts the rows, and iterating gives the columns' names.
    """

    columns: dict[str, Array]
    offsets: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        for offsets in self.offsets.values():
            return len(offsets) - 1
        for column in self.columns.values():
            return len(column)
        return 0

    def __getitem__(self, name: str) -> Array:
        try:
            return self.columns[name]
        except (KeyError, TypeError):
            raise KeyError(
                f"{name!r} is no column. There are {', '.join(self)}. For rows, use rows()."
            ) from None

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def keys(self) -> KeysView[str]:
        return self.columns.keys()

    def values(self) -> ValuesView[Array]:
        return self.columns.values()

    def items(self) -> ItemsView[str, Array]:
        return self.columns.items()

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        """Otherwise pandas and numpy would make an array of the columns' names."""
        raise InputError(
            "This table's columns have different shapes. For a data frame, with arrays in some"
            " cells, use pandas.DataFrame(table.rows())."
        )

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each individual."""
        cells = [
            np.split(column, self.offsets[group][1:-1]) if (group := _group(name)) else column
            for name, column in self.items()
        ]
        return [dict(zip(self, row, strict=True)) for row in zip(*cells, strict=True)]

    def take(self, rows: Array | Sequence[int]) -> Table:
        """The given rows, in that order."""
        rows = np.asarray(rows, np.int64)
        entries, offsets = {"": rows}, {}
        for group, old in self.offsets.items():
            lengths = old[rows + 1] - old[rows]
            offsets[group] = new = offsets_of(lengths)
            entries[group] = np.repeat(old[rows] - new[:-1], lengths) + np.arange(new[-1])
        columns = {
            name: column.take(entries[_group(name)], axis=0)
            for name, column in self.columns.items()
        }
        return Table(columns, offsets)

    def slice(self, start: int, stop: int) -> Table:
        """Rows `start` up to `stop`, without copying them."""
        if not self.offsets:
            return Table({name: column[start:stop] for name, column in self.columns.items()})
        offsets = {group: old[start : stop + 1] for group, old in self.offsets.items()}
        spans = {"": slice(start, stop)} | {g: slice(o[0], o[-1]) for g, o in offsets.items()}
        columns = {name: column[spans[_group(name)]] for name, column in self.columns.items()}
        return Table(columns, {group: o - o[0] for group, o in offsets.items()})

    def with_columns(self, columns: Mapping[str, Array]) -> Table:
        return Table({**self.columns, **columns}, self.offsets)

    def only(self, names: Iterable[str]) -> Table:
        columns = {name: self.columns[name] for name in names}
        groups = {_group(name) for name in columns}
        return Table(columns, {g: o for g, o in self.offsets.items() if g in groups})

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.columns.values(), *self.offsets.values()))

    def check(self) -> None:
        """Raise ValueError unless the arrays agree. Compiled code trusts these bounds."""
        rows = len(self)
        for group, offsets in self.offsets.items():
            if offsets.dtype != np.int64 or offsets.ndim != 1 or len(offsets) != rows + 1:
                raise ValueError(f"the offsets of {group!r} don't match the rows")
            if offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
                raise ValueError(f"the offsets of {group!r} don't rise from 0")
        for name, column in self.columns.items():
            group = _group(name)
            if group and group not in self.offsets:
                raise ValueError(f"column {name!r} has no offsets")
            expected = self.offsets[group][-1] if group else rows
            if len(column) != expected:
                raise ValueError(f"column {name!r} has {len(column)} entries, not {expected}")


def concatenate(tables: Sequence[Table]) -> Table:
    """The rows of all the tables, with the columns of the first."""
    first = tables[0]
    if len(tables) == 1:
        return first
    return Table(
        {name: np.concatenate([table[name] for table in tables]) for name in first.columns},
        {
            group: offsets_of(np.concatenate([np.diff(table.offsets[group]) for table in tables]))
            for group in first.offsets
        },
    )


def offsets_of(lengths: Array) -> Array:
    """Where each of several runs of these lengths starts, followed by their total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _group(name: str) -> str:
    return name.rpartition(".")[0]
