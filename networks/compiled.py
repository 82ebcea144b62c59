"""The one way in which Cladon compiles a hot loop."""

import contextlib
from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., object])

# Casts for use inside kernels. An unsigned index spares numba its test for a negative one.
signed = cast(Callable[[int], int], np.int64)
unsigned = cast(Callable[[int], int], np.uint64)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL while it runs."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with contextlib.suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled.enable_caching()
    return cast(Function, compiled)


def kernel_part(function: Function) -> Function:
    """Compile into the kernels that call it. Python can't call it, and it can't allocate.

    In return it counts no references, so passing and slicing arrays is nearly free.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", **options))


def kernel_view(function: Function) -> Function:
    """A part that returns a slice of an array, which numba allows only if it is pasted in."""
    return cast(Function, numba.njit(function, inline="always"))
