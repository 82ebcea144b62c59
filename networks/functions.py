"""The activation functions, by name and by index."""

import numpy as np

from cladon.networks.compiled import kernel

FUNCTIONS = ("tanh",)
TANH = FUNCTIONS.index("tanh")


@kernel
def activate(function: int, x: float) -> float:
    return float(np.tanh(x))
