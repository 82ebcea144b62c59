"""Checking what a user's task returns for one network."""

import math
from typing import Any

import numpy as np

from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import CladonError
from cladon.protocol.table import Array


class BadResultError(CladonError):
    """A task returned something that can't be ranked."""


def number(value: object, what: str) -> float:
    real = value if isinstance(value, float) else real_number(value, what)
    if not -limits.SCORE <= real <= limits.SCORE:
        bound = f"within ±{limits.SCORE:g}" if math.isfinite(real) else "finite"
        raise BadResultError(f"The task returned {real} as its {what}: it must be {bound}.")
    return real


def real_number(value: Any, what: str) -> float:
    # By way of item(), so that a torch tensor or an array of one number will do.
    single = value.item() if hasattr(value, "item") and np.prod(value.shape) == 1 else value
    if isinstance(single, int | float):
        return float(single)
    shown = f"an array of shape {tuple(value.shape)}" if hasattr(value, "shape") else repr(value)
    more = (
        " For more, return cladon.Result(fitness, objectives={...}, behavior=..., metrics={...})."
    )
    raise BadResultError(
        f"The task returned {shown[:80]} as its {what}, which must be one number."
        + more * (what == "fitness")
    )


def behavior_vector(behavior: Any) -> Array:
    vector = np.ravel([] if behavior is None else behavior)
    if vector.dtype.kind not in "biuf" or not (abs(vector.astype(float)) <= limits.SCORE).all():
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
