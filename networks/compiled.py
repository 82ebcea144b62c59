"""The one way in which Cladon compiles a hot loop."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL while it runs."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
