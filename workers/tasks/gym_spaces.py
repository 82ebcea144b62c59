"""Gymnasium's observations as a network's inputs, and its outputs as actions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from cladon.protocol import limits
from cladon.protocol.errors import OptionError
from cladon.protocol.table import Array


def observer(space: spaces.Space[Any]) -> tuple[int, Callable[[Any], Any] | None]:
    """The number of inputs, and how an observation becomes them unless it does as it is."""
    if not space.is_np_flattenable:
        raise OptionError(f"The gym task needs observations of a fixed size, not {space}.")
    if (size := spaces.flatdim(space)) > limits.INPUTS_AND_OUTPUTS:
        sides = space.shape or ()
        shape = f"{' x '.join(map(str, sides))} = " if len(sides) > 1 else ""
        raise OptionError(
            f"This environment's observations have {shape}{size:,} values, and a network takes at"
            f" most {limits.INPUTS_AND_OUTPUTS:,}. Register a variant with smaller ones, such as"
            " one under Gymnasium's ResizeObservation and GrayscaleObservation wrappers."
        )
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return space.shape[0], None
    return size, lambda observation: spaces.flatten(space, observation)


def actor(space: spaces.Space[Any]) -> tuple[int, Callable[[Array], Any]]:
    """The number of outputs, and how they become an action."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return int(space.n), lambda outputs: start + int(outputs.argmax())
    if isinstance(space, spaces.MultiDiscrete):
        cuts = space.nvec.cumsum()[:-1]
        return int(space.nvec.sum()), lambda outputs: (
            space.start
            + np.reshape([part.argmax() for part in np.split(outputs, cuts)], space.shape)
        ).astype(space.dtype)
    if isinstance(space, spaces.MultiBinary):
        return math.prod(space.shape), lambda out: (out > 0).astype(np.int8).reshape(space.shape)
    if isinstance(space, spaces.Box):
        return math.prod(space.shape), _scaling(space)
    raise OptionError(f"The gym task needs actions in a box or discrete space, not {space}.")


def _scaling(space: spaces.Box) -> Callable[[Array], Array]:
    """From -1 and 1 onto the bounds. An action with an infinite bound is only clipped."""
    low, high = space.low.astype(float), space.high.astype(float)
    bounded = np.isfinite(low) & np.isfinite(high)
    bottom, top = np.where(bounded, low, -1), np.where(bounded, high, 1)
    middle, reach = bottom / 2 + top / 2, top / 2 - bottom / 2
    whole = np.issubdtype(space.dtype, np.integer)

    def scale(outputs: Array) -> Array:
        action = np.minimum(np.maximum(middle + reach * outputs.reshape(low.shape), low), high)
        scaled: Array = (np.rint(action) if whole else action).astype(space.dtype)
        return scaled

    return scale
