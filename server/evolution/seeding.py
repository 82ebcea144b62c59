"""The first population: random, or the networks of `start_from` and their mutants."""

import numpy as np
from numpy.random import Generator

from cladon.protocol.errors import InputError
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table, concatenate
from cladon.server.evolution.transcription import (
    genome_of,
)
from cladon.server.evolution.variation import Variation


def first_genomes(plan: Plan, variation: Variation, rng: Generator) -> Table:
    size = plan.settings.algorithm.population
    if not plan.settings.start_from:
        return variation.create(size, rng)
    genomes = []
    for index, network in enumerate(plan.settings.start_from):
        try:
            genomes.append(genome_of(network, plan, variation))
        except InputError as error:
            raise InputError(f"start_from[{index}] {error}") from None
    given = concatenate(genomes)
    parents = given.take(np.arange(size - len(given)) % len(given))
    return concatenate([given, variation.mutate(parents, rng)]) if len(parents) else given
