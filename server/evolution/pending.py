"""Rows that are out with the workers, and the results that have come back for them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cladon.protocol.plan import Column
from cladon.protocol.table import Array, Table


class Pending(NamedTuple):
    rows: Table  # with ids that rise by one
    results: Table  # filled in place, in the order of the rows
    told: Array
    failed: Array

    @classmethod
    def awaiting(cls, rows: Table, columns: Mapping[str, Column]) -> Pending:
        count = len(rows)
        results = {
            name: np.zeros((count, *column.shape), column.dtype)
            for name, column in columns.items()
            if name != "id"
        }
        return cls(rows, Table(results), np.zeros(count, bool), np.zeros(count, bool))

    @property
    def first_id(self) -> int:
        return int(self.rows["id"][0])

    @property
    def complete(self) -> bool:
        return bool(self.told.all())

    def untold(self) -> Table:
        return self.rows.take(np.flatnonzero(~self.told)) if self.told.any() else self.rows

    def tell(self, results: Table) -> int:
        """Take results by id, and say how many were new. Ids alone mean that those rows failed."""
        places = results["id"] - self.first_id
        if self.told[places].any():
            new = np.flatnonzero(~self.told[places])
            results, places = results.take(new), places[new]
        if len(results.columns) == 1:
            self.failed[places] = True
        else:
            for name, column in self.results.columns.items():
                column[places] = results[name]
        self.told[places] = True
        return len(places)
