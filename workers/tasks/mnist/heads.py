"""Training the heads of a batch of networks side by side, by backpropagation and Adam.

A head is `height * f(W2 f(W1 x + b1) + b2)` with f the bipolar sigmoid: the layers that were cut
off, with their slopes moved into the weights. It learns to give 1 for the class and -1 elsewhere,
on the squared error. Arrays are (networks, neurons, images).
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from cladon.protocol.images import CLASSES, Architecture
from cladon.protocol.table import Array
from cladon.workers.tasks.mnist.tensors import ALIGNMENT, aligned, bipolar_sigmoid_

RATE = 0.003
MOMENTUM, DECAY = 0.9, 0.999  # Adam's betas
SMALLEST_DEVIATION = 1e-3  # added to a feature's own, so that a constant one stays 0

FULL_EPOCHS, FULL_BATCH, FULL_RATE = 20, 256, 0.02  # for the whole training set
RIDGE = 0.2  # added to the correlations' eigenvalues when those features are whitened


class Start(NamedTuple):
    """The weights from which every head of a run starts. The last columns are the biases."""

    first: Array  # (hidden, features + 1)
    second: Array  # (classes, hidden + 1)
    height: float

    @classmethod
    def draw(cls, shape: Architecture, rng: np.random.Generator) -> Self:
        features, hidden = (layer.maps for layer in shape.layers[-3:-1])
        first = rng.uniform(-1, 1, (hidden, features + 1)) / math.sqrt(features)
        second = rng.uniform(-1, 1, (CLASSES, hidden + 1)) / math.sqrt(hidden)
        return cls(first, second, shape.height)


class Heads:
    def __init__(self, start: Start, features: Tensor, dtype: torch.dtype) -> None:
        """`features` are those of the training images, and set the standardisation."""
        self._height, self._dtype, self._steps = start.height, dtype, 0
        self._mean = features.mean(dim=2, keepdim=True)
        deviation = (features - self._mean).square_().mean(dim=2, keepdim=True).sqrt_()
        self._scale = 1 / (deviation + SMALLEST_DEVIATION)
        self._whitening: Tensor | None = None

        # bfloat16 is multiplied in pairs, so both widths are even. One more hidden neuron is held
        # at 1 for the outputs' biases: it is so saturated that it never learns.
        (hidden, inputs), count = start.first.shape, len(features)
        self._hidden = hidden
        first = np.zeros((count, aligned(hidden + 1, 2), aligned(inputs, 2)), np.float32)
        second = np.zeros((count, CLASSES, first.shape[1]), np.float32)
        first[:, :hidden, :inputs], second[..., : hidden + 1] = start.first, start.second
        first[:, hidden, inputs - 1] = 100
        used = first.size + second.size
        flat = np.zeros(aligned(used, ALIGNMENT**2), np.float32)
        flat[:used] = np.concatenate([first, second], axis=None)

        def layers(flat: Tensor) -> tuple[Tensor, Tensor]:
            return flat[: first.size].view(first.shape), flat[first.size : used].view(second.shape)

        # Adam works in float32, on all the weights at once. The products use `dtype`.
        self._weights = torch.tensor(flat, device=features.device)
        self._gradient, self._momentum, self._root = self._weights.new_zeros(3, len(flat))
        self._squares = torch.full_like(self._weights, 1e-16)
        self._rounded, self._rounded_gradient = self._weights.to(dtype), self._gradient.to(dtype)
        self._layers, self._gradients = layers(self._rounded), layers(self._rounded_gradient)

    def train(self, features: Tensor, labels: Tensor, epochs: int) -> Self:
        """One step on all the images in each epoch."""
        inputs = self._inputs(features)
        transposed, targets = inputs.mT.contiguous(), self._targets(labels)
        for _ in range(epochs):
            self._step(inputs, transposed, targets, RATE)
        return self

    def train_fully(self, features: Tensor, labels: Tensor, rng: np.random.Generator) -> Self:
        """Shuffled minibatches at a rate that falls to 0, for more images than one step suits.

        The features are whitened first, as a CPPN makes many that are nearly alike. That is a
        linear map, so it changes how fast a head learns and not what it can express.
        """
        standard = self._standard(features)
        values, vectors = torch.linalg.eigh(standard @ standard.mT / len(labels))
        self._whitening = vectors * (values[:, None] + RIDGE).rsqrt() @ vectors.mT
        transposed, targets = self._inputs(features).mT.contiguous(), self._targets(labels)
        steps = FULL_EPOCHS * math.ceil(len(labels) / FULL_BATCH)
        for _ in range(FULL_EPOCHS):
            order = torch.as_tensor(rng.permutation(len(labels)), device=labels.device)
            for batch in torch.split(order, FULL_BATCH):
                some = transposed.index_select(1, batch)
                self._step(some.mT, some, targets[:, batch], FULL_RATE * (1 - self._steps / steps))
        return self

    def __call__(self, features: Tensor) -> Tensor:
        """The outputs over their height: float32 (networks, classes, images)."""
        return self._forward(self._inputs(features))[1][..., : features.shape[2]].float()

    def plain(self) -> list[tuple[Tensor, Tensor]]:
        """The first head's layers as tanh(weight x + bias), on the features as they come."""
        first, second = (layer[0].float() / 2 for layer in self._layers)
        width = self._mean.shape[1]
        weight = (
            first[:, :width] if self._whitening is None else first[:, :width] @ self._whitening[0]
        )
        weight = weight * self._scale[0].T
        bias = first[:, width] - (weight @ self._mean[0])[:, 0]
        hidden = self._hidden
        return [(weight[:hidden], bias[:hidden]), (second[:, :hidden], second[:, hidden])]

    def _standard(self, features: Tensor) -> Tensor:
        standard = (features - self._mean).mul_(self._scale)
        return standard if self._whitening is None else self._whitening @ standard

    def _inputs(self, features: Tensor) -> Tensor:
        """Standardised, with a row of ones. An image added for alignment is 0, and has no error."""
        count, width, images = features.shape
        shape = count, self._layers[0].shape[2], aligned(images)
        inputs = features.new_zeros(shape, dtype=self._dtype)
        inputs[:, :width, :images] = self._standard(features)
        inputs[:, width, :images] = 1
        return inputs

    def _targets(self, labels: Tensor) -> Tensor:
        targets = labels.new_zeros((CLASSES, aligned(len(labels))), dtype=self._dtype)
        right = torch.arange(CLASSES, device=labels.device)[:, None] == labels
        targets[:, : len(labels)] = (2 * right - 1) / self._height
        return targets

    def _forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = bipolar_sigmoid_(torch.bmm(self._layers[0], inputs))
        return hidden, bipolar_sigmoid_(torch.bmm(self._layers[1], hidden))

    def _step(self, inputs: Tensor, transposed: Tensor, targets: Tensor, rate: float) -> None:
        """Constant factors are left out of the gradients, since Adam divides them out."""
        hidden, outputs = self._forward(inputs)
        error = _back_through(outputs - targets, outputs)
        torch.bmm(error, hidden.mT, out=self._gradients[1])
        error = _back_through(torch.bmm(self._layers[1].mT, error), hidden)
        torch.bmm(error, transposed, out=self._gradients[0])

        # Newer squares are weighted up, which spares a pass to weight the older ones down.
        self._steps += 1
        fading, gradient = DECAY**self._steps, self._gradient.copy_(self._rounded_gradient)
        self._momentum.lerp_(gradient, 1 - MOMENTUM)
        self._squares.addcmul_(gradient, gradient, value=(1 - DECAY) / fading)
        size = rate * math.sqrt(1 / fading - 1) / (1 - MOMENTUM**self._steps)
        root = torch.rsqrt(self._squares, out=self._root)
        self._rounded.copy_(self._weights.addcmul_(self._momentum, root, value=-size))


def _back_through(error: Tensor, values: Tensor) -> Tensor:
    """The error times the slope at those values. Both are overwritten."""
    return error.addcmul_(error, values.mul_(values), value=-1)
