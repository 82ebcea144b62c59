"""The few habits that keep torch quick, and a genome's result the same in any batch."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor

# torch takes the last few elements of an array through scalar code, which rounds differently. Two
# axes whose lengths are multiples of this leave no such elements to whichever genome comes last.
ALIGNMENT = 8

_OUT_OF_MEMORY = ("allocate memory", "ALLOC_FAILED", "out of memory")


def aligned(length: int, multiple: int = ALIGNMENT) -> int:
    return -(-length // multiple) * multiple


def bipolar_sigmoid_(x: Tensor) -> Tensor:
    """tanh(x / 2), in place. On a CPU, torch's own tanh takes several times as long."""
    return torch.add(x.new_full((), -1), x.sigmoid_(), alpha=2, out=x)


@contextlib.contextmanager
def device_faults_as_memory_errors() -> Iterator[None]:
    """After a MemoryError, a batch is split and then goes elsewhere. No genome is blamed."""
    try:
        yield
    except RuntimeError as error:
        of_device = isinstance(error, torch.OutOfMemoryError | torch.AcceleratorError)
        if not (of_device or any(words in str(error) for words in _OUT_OF_MEMORY)):
            raise
        raise MemoryError(str(error)) from None
