"""Ways to choose parents and survivors."""

from collections.abc import Callable
from typing import Protocol

from numpy.random import Generator

from cladon.protocol.plan import Plan
from cladon.protocol.table import Table
from cladon.server.evolution.algorithms.neat import NEAT
from cladon.server.evolution.algorithms.nsga2 import NSGA2
from cladon.server.evolution.variation import Variation


class Algorithm(Protocol):
    """Holds no state: what it must remember goes in columns of the population that it returns."""

    def breed(self, population: Table, count: int, rng: Generator) -> Table:
        """That many new genomes."""

    def select(self, population: Table | None, offspring: Table, rng: Generator) -> Table:
        """The next population, with a `scores` column as `objectives.score` makes it.

        `offspring` has genomes and results. There is no population before the first step.
        """


# Steady state differs from NSGA-II only in its settings: smaller steps, and more of them at once.
ALGORITHMS: dict[str, Callable[[Plan, Variation], Algorithm]] = {
    "nsga2": NSGA2,
    "steady-state": NSGA2,
    "neat": NEAT,
}
