"""Graph genomes as CPPNs, with the optional locality seed (Verbancsics and Stanley 2011)."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from cladon.networks.functions import BIPOLAR_SIGMOID, GAUSSIAN
from cladon.networks.hyperneat import CppnLayout
from cladon.networks.images import ImageLayout
from cladon.networks.ragged import keep
from cladon.protocol.description import Description
from cladon.protocol.encodings import GraphSettings, HyperNeat
from cladon.protocol.graph import FIRST_OUTPUT, ends, innovation
from cladon.protocol.images import AXES
from cladon.protocol.table import Array, Table
from cladon.server.evolution.variation import topology
from cladon.server.evolution.variation.graph import GraphVariation


class CppnVariation(GraphVariation):
    """The inputs are two positions of `axes` coordinates each, and then a constant 1."""

    def __init__(
        self,
        settings: GraphSettings,
        axes: int,
        outputs: int,
        expressions: Sequence[int],
        locality: Sequence[int],
    ) -> None:
        super().__init__(settings, 2 * axes + 1, outputs)
        self._axes, self._locality = axes, np.unique(np.array(locality, np.int64))
        self._expressions = FIRST_OUTPUT + np.array(expressions, np.int64)

    def minimal(self, count: int, rng: Generator) -> Table:
        genomes = super().minimal(count, rng)
        return self._seed_locality(genomes) if len(self._locality) else genomes

    def _seed_locality(self, genomes: Table) -> Table:
        """Feed the expression outputs with a Gaussian of the difference along each chosen axis.

        A link is then expressed where the Gaussians average over a half. With one axis, that is
        where its ends are less than 0.83 apart.
        """
        axes, outputs, count = self._locality, self._expressions, len(genomes)
        _, target = ends(genomes["links.innovation"])
        genomes = keep(genomes, "links", ~np.isin(target, outputs))
        seeded = np.isin(genomes["nodes.id"], outputs)
        functions = np.where(seeded, np.uint8(BIPOLAR_SIGMOID), genomes["nodes.function"])
        biases = np.where(seeded, 0, genomes["nodes.bias"])
        genomes = genomes.with_columns({"nodes.function": functions, "nodes.bias": biases})

        ids = topology.split_ids(innovation(axes, outputs[:1]))[:, 0]
        rows = np.arange(count).repeat(len(ids))
        gaussians = np.full(len(rows), GAUSSIAN)
        genomes = topology.with_nodes(
            genomes, rows, np.tile(ids, count), gaussians, np.ones(len(rows))
        )
        links: list[tuple[Array, float]] = [
            (innovation(axes, ids), 1),
            (innovation(axes + self._axes, ids), -1),
            (innovation(ids[:, None], outputs).ravel(), 2 / len(axes)),
            (innovation(np.array([2 * self._axes]), outputs), -1),
        ]
        innovations = np.concatenate([numbers for numbers, _ in links])
        weights = np.concatenate([np.full(len(numbers), weight) for numbers, weight in links])
        rows = np.arange(count).repeat(len(weights))
        return topology.with_links(
            genomes, rows, np.tile(innovations, count), np.tile(weights, count)
        )


def hyperneat_variation(settings: HyperNeat, task: Description) -> CppnVariation:
    if task.layers:
        images = ImageLayout(task.layers, settings.multi_spatial)
        return CppnVariation(settings, AXES, images.outputs, images.expressions, settings.locality)
    layout = CppnLayout(settings, task)
    return CppnVariation(
        settings, layout.substrate.axes, layout.outputs, layout.expressions, settings.locality
    )
