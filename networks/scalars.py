"""What the function table asks of numpy or torch, for single numbers in compiled code."""

import math
from math import exp, sin

from cladon.networks.compiled import kernel_part

__all__ = ["clip", "exp", "sin", "tanh"]


@kernel_part
def clip(x: float, low: float, high: float) -> float:
    return low if x < low else high if x > high else x


@kernel_part
def tanh(x: float) -> float:
    # One exponential is much quicker than the C library's tanh, but loses digits near 0.
    if abs(x) < 0.01:
        return math.tanh(x)
    decay = exp(-2 * min(abs(x), 20.0)) if x == x else x
    return math.copysign((1 - decay) / (1 + decay), x)
