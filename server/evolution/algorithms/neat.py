"""NEAT (Stanley and Miikkulainen 2002): species that share their fitness, and crossover.

A population is sorted by species and then from the fittest down, with failures last. It has these
columns beside genomes and results:

| Column | |
|---|---|
| species | the id of its species' founder, or -1 for a failure |
| species_record | the best fitness that its species has had |
| species_stagnation | the generations since that record |
| threshold | the compatibility threshold for the next generation, the same in every row |
"""

from typing import NamedTuple, cast

import numpy as np
from numpy.random import Generator

from cladon.protocol.algorithms import NeatAlgorithm
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table, concatenate
from cladon.server.evolution.algorithms.crossover import cross
from cladon.server.evolution.algorithms.speciation import Genes, speciate
from cladon.server.evolution.objectives import score
from cladon.server.evolution.ranks import middle_ranks
from cladon.server.evolution.variation import Variation

PROTECTED_SPECIES = 2  # the fittest never stagnate, so a population never dies out
ELITE_SPECIES_SIZE = 5  # a smaller species keeps no elite, unless it is protected
_THRESHOLD_STEP = 1.1  # the most that it changes in a generation
_THRESHOLDS = 1e-6, 1e12


class _Species(NamedTuple):
    """The species that may breed, the fittest first."""

    members: Array  # rows of the population, species by species and from the fittest down
    starts: Array  # among those
    sizes: Array


class NEAT:
    def __init__(self, plan: Plan, variation: Variation) -> None:
        self._plan, self._variation = plan, variation
        self._settings = cast(NeatAlgorithm, plan.settings.algorithm)

    def breed(self, population: Table, count: int, rng: Generator) -> Table:
        settings, fitness = self._settings, population["scores"][:, 0]
        members, starts, sizes = self._breeding(population)
        parents = np.minimum(sizes, np.maximum(2, np.ceil(settings.survival * sizes)))

        def draw(species: Array) -> Array:
            places = rng.random(count) * parents[species]
            rows: Array = members[starts[species] + places.astype(np.int64)]
            return rows

        home = allot(shared_fitness(fitness[members], starts, sizes), count, rng)
        abroad = rng.random(count) < settings.interspecies
        first = draw(home)
        second = draw(np.where(abroad, rng.integers(len(sizes), size=count), home))
        second = np.where(rng.random(count) < settings.crossover, second, first)
        swap = fitness[second] > fitness[first]
        fitter, mates = np.where(swap, [second, first], [first, second])
        genomes = population.only(self._variation.columns)
        return self._variation.mutate(cross(genomes, fitter, mates, rng), rng)

    def select(self, population: Table | None, offspring: Table, rng: Generator) -> Table:
        """The offspring and the elites, less those that stand lowest in their own species."""
        size = self._settings.population
        valid = np.flatnonzero(~np.isnan(offspring["fitness"]))
        species = np.full(len(offspring), -1)
        species[valid], threshold = self._speciate(population, offspring.take(valid), rng)
        merged = offspring.with_columns({"species": species})
        if population is not None:
            merged = concatenate([merged, population.take(self._carried(population, len(valid)))])
        scores = score(self._plan, merged, rng)
        # Among equals the offspring come first, so that a neutral child can replace an elite.
        order = np.lexsort((-scores[:, 0], merged["species"].astype(np.uint64)))
        fitness, species = scores[order, 0], merged["species"][order]
        starts, sizes = _runs(species)
        standing = np.where(species < 0, 1, _places(starts, sizes) / sizes.repeat(sizes))
        kept = np.sort(np.lexsort((-fitness, standing))[:size])
        record, stagnation = _records(population, species[starts], fitness[starts])
        return merged.take(order[kept]).with_columns(
            {
                "scores": scores[order[kept]],
                "species_record": record.repeat(sizes)[kept],
                "species_stagnation": stagnation.repeat(sizes)[kept],
                "threshold": np.full(len(kept), threshold),
            }
        )

    def _breeding(self, population: Table) -> _Species:
        fitness = population["scores"][:, 0]
        valid = np.flatnonzero(fitness > -np.inf)
        rows = valid[np.lexsort((-fitness[valid], population["species"][valid]))]
        starts, sizes = _runs(population["species"][rows])
        order = np.argsort(-fitness[rows[starts]], kind="stable")
        lively = population["species_stagnation"][rows[starts[order]]] < self._settings.stagnation
        order = order[lively | (np.arange(len(order)) < PROTECTED_SPECIES)]
        old, sizes = starts[order], sizes[order]
        starts = sizes.cumsum() - sizes
        return _Species(rows[old.repeat(sizes) + _places(starts, sizes)], starts, sizes)

    def _carried(self, population: Table, offspring: int) -> Array:
        """The elites, and then the fittest others if too few offspring came to fill the places."""
        members, starts, sizes = self._breeding(population)
        entitled = (sizes >= ELITE_SPECIES_SIZE) | (np.arange(len(sizes)) < PROTECTED_SPECIES)
        elites = members[entitled.repeat(sizes) & (_places(starts, sizes) < self._settings.elitism)]
        others = np.argsort(-population["scores"][:, 0], kind="stable")
        others = others[~np.isin(others, elites)]
        missing = max(0, self._settings.population - offspring - len(elites))
        return np.concatenate([elites, others[:missing]])

    def _speciate(
        self, population: Table | None, offspring: Table, rng: Generator
    ) -> tuple[Array, float]:
        """The offspring's species, and the next threshold."""
        target, coefficient = self._settings.target_species, self._settings.weight_coefficient
        genomes, names = offspring.only(self._variation.columns), offspring["id"]
        if population is None:
            # The first threshold is measured, so that it suits any encoding's scale.
            nearest, distances = speciate(Genes.of(genomes), 0, target, 0.0, coefficient)
            return names[nearest], float(np.clip(distances.max(initial=0), *_THRESHOLDS))
        members, starts, sizes = self._breeding(population)
        representatives = population.take(members[starts + rng.integers(sizes)])
        genomes = concatenate([representatives.only(genomes.columns), genomes])
        threshold, known = float(population["threshold"][0]), len(sizes)
        nearest, _ = speciate(Genes.of(genomes), known, 2 * target, threshold, coefficient)
        species = np.concatenate([representatives["species"], names])[nearest[known:]]
        step = np.clip(len(np.unique(species)) / target, 1 / _THRESHOLD_STEP, _THRESHOLD_STEP)
        return species, float(np.clip(threshold * step, *_THRESHOLDS))


def shared_fitness(fitness: Array, starts: Array, sizes: Array) -> Array:
    """Each species' summed fitness over its size, with ranks standing for fitness.

    Ranks need no positive fitness, and one outlier can't flatten the differences among the rest.
    """
    shared: Array = np.add.reduceat(middle_ranks(fitness), starts) / sizes
    return shared


def allot(shares: Array, count: int, rng: Generator) -> Array:
    """The species of each of `count` children, each within one child of its share."""
    bounds = shares.cumsum() * (count / shares.sum())
    return np.searchsorted(bounds[:-1], np.arange(count) + rng.random(), side="right")


def _records(population: Table | None, species: Array, best: Array) -> tuple[Array, Array]:
    """Each species' best fitness ever and the generations since, given its best now."""
    record, stagnation = best.copy(), np.zeros(len(species), np.int64)
    if population is not None:
        _, new, old = np.intersect1d(species, population["species"], return_indices=True)
        stale = best[new] <= population["species_record"][old]
        record[new[stale]] = population["species_record"][old[stale]]
        stagnation[new[stale]] = population["species_stagnation"][old[stale]] + 1
    return record, stagnation


def _runs(values: Array) -> tuple[Array, Array]:
    """Where each run of equal values starts, and its length."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return starts, np.diff(starts, append=len(values))


def _places(starts: Array, sizes: Array) -> Array:
    """Each entry's place within its run."""
    places: Array = np.arange(sizes.sum()) - starts.repeat(sizes)
    return places
