"""NSGA-II (Deb et al. 2002) without crossover: one (mu + lambda) step."""

import numpy as np
from numpy.random import Generator

from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table, concatenate
from cladon.server.evolution.algorithms.crowding import crowding_distance
from cladon.server.evolution.algorithms.pareto import fronts, stochastic_fronts
from cladon.server.evolution.objectives import score
from cladon.server.evolution.variation import Variation


class NSGA2:
    def __init__(self, plan: Plan, variation: Variation) -> None:
        self._plan, self._variation = plan, variation
        self._probabilities = np.array([1.0, *(o.probability for o in plan.settings.objectives)])

    def breed(self, population: Table, count: int, rng: Generator) -> Table:
        winners = tournaments(
            population["scores"], population["crowding"], self._probabilities, count, rng
        )
        return self._variation.mutate(population.only(self._variation.columns).take(winners), rng)

    def select(self, population: Table | None, offspring: Table, rng: Generator) -> Table:
        merged = offspring if population is None else concatenate([offspring, population])
        scores = score(self._plan, merged, rng)
        size = self._plan.settings.algorithm.population
        kept, crowding = survivors(scores, self._probabilities, size, rng)
        return merged.take(kept).with_columns(
            {"scores": scores.take(kept, axis=0), "crowding": crowding}
        )


def tournaments(
    scores: Array, crowding: Array, probabilities: Array, count: int, rng: Generator
) -> Array:
    """The winners of binary tournaments, decided by dominance, then crowding, then a coin."""
    first, second = rng.integers(0, len(scores), (2, count))
    better, worse = np.zeros((2, count), bool)
    for values, probability in zip(scores.T, probabilities, strict=True):
        counts = probability == 1 or rng.random(count) < probability
        own, other = values[first], values[second]
        better |= (own > other) & counts
        worse |= (own < other) & counts
    # Which of the two was drawn first is the coin.
    wins = np.where(better != worse, better, crowding[first] >= crowding[second])
    winners: Array = np.where(wins, first, second)
    return winners


def survivors(
    scores: Array, probabilities: Array, size: int, rng: Generator
) -> tuple[Array, Array]:
    """Fill by fronts and cut the last by crowding. Returns the rows kept, and their crowding."""
    # The shuffle breaks every later tie at random, so a neutral child can replace its parent.
    shuffled = rng.permutation(len(scores))
    failed = np.isinf(scores[:, 0])[shuffled]
    valid = shuffled[~failed]
    scores = scores.take(valid, axis=0)
    if (probabilities == 1).all():
        front = fronts(scores)
    else:
        front = stochastic_fronts(scores, probabilities, size, rng)
    crowding = crowding_distance(scores, front)
    last = np.searchsorted(np.bincount(front).cumsum(), size)
    whole, cut = np.flatnonzero(front < last), np.flatnonzero(front == last)
    kept = np.concatenate([whole, cut[np.argsort(-crowding[cut], kind="stable")]])[:size]
    spare = shuffled[failed][: size - len(kept)]
    return np.concatenate([valid[kept], spare]), np.append(crowding[kept], np.zeros(len(spare)))
