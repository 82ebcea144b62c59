"""Image networks the slow way: one link at a time, and torch.nn trained by autograd."""

import itertools
import math

import numpy as np
import torch
from torch import nn

from cladon.networks.images import FEATURE_SPREAD, THRESHOLD
from cladon.networks.network import Network
from cladon.workers.tasks.mnist.heads import RATE


def neurons(maps, side, z):
    def at(index, count):
        return 2 * index / (count - 1) - 1 if count > 1 else 0

    places = itertools.product(range(maps), range(side), range(side))
    return [[at(x, side), at(y, side), FEATURE_SPREAD * at(f, maps), z] for f, y, x in places]


def neuron_weights(painters, index, stage, target):
    """One neuron's weights and bias, by asking the CPPN for each link in turn."""
    cppn, layers, settings = (
        Network(painters.cppns(), index),
        painters.layout.layers,
        painters.settings,
    )
    below, above = layers[stage : stage + 2]
    z, next_z = (2 * layer / (len(layers) - 1) - 1 for layer in (stage, stage + 1))
    own = neurons(above.maps, 1 if above.kernel else above.side, next_z)[target]
    sets, which = (len(layers) - 1, stage) if settings.multi_spatial else (1, 0)
    weights = []
    for source in neurons(below.maps, above.kernel or below.side, z):
        weight, expression = cppn([*source, *own, 1])[2 * which : 2 * which + 2]
        weights.append(min(1, max(-1, weight)) if expression > THRESHOLD else 0)
    bias = min(1, max(-1, cppn([*own, 0, 0, 0, 0, 1])[2 * sets + which]))
    length = max(math.hypot(*weights), 1e-6)
    return np.array(weights) * settings.weight_scale / length, bias * settings.bias_scale


class Squash(nn.Module):
    def __init__(self, height, slope):
        super().__init__()
        self.height, self.slope = height, slope

    def forward(self, x):
        x = torch.tanh(self.slope * x)
        return x if self.height == 1 else self.height * x


def loaded(module, weight, bias):
    with torch.no_grad():
        module.weight.copy_(torch.as_tensor(weight).reshape(module.weight.shape))
        module.bias.copy_(torch.as_tensor(bias))
    return module


def extractor(weights_and_biases, shape, mean):
    """A model of images (n, 1, 28, 28) with pixels from 0 to 255."""
    modules = []
    for (weight, bias), (below, layer) in zip(
        weights_and_biases, itertools.pairwise(shape.layers), strict=False
    ):
        squash = Squash(shape.height, shape.slope)
        if layer.kernel:
            convolution = loaded(nn.Conv2d(below.maps, layer.maps, layer.kernel), weight, bias)
            modules += [convolution, squash, nn.AvgPool2d(2)]
        else:
            modules += [nn.Flatten(), loaded(nn.Linear(*weight.shape[::-1]), weight, bias), squash]
    margin, model = nn.ZeroPad2d((shape.layers[0].side - 28) // 2), nn.Sequential(*modules)
    return lambda pixels: model.to(pixels.device)(margin((pixels - mean) * (1.275 / 255)))


def trained_head(start, features, labels, epochs):
    """A model of features (n, width)."""
    first, second = (
        loaded(nn.Linear(w.shape[1] - 1, len(w)), w[:, :-1], w[:, -1])
        for w in (start.first, start.second)
    )
    head = nn.Sequential(first, Squash(1, 0.5), second, Squash(start.height, 0.5))
    head.to(features.device)
    mean, deviation = features.mean(0), features.std(0, correction=0) + 1e-3
    inputs, targets = (features - mean) / deviation, nn.functional.one_hot(labels, 10) * 2.0 - 1
    adam = torch.optim.Adam(head.parameters(), RATE)
    for _ in range(epochs):
        adam.zero_grad()
        nn.functional.mse_loss(head(inputs), targets, reduction="sum").backward()
        adam.step()
    return lambda others: head((others - mean) / deviation).detach()


def composite_fitness(outputs, labels):
    """Of outputs (images, classes)."""
    guesses, total = outputs.argmax(axis=1), 0.0
    for digit in range(10):
        said, truth = guesses == digit, labels == digit
        for among in (truth, ~truth, said, ~said, truth | ~truth):
            total += (said == truth)[among].mean() / 10 if among.any() else 0
    error = ((outputs - (2 * np.eye(10)[labels] - 1)) ** 2).mean()
    return total + (guesses == labels).mean() + 1 / (1 + error)
