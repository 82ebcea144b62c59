"""How each encoding creates and mutates genomes."""

from collections.abc import Callable
from typing import Protocol

from numpy.random import Generator

from cladon.protocol.plan import Plan
from cladon.protocol.table import Table
from cladon.server.evolution.variation.cppn import hyperneat_variation
from cladon.server.evolution.variation.graph import neat_variation
from cladon.server.evolution.variation.layered import layered_variation


class Variation(Protocol):
    """Holds no state and never writes to its arguments. All chance comes from `rng`."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the genome's columns."""

    def create(self, count: int, rng: Generator) -> Table: ...

    def mutate(self, parents: Table, rng: Generator) -> Table:
        """One child for each row."""


# Each is made from the encoding's settings and the task's description.
VARIATIONS: dict[str, Callable[..., Variation]] = {
    "layered": layered_variation,
    "neat": neat_variation,
    "hyperneat": hyperneat_variation,
}


def variation(plan: Plan) -> Variation:
    return VARIATIONS[plan.settings.encoding.name](plan.settings.encoding, plan.task)
