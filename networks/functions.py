"""The activation functions, written once for numpy, torch and compiled code."""

from types import ModuleType
from typing import Any, get_args

from cladon.networks import elementary
from cladon.networks.compiled import kernel_part
from cladon.networks.lanes import Lanes
from cladon.protocol.encodings import Function

FUNCTIONS: tuple[str, ...] = get_args(Function)
TANH, SIGMOID, BIPOLAR_SIGMOID, SINE, GAUSSIAN, RAMP, RELU, IDENTITY = range(len(FUNCTIONS))

# Every function is bounded, so no loop of links can overflow, even in float32.
LARGEST = 1e9


def apply(function: int, x: Any, xp: ModuleType) -> Any:
    """That function of x, with `xp` as the library that x belongs to."""
    if function == TANH:
        return xp.tanh(x)
    if function == SIGMOID:
        return 0.5 + 0.5 * xp.tanh(0.5 * x)
    if function == BIPOLAR_SIGMOID:
        return xp.tanh(0.5 * x)  # 2 / (1 + e^-x) - 1
    if function == SINE:
        return xp.sin(x)
    if function == GAUSSIAN:
        return xp.exp(-x * x)
    if function == RAMP:
        return xp.clip(x, -3.0, 3.0) / 3
    if function == RELU:
        return xp.clip(x, 0.0, LARGEST)
    return xp.clip(x, -LARGEST, LARGEST)


_apply = kernel_part(apply)


@kernel_part
def activate(function: int, x: Lanes) -> Lanes:
    return _apply(function, x, elementary)
