"""A finished image network, whose painted and trained weights its run stores as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cladon.protocol.table import Array

_PREFIX = "network_"


def as_arrays(mean: Array, margin: int, layers: Sequence[tuple[Array, Array]]) -> dict[str, Array]:
    """Each layer is tanh(weight x + bias), on pixels less `mean` with `margin` zeros around them.

    A weight with four axes is a convolution's, after which comes the mean of each 2 x 2 block.
    """
    arrays = {"mean": mean, "margin": np.array([margin])}
    for index, (weight, bias) in enumerate(layers):
        arrays |= {f"layer{index}_weight": weight, f"layer{index}_bias": bias}
    return {_PREFIX + name: np.ascontiguousarray(array) for name, array in arrays.items()}


def is_stored(arrays: Mapping[str, Array]) -> bool:
    return f"{_PREFIX}mean" in arrays


class ImageCircuit:
    state = 0

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        own = {k.removeprefix(_PREFIX): v for k, v in arrays.items() if k.startswith(_PREFIX)}
        self._margin = int(own.pop("margin")[0])
        self.tensors = own
        weights = [own[f"layer{index}_weight"] for index in range(len(own) // 2)]
        self._convolves = [weight.ndim == 4 for weight in weights]
        self.input_shape: tuple[int, ...] = own["mean"].shape
        self.outputs = len(weights[-1])

    def forward(self, xp: Any, tensors: Mapping[str, Any], x: Any, state: Any) -> tuple[Any, Any]:
        x = xp.unsqueeze(x - tensors["mean"], 1)
        for index, convolves in enumerate(self._convolves):
            weight, bias = tensors[f"layer{index}_weight"], tensors[f"layer{index}_bias"]
            if convolves:
                sums = xp.conv2d(x, weight, bias, padding=0 if index else self._margin)
                x = xp.avg_pool2d(xp.tanh(sums), 2)
            else:
                x = xp.tanh(xp.linear(xp.flatten(x, 1), weight, bias))
        return x, state
