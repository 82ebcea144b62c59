"""The global settings of torch that would change a result. A process's tasks all share them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.backends import cuda, cudnn, mkldnn

_FLAGS = (
    (cudnn, "enabled", True),
    (cudnn, "deterministic", True),
    (cudnn, "benchmark", False),  # it chooses an algorithm by timing
    (mkldnn, "enabled", True),
    (cuda.matmul, "allow_bf16_reduced_precision_reduction", True),
)
# Each can round float32 to TF32 or bfloat16. NVIDIA's containers turn that on for the first.
_OPERATIONS = (cuda.matmul, cudnn.conv, mkldnn.matmul, mkldnn.conv)  # type: ignore[attr-defined]


@contextlib.contextmanager
def fixed_torch_settings() -> Iterator[None]:
    """Compute in full float32, repeatably and on one thread, and then restore the settings."""
    with contextlib.ExitStack() as restore:

        def change(setter: Callable[[Any], None], old: object, new: object) -> None:
            if old != new:
                setter(new)
                restore.callback(setter, old)

        change(torch.set_num_threads, torch.get_num_threads(), 1)
        change(torch.set_default_dtype, torch.get_default_dtype(), torch.float32)
        change(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode(), 0)
        for owner, name, value in _FLAGS:
            change(functools.partial(setattr, owner, name), getattr(owner, name), value)
        for operation in _OPERATIONS:
            restore.callback(_restore_precision, operation, operation.fp32_precision)
            operation.fp32_precision = "ieee"
        yield


def _restore_precision(operation: Any, precision: str) -> None:
    """torch shows an inherited precision as the operation's own, so inheriting is tried first."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
