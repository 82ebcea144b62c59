"""The few habits that keep torch quick, and a genome's result the same in any batch."""

import torch
from torch import Tensor

# torch takes the last few elements of an array through scalar code, which rounds differently. Two
# axes whose lengths are multiples of this leave no such elements to whichever genome comes last.
ALIGNMENT = 8


def aligned(length: int, multiple: int = ALIGNMENT) -> int:
    return -(-length // multiple) * multiple


def bipolar_sigmoid_(x: Tensor) -> Tensor:
    """tanh(x / 2), in place. On a CPU, torch's own tanh takes several times as long."""
    return torch.add(x.new_full((), -1), x.sigmoid_(), alpha=2, out=x)
