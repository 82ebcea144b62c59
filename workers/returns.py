"""Checking what a user's task returns for one network."""

import decimal
import math
import numbers
from typing import Any

import numpy as np

from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import CladonError
from cladon.protocol.table import Array

_MASKED = {np.ma.MaskedArray, type(np.ma.masked)}


class BadResultError(CladonError):
    """A task returned something that can't be ranked."""


def number(value: object, what: str) -> float:
    real = value if isinstance(value, float) else real_number(value, what)
    if not -limits.SCORE <= real <= limits.SCORE:
        bound = f"within ±{limits.SCORE:g}" if math.isfinite(real) else "finite"
        raise BadResultError(f"The task returned {real} as its {what}: it must be {bound}.")
    return real


def real_number(value: Any, what: str) -> float:
    """Any real number, alone or as the one entry of an array or tensor. A masked one is NaN."""
    single = value
    if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1:
        if np.ma.is_masked(value):
            return math.nan
        is_time = getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M")
        single = None if is_time else value.item()
    if isinstance(single, numbers.Real | decimal.Decimal):
        return float(single)
    is_array = getattr(value, "shape", ())
    shown = f"an array of shape {tuple(value.shape)}" if is_array else repr(value)
    more = (
        " For more, return cladon.Result(fitness, objectives={...}, behavior=..., metrics={...})."
    )
    raise BadResultError(
        f"The task returned {shown[:80]} as its {what}, which must be one number."
        + more * (what == "fitness")
    )


def real_array(values: Any, what: str) -> Array:
    """A batch's results as bools or float64, with NaN for what is masked."""
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU
        values = values.detach().cpu()
    if isinstance(values, list | tuple) and _MASKED.intersection(map(type, values)):
        values = np.ma.stack(values)
    array = np.asarray(values)
    if array.dtype.kind == "O":
        entries = [math.nan if one is None else real_number(one, what) for one in array.flat]
        array = np.reshape(entries, array.shape)
    if array.dtype.kind not in "biuf":
        raise BadResultError(f"The task's {what} must hold real numbers, not {array.dtype}.")
    if np.ma.is_masked(values):
        return np.where(values.mask, np.nan, array)
    return array if array.dtype == bool else array.astype(np.float64, copy=False)


def behavior_vector(behavior: Any) -> Array:
    vector = real_array([] if behavior is None else behavior, "behavior").ravel()
    if not (abs(vector.astype(float)) <= limits.SCORE).all():
        raise BadResultError(
            f"The task's behavior must hold only bools or finite numbers within ±{limits.SCORE:g}."
        )
    return vector


def check_alike(objectives: dict[str, float], vector: Array, first: Description | None) -> None:
    if first is None:
        return
    if objectives.keys() != set(first.objectives):
        raise BadResultError(
            f"The task returned the objectives {list(objectives)}, but {first.objectives} for"
            " another network. Return the same ones for all."
        )
    length = first.behavior.length if first.behavior else 0
    if len(vector) != length:
        raise BadResultError(
            f"The task returned a behavior of length {len(vector)}, but of {length} for another"
            " network. Pad or sample it to one length."
        )
    if first.behavior and first.behavior.kind == "bits" and ((vector != 0) & (vector != 1)).any():
        raise BadResultError("The task returned numbers as its behavior, but bools for another.")
