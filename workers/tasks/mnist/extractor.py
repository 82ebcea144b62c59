"""Running the painted layers of a batch of networks on the same images."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cladon.protocol.images import SIDE, Architecture
from cladon.workers.tasks.mnist.painting import Stage
from cladon.workers.tasks.mnist.tensors import aligned, bipolar_sigmoid_

CONTRAST = 1.275 / 255  # LeNet-5's, between ink and background

# Images times networks in one block: what a CPU's cache holds, or what keeps a GPU busy.
_CPU_CONVOLUTIONS, _GPU_CONVOLUTIONS = 2**7, 2**12
_DENSE_IMAGES = 2**11


class Extractor:
    """Inside, a neuron's output is tanh(x / 2): its height and slope are moved into the weights."""

    def __init__(
        self, stages: Sequence[Stage], shape: Architecture, mean: Tensor, dtype: torch.dtype
    ) -> None:
        """`mean` is the mean image. Unless it is taken away, one class tends to win everywhere."""
        self._mean = mean
        self._count, self._dtype, self._side = len(stages[0].weight), dtype, shape.layers[0].side
        self._convolutions: list[tuple[Tensor, Tensor]] = []
        self._dense: list[tuple[Tensor, Tensor]] = []
        for index, ((weight, bias), layer) in enumerate(
            zip(stages, shape.layers[1:], strict=False)
        ):
            weight = (weight * (2 * shape.slope * (shape.height if index else 1))).to(dtype)
            bias = (bias * (2 * shape.slope)).to(dtype)
            if layer.kernel:
                kernels = weight.view(self._count * layer.maps, -1, layer.kernel, layer.kernel)
                kernels = kernels.to(memory_format=torch.channels_last)
                self._convolutions.append((kernels, bias.flatten()))
            else:
                self._dense.append((weight, bias[..., None]))

    def __call__(self, pixels: Tensor) -> Tensor:
        """The last layer, from -1 to 1: float32 (networks, neurons, images)."""
        blocks = []
        for block in torch.split(pixels, _DENSE_IMAGES):
            *_, last = self.layers(block)
            blocks.append(last[..., : len(block)])
        return torch.cat(blocks, dim=2).float()

    def plain(self) -> list[tuple[Tensor, Tensor]]:
        """The first network's layers as tanh(weight x + bias), on pixels less their mean."""
        layers = [
            (kernels.chunk(self._count)[0], bias.chunk(self._count)[0])
            for kernels, bias in self._convolutions
        ]
        layers += [(weight[0], bias[0, :, 0]) for weight, bias in self._dense]
        return [
            (weight.float() * (1 if index else CONTRAST) / 2, bias.float() / 2)
            for index, (weight, bias) in enumerate(layers)
        ]

    def inputs(self, pixels: Tensor) -> Tensor:
        """uint8 (images, 28, 28) as (images, 1, side, side), with blanks added for alignment."""
        margin, blanks = (self._side - SIDE) // 2, aligned(len(pixels)) - len(pixels)
        centred = ((pixels - self._mean) * CONTRAST).to(self._dtype)
        return functional.pad(centred, (margin, margin, margin, margin, 0, blanks))[:, None]

    def layers(self, pixels: Tensor) -> Iterator[Tensor]:
        """The fully connected layers, each as (networks, neurons, aligned images)."""
        images = self.inputs(pixels)
        if self._convolutions:
            budget = _CPU_CONVOLUTIONS if images.is_cpu else _GPU_CONVOLUTIONS
            blocks = torch.split(images, aligned(budget // self._count))
            maps = torch.cat([[*self.convolved(block)][-1].flatten(1) for block in blocks])
            values = maps.view(len(images), self._count, -1).permute(1, 2, 0)
        else:
            values = images.flatten(1).T.contiguous()
        for weight, bias in self._dense:
            values = bipolar_sigmoid_((weight @ values).add_(bias))
            yield values

    def convolved(self, images: Tensor) -> Iterator[Tensor]:
        """The convolutional layers, each as (images, networks * maps, side, side)."""
        maps = images.to(memory_format=torch.channels_last)
        for index, (kernels, bias) in enumerate(self._convolutions):
            sums = functional.conv2d(maps, kernels, bias, groups=self._count if index else 1)
            # The mean comes before the rest of the activation, which then has a quarter to do.
            maps = functional.avg_pool2d(sums.sigmoid_(), 2)
            yield torch.add(maps.new_full((), -1), maps, alpha=2, out=maps)
