"""The one gate that results pass on their way to a run."""

from collections.abc import Mapping

import numpy as np

from cladon.protocol import limits
from cladon.protocol.plan import Column
from cladon.protocol.table import Array, Table


class WrongShapeError(ValueError):
    """The results as a whole aren't what was asked for."""


def judge(results: Table, ids: Array, columns: Mapping[str, Column]) -> Array:
    """Which rows are sound. `ids` are those that were sent, and `columns` what they should gain."""
    if results.columns.keys() != columns.keys() or results.offsets:
        raise WrongShapeError(f"expected columns {sorted(columns)}, got {sorted(results.columns)}")
    for name, (dtype, shape) in columns.items():
        column = results[name]
        if column.dtype != dtype or column.shape != (len(ids), *shape):
            raise WrongShapeError(
                f"expected {name} as {np.dtype(dtype)} {(len(ids), *shape)},"
                f" got {column.dtype} {column.shape}"
            )
    if (results["id"] != ids).any():
        raise WrongShapeError("the ids aren't those that were sent")
    if "modules" in results:
        modules = results["modules"]
        if modules.min() < 0 or modules.max() >= modules.shape[1]:
            raise WrongShapeError("a module's number is out of range")
    sound = np.ones(len(ids), bool)
    for column in results.columns.values():
        if column.dtype.kind == "f":
            within = abs(column) <= limits.SCORE  # false for NaN
            sound &= within if within.ndim == 1 else within.all(axis=1)
    return sound
