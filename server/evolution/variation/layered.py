"""The layered encoding's five mutations (Clune et al. 2013).

Each kernel changes int8 genes (networks, genes) in place. `layers` holds the layers' sizes, and
`starts` the first gene of the links that leave each layer, followed by the number of genes.
"""

import math

import numpy as np
from numpy.random import Generator

from cladon.networks.compiled import kernel
from cladon.protocol.description import Description
from cladon.protocol.encodings import Layered
from cladon.protocol.table import Array, Table, offsets_of


class LayeredVariation:
    columns = ("links", "biases")

    def __init__(self, settings: Layered, task: Description) -> None:
        self._settings = settings
        self._layers = np.array(settings.layers(task))
        self._starts = offsets_of(self._layers[:-1] * self._layers[1:])

    def create(self, count: int, rng: Generator) -> Table:
        settings, possible = self._settings, self._starts[-1]
        # By default, the share that 20 to 100 links are of the retina's 106.
        fewest, most = settings.initial_links or np.rint(np.array([20, 100]) * possible / 106)
        wanted = rng.integers(fewest, most, count, endpoint=True)
        links = rng.integers(1, len(settings.weights), (count, possible), np.int8, endpoint=True)
        links *= np.arange(possible) < wanted[:, None]
        biases = rng.integers(0, len(settings.biases), (count, self._layers[1:].sum()), np.int8)
        return Table({"links": rng.permuted(links, axis=1), "biases": biases})

    def mutate(self, parents: Table, rng: Generator) -> Table:
        settings = self._settings
        links, biases = parents["links"].copy(), parents["biases"].copy()
        _mutate_links(
            links,
            self._layers,
            self._starts,
            len(settings.weights),
            np.array(
                [
                    settings.weight_changes,
                    settings.move_link,
                    settings.add_link,
                    settings.remove_link,
                ],
                np.float64,
            ),
            rng,
        )
        redrawn = rng.random(biases.shape, np.float32) < settings.change_bias
        biases[redrawn] = rng.integers(0, len(settings.biases), redrawn.sum(), np.int8)
        return Table({"links": links, "biases": biases})


class ContinuousVariation(LayeredVariation):
    """The same links, with weights and biases that take Gaussian steps."""

    def create(self, count: int, rng: Generator) -> Table:
        shapes = super().create(count, rng)
        links, biases = np.zeros(shapes["links"].shape), np.zeros(shapes["biases"].shape)
        self._draw(links, shapes["links"] != 0, self._settings.weights, rng)
        self._draw(biases, np.ones(biases.shape, bool), self._settings.biases, rng)
        return Table({"links": links, "biases": biases})

    def mutate(self, parents: Table, rng: Generator) -> Table:
        s, links, biases = self._settings, parents["links"].copy(), parents["biases"].copy()
        present = links != 0
        rate = s.weight_changes / np.maximum(1, present.sum(axis=1, keepdims=True))
        self._step(links, present & (rng.random(links.shape) < rate), s.weights, rng)
        self._step(biases, rng.random(biases.shape) < s.change_bias, s.biases, rng)
        layout = self._layers, self._starts, 1
        _mutate_links(links, *layout, np.array([0.0, s.move_link, 0, s.remove_link]), rng)
        absent = links == 0
        _mutate_links(links, *layout, np.array([0.0, 0, s.add_link, 0]), rng)
        self._draw(links, absent & (links != 0), s.weights, rng)
        return Table({"links": links, "biases": biases})

    @staticmethod
    def _draw(genes: Array, chosen: Array, allowed: list[float], rng: Generator) -> None:
        """From the middle quarter of the range, which leaves room to grow."""
        middle, reach = (min(allowed) + max(allowed)) / 2, (max(allowed) - min(allowed)) / 8
        genes[chosen] = rng.uniform(middle - reach, middle + reach, chosen.sum())

    def _step(self, genes: Array, chosen: Array, allowed: list[float], rng: Generator) -> None:
        stepped = genes[chosen] + rng.normal(0, self._settings.sigma, chosen.sum())
        genes[chosen] = stepped.clip(min(allowed), max(allowed))


def layered_variation(settings: Layered, task: Description) -> LayeredVariation:
    return (ContinuousVariation if settings.continuous else LayeredVariation)(settings, task)


@kernel
def _mutate_links(
    links: Array, layers: Array, starts: Array, choices: int, rates: Array, rng: Generator
) -> None:
    weight_changes, move, add, remove = rates[0], rates[1], rates[2], rates[3]
    present = np.empty(links.shape[1] + 1, np.int64)
    for network in range(len(links)):
        genes = links[network]
        count = np.uint64(0)
        for place in range(len(genes)):
            present[count] = place
            count += np.uint64(genes[place] != 0)
        size = int(count)
        if size:
            step_weights(genes, present, size, weight_changes / size, choices, rng)
            # Trying the links in random order and stopping at the first moves a uniform one.
            if rng.random() >= (1 - move) ** size:
                link = _below(size, rng)
                present[link] = move_link(genes, present[link], layers, starts, rng)
        if rng.random() < add:
            present[size] = add_link(genes, starts, choices, rng)
            size += present[size] >= 0
        if rng.random() < remove and size:
            genes[present[_below(size, rng)]] = 0


@kernel
def step_weights(
    genes: Array, present: Array, size: int, rate: float, choices: int, rng: Generator
) -> None:
    """Move each of the first `size` present links one step along the weights, at that rate."""
    if rate <= 0:
        return
    # Geometric skips cost a draw for each change, and not one for each link.
    scale = 1 / math.log1p(-rate) if rate < 1 else 0.0
    link = math.log(1 - rng.random()) * scale
    while link < size:
        place = present[int(link)]
        genes[place] = max(1, min(choices, genes[place] + 2 * _below(2, rng) - 1))
        link = int(link) + 1 + math.log(1 - rng.random()) * scale


@kernel
def move_link(genes: Array, place: int, layers: Array, starts: Array, rng: Generator) -> int:
    """Move one end of a link to a free neuron of its layer, if there is one. Returns its place."""
    layer = 0
    while starts[layer + 1] <= place:
        layer += 1
    sources, targets = layers[layer], layers[layer + 1]
    source = (place - starts[layer]) % sources
    if _below(2, rng):
        free = _free_place(genes, place - source, sources, 1, rng)
    else:
        free = _free_place(genes, starts[layer] + source, targets, sources, rng)
    if free < 0:
        return place
    genes[free], genes[place] = genes[place], 0
    return free


@kernel
def add_link(genes: Array, starts: Array, choices: int, rng: Generator) -> int:
    """Link free ends in a uniform pair of layers. Returns the place, or -1 if that pair is full."""
    layer = _below(len(starts) - 1, rng)
    free = _free_place(genes, starts[layer], starts[layer + 1] - starts[layer], 1, rng)
    if free >= 0:
        genes[free] = 1 + _below(choices, rng)
    return free


@kernel
def _free_place(genes: Array, first: int, count: int, stride: int, rng: Generator) -> int:
    """A uniform choice among the empty ones of `count` places, or -1."""
    free = 0
    for index in range(count):
        free += genes[first + index * stride] == 0
    skip = _below(free, rng)
    for index in range(count):
        skip -= genes[first + index * stride] == 0
        if skip < 0:
            return first + index * stride
    return -1


@kernel
def _below(bound: int, rng: Generator) -> int:
    return int(rng.random() * bound)
